"""Hooks of the site's own, jobs that send mail, and a cluster with XFS disks."""

import json
import os
from contextlib import contextmanager

from slurm_sandbox.guest import Guest
from slurm_sandbox.host import wait_for

from .cluster import Cluster

_HOOKS = {
    "prolog.d/1": "echo prolog 1 $SLURM_JOB_ID $SLURMD_NODENAME >>/tmp/site.log",
    "prolog.d/2": "echo prolog 2 $SLURM_JOB_ID $SLURMD_NODENAME >>/tmp/site.log",
    "epilog": "echo epilog $SLURM_JOB_ID $SLURMD_NODENAME >>/tmp/site.log; [ ! -e /tmp/fail-epilog ]",
    "task": "printf 'export SITE=yes'",
    "mail": '{ echo "$2"; cat; } >/tmp/part.$$; cat /tmp/part.$$ >>/tmp/mail.$SLURM_JOB_ID',
}
SITE_LINES = "Prolog=/site/prolog.d/*\nepilog = /site/epilog  # ours\nTaskProlog=/site/task\n"


_ASK_ENGINE = """
import socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect("/engine/socket")
connection.sendall(sys.stdin.buffer.read())
connection.shutdown(socket.SHUT_WR)
print(connection.makefile().read())
"""


class GuestCluster(Cluster, Guest):
    """The engine's socket is the guest kernel's, so it can be reached from inside alone."""

    _has_engine = False

    def add_engine(self):
        if not self._has_engine:
            super().add_engine()
        self._has_engine = True

    def engine(self, given):
        self.add_engine()
        output = self.run(["python3", "-IS", "-c", _ASK_ENGINE], stdin=json.dumps(given)).stdout
        assert output.startswith("{"), output
        return json.loads(output)


def add_site_hooks(cluster):
    files = "".join(f"cat >/site/{name} <<'END'\n#!/bin/sh\n{text}\nEND\n" for name, text in _HOOKS.items())
    cluster.run(f"mkdir -p /site/prolog.d\n{files}chmod -R 755 /site")


def submit(cluster, options, script):
    return cluster.submit("alice", f"--mail-type=END,REQUEUE --output=/tmp/out.%j {options}", script)


def mail(cluster, job, text="Ended"):
    cluster.wait(f"the mail of job {job}", f"grep -q '{text}' /tmp/mail.{job}")
    return cluster.read(f"/tmp/mail.{job}")


def await_on(cluster, node, test):
    def holds():
        return cluster.run(test, host=node, check=False).returncode == 0

    wait_for(test, holds, 90 * cluster.patience, cluster.poll_seconds)


def await_idle(cluster):
    cluster.wait(
        "the jobs and their clean-up to end", "! squeue -h | grep -q . && ! pgrep -f 'slurm_policy.dispatc[h]'"
    )


@contextmanager
def running_guest(version, site_hooks=True, settings=()):
    lines = SITE_LINES.splitlines() if site_hooks else []
    guest = GuestCluster(f"guest-{os.getpid()}")
    try:
        guest.start_up(version, settings=["MailProg=/site/mail", *lines, *settings])
        add_site_hooks(guest)
        guest.sacctmgr("add account physics", "add user alice account=physics")
        yield guest
    finally:
        guest.down()

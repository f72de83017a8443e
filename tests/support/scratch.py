"""A cluster with XFS disks and hooks of the site's own."""

import os

from slurm_sandbox.guest import VERSION, Guest

from .cluster import CONF, Cluster

_HOOKS = {
    "prolog.d/1": "echo prolog 1 $SLURM_JOB_ID $SLURMD_NODENAME >>/tmp/site.log",
    "prolog.d/2": "echo prolog 2 $SLURM_JOB_ID $SLURMD_NODENAME >>/tmp/site.log",
    "epilog": "echo epilog $SLURM_JOB_ID $SLURMD_NODENAME >>/tmp/site.log; [ ! -e /tmp/fail-epilog ]",
    "task": "printf 'export SITE=yes'",
    "mail": '{ echo "$2"; cat; } >/tmp/part.$$; cat /tmp/part.$$ >>/tmp/mail.$SLURM_JOB_ID',
}
_LINES = "Prolog=/site/prolog.d/*\nepilog = /site/epilog  # ours\nTaskProlog=/site/task\n"


class GuestCluster(Cluster, Guest):
    pass


def boot(site_hooks=True):
    guest = GuestCluster(f"guest-{os.getpid()}")
    try:
        guest.start_up(VERSION, settings=["MailProg=/site/mail"])
        files = "".join(f"cat >/site/{name} <<'END'\n#!/bin/sh\n{text}\nEND\n" for name, text in _HOOKS.items())
        guest.run(f"mkdir -p /site/prolog.d\n{files}chmod -R 755 /site")
        guest.write(CONF, conf := guest.read(CONF) + _LINES * site_hooks, "gpu2")
        guest.reconfigure(conf)
        guest.sacctmgr("add account physics", "add user alice account=physics")
    except BaseException:
        guest.down()
        raise
    return guest

"""Inventories with many nodes, and hosts whose calls can be counted and held."""

import subprocess

from .cluster import CONF

HOSTS = ("ctl", "gpu1", "gpu2")
_PYTHON = """#!/bin/sh
host=$(uname -n)
echo $host >>/tmp/calls
call=/tmp/hold-$host-$(grep -cx $host /tmp/calls)
[ ! -e $call ] || touch $call.reached
while [ -e $call ]; do sleep 0.1; done
python3 "$@"
status=$?
touch $call.done
exit $status
"""


def with_nodes(cluster, count):
    """The cluster's inventory, with so many nodes in all. The added names point at gpu1."""
    added = "".join(f"n{number:04} ansible_host=gpu1\n" for number in range(count - 2))
    return cluster.inventory.read_text().replace("gpu2\n", f"gpu2\n{added}", 1)


def copies(cluster):
    return [cluster.read(CONF, host) for host in HOSTS]


class Calls:
    """Every module that Ansible runs goes through a script, which counts it and can keep it waiting."""

    def __init__(self, cluster, site):
        self._cluster = cluster
        cluster.write("/tmp/python", _PYTHON)
        cluster.run("chmod 755 /tmp/python; touch /tmp/calls")
        site.declare("ansible_python_interpreter: /tmp/python", "python.yml")

    def taken(self):
        """How many each node got since the last time."""
        calls = self._cluster.run("cat /tmp/calls; : >/tmp/calls; rm -f /tmp/hold-*").stdout.split()
        return [calls.count(host) for host in HOSTS[1:]]

    def hold(self, host, number):
        """The host's call of that number waits until `release`."""
        self._call = f"/tmp/hold-{host}-{number}"
        self._cluster.run(["touch", self._call])

    def await_held(self):
        self._cluster.wait("the call to arrive", f"test -e {self._call}.reached")

    def release(self):
        self._cluster.run(["rm", self._call])
        self._cluster.wait("the call to end", f"test -e {self._call}.done")


def in_background(site, *options):
    """A run of apply. Its output goes to a file, since the tasks of a killed run would keep a pipe open."""
    log = site.folder / f"run-{len(list(site.folder.glob('run-*')))}.log"
    with log.open("w") as out:
        argv = ["ansible-playbook", "hpc_policy.slurm.apply", *options]
        run = subprocess.Popen(argv, cwd=site.folder, env=site.env, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
    run.log = log
    return run

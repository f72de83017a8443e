"""A cluster with XFS disks and hooks of the site's own."""

from .cluster import CONF
from .guest import Guest

SETTINGS = [
    "GresTypes=gpu,local",
    "NodeName=gpu1 Port=6821 CPUs=16 RealMemory=65536 Gres=gpu:4,local:3",
    "NodeName=gpu2 Port=6822 CPUs=16 RealMemory=65536 Gres=gpu:4,local:3",
    "SchedulerParameters=batch_sched_delay=0,bf_interval=3",
    "MessageTimeout=60",
    "AuthInfo=cred_expire=60",
]
_HOOKS = {
    "prolog.d/1": "echo prolog 1 $SLURM_JOB_ID $SLURMD_NODENAME >>/tmp/site.log",
    "prolog.d/2": "echo prolog 2 $SLURM_JOB_ID $SLURMD_NODENAME >>/tmp/site.log",
    "epilog": "echo epilog $SLURM_JOB_ID $SLURMD_NODENAME >>/tmp/site.log; [ ! -e /tmp/fail-epilog ]",
    "task": "printf 'export SITE=yes'",
    "mail": '{ echo "$2"; cat; } >/tmp/part.$$; cat /tmp/part.$$ >>/tmp/mail.$SLURM_JOB_ID',
}
_LINES = "Prolog=/site/prolog.d/*\nepilog = /site/epilog  # ours\nTaskProlog=/site/task\n"


def boot(version, folder, site_hooks=True):
    guest = Guest("guest")
    try:
        guest.boot(version, folder, [*SETTINGS, "MailProg=/site/mail"])
        files = "".join(f"cat >/site/{name} <<'END'\n#!/bin/sh\n{text}\nEND\n" for name, text in _HOOKS.items())
        guest.run(f"mkdir -p /site/prolog.d\n{files}chmod -R 755 /site")
        guest.write(CONF, conf := guest.read(CONF) + _LINES * site_hooks, "gpu2")
        guest.reconfigure(conf)
        guest.sacctmgr("add account physics", "add user alice account=physics")
    except BaseException:
        guest.down()
        raise
    return guest

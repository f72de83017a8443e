"""A second cluster in a sandbox, federated with the first. Its nodes are powered down, so its jobs stay CONFIGURING."""

from .cluster import CLOUD

FED_DISPLAY = "FederationParameters=fed_display"
ON_SIBLING = "SLURM_CONF=/etc/sibling/slurm.conf"  # before a command, has it talk to the sibling
_CONF = [
    *("ClusterName=sibling", "SlurmctldHost=ctl", "SlurmctldPort=6830", "SlurmUser=slurm", "MailProg=/bin/true"),
    *("StateSaveLocation=/var/spool/sibling", "SlurmctldPidFile=/run/slurm/sibling.pid"),
    *("SlurmctldLogFile=/var/log/slurm/sibling.log", "SelectType=select/cons_tres"),
    *("AccountingStorageType=accounting_storage/slurmdbd", "AccountingStorageHost=ctl"),
    *("SchedulerParameters=sched_interval=1,batch_sched_delay=0", *CLOUD),
    *("NodeName=far1 NodeAddr=127.0.1.9 CPUs=16 State=CLOUD", "PartitionName=gpu Nodes=far1 Default=YES"),
]


def federate(cluster):
    """Start the cluster `sibling`, with the account physics of alice and bob, and join it to phoebe."""
    cluster.sacctmgr(
        "add cluster sibling",
        "add account physics cluster=sibling",
        "add user alice,bob account=physics cluster=sibling",
    )
    cluster.write("/etc/sibling/slurm.conf", "\n".join([*_CONF, ""]))
    cluster.run("install -d -o slurm /var/spool/sibling")
    cluster.run(f"cd /tmp; {ON_SIBLING} setsid slurmctld -D </dev/null >/tmp/sibling.out 2>&1 &", user="slurm")
    cluster.wait("the sibling", "sacctmgr -nP show cluster sibling format=ControlPort | grep -q 6830")
    cluster.sacctmgr("add federation both clusters=phoebe,sibling")
    for prefix in ("", ON_SIBLING):
        cluster.wait("the federation", f"{prefix} scontrol show federation | grep -q 'Sibling:.*Yes/Yes'")

"""The configuration files and scripts of a sandbox."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

CONTROLLER = "ctl"
NODES = ("gpu1", "gpu2")
USERS = ("alice", "bob", "carol", "dave")

HOSTS = "127.0.0.1 localhost\n127.0.1.1 ctl\n127.0.1.2 gpu1\n127.0.1.3 gpu2\n"
GRES_CONF = "Name=gpu File=/dev/gpu[0-3]\n"
CGROUP_CONF = "CgroupPlugin=cgroup/v1\n"


class Options(NamedTuple):
    cluster: str = "phoebe"
    settings: Sequence[str] = ()  # lines that are added to slurm.conf, or replace one
    gres: str = GRES_CONF
    separate_conf: bool = False
    configless: bool = False
    ssh: bool = False
    systemd: bool = False
    quickack: bool = True
    backup: bool = False


SLURM_CONF = """\
ClusterName={cluster}
SlurmctldHost=ctl
SlurmUser=slurm
AuthType=auth/munge
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd/%n
SlurmctldPidFile=/run/slurm/slurmctld.pid
SlurmdPidFile=/run/slurm/slurmd-%n.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd-%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=512
SchedulerParameters=sched_interval=1,bf_interval=2,batch_sched_delay=0
PriorityType=priority/multifactor
PriorityWeightFairshare=10000
PriorityWeightQOS=1000
EnforcePartLimits=ANY
GresTypes=gpu
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=ctl
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu

NodeName=gpu1 Port=6821 CPUs=16 RealMemory=65536 Gres=gpu:4
NodeName=gpu2 Port=6822 CPUs=16 RealMemory=65536 Gres=gpu:4

PartitionName=gpu Nodes=gpu[1-2] Default=YES MaxTime=7-00:00:00 State=UP
PartitionName=gpu_int Nodes=gpu[1-2] MaxTime=08:00:00 State=UP  # interactive work
PartitionName=gpu1 Nodes=gpu1 MaxTime=7-00:00:00 State=UP
PartitionName=gpu2 Nodes=gpu2 MaxTime=7-00:00:00 State=UP
"""

SLURMDBD_CONF = """\
AuthType=auth/munge
DbdHost=ctl
SlurmUser=slurm
PidFile=/run/slurm/slurmdbd.pid
LogFile=/var/log/slurm/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=slurm
StoragePass=sandbox
StorageLoc=slurm_acct_db
TrackWCKey=yes
"""

# slurmdbd 24.11 dies if it has to create its database itself.
DATABASE = """\
CREATE DATABASE slurm_acct_db;
CREATE USER slurm@'127.0.0.1' IDENTIFIED BY 'sandbox';
GRANT ALL ON slurm_acct_db.* TO slurm@'127.0.0.1';
"""

# Runs as PID 1 of the new namespaces, with the host's programs. $1 is the root, $2 the sandbox's folder.
# $3 turns off delayed TCP acknowledgements, on which each sacctmgr call of 22.05 would wait 0.2 s or more.
# Everything written goes to a tmpfs that exists only in this namespace. The host's /proc gives the outside PID.
INIT = """\
set -e
mount -t tmpfs -o mode=755 sandbox "$2/mnt"
cd "$2/mnt"
mkdir lower upper work root
mount --bind -o ro "$1" lower
mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work sandbox root
mount -t proc proc root/proc
mount -t sysfs -o ro sysfs root/sys
mount -t tmpfs -o mode=755 dev root/dev
mount -t tmpfs -o mode=755 run root/run
for device in null:3 zero:5 full:7 random:8 urandom:9 gpu0:3 gpu1:5 gpu2:7 gpu3:8; do
    mknod -m 666 "root/dev/${device%:*}" c 1 "${device#*:}"
done
mknod -m 666 root/dev/tty c 5 0
mkdir -m 1777 root/dev/shm root/dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts root/dev/pts
ln -s pts/ptmx root/dev/ptmx
ln -s /proc/self/fd root/dev/fd
ln -s fd/0 root/dev/stdin; ln -s fd/1 root/dev/stdout; ln -s fd/2 root/dev/stderr
ip link set lo up
ip address add 127.0.1.1/8 dev lo
if [ -n "$3" ]; then
    for route in 127.0.0.0/8:127.0.0.1 127.0.0.1:127.0.0.1 127.0.1.1:127.0.1.1; do
        ip route change table local local "${route%:*}" dev lo proto kernel scope host src "${route#*:}" quickack 1
    done
fi
echo ctl >/proc/sys/kernel/hostname
read -r stat </proc/self/stat
echo "$stat" >"$2/ctl.stat"
"""
# What PID 1 then becomes, unless that is systemd.
IDLE = "exec chroot root sh -c 'while :; do sleep 86400 & wait; done'"

# Holds a node's own host name and mounts. $1 is the sandbox's folder, $2 the node; $3 asks for its own /etc/slurm:
# a copy, or an empty one.
NODE = """\
set -e
cd "$1/mnt"
if [ -n "$3" ]; then
    if [ "$3" = copy ]; then cp -a root/etc/slurm "etc-$2"; else mkdir "etc-$2"; fi
    mount --bind "etc-$2" root/etc/slurm
fi
echo "$2" >/proc/sys/kernel/hostname
read -r stat </proc/self/stat
echo "$stat" >"$1/$2.stat"
exec chroot root sleep infinity
"""

# Without this, a node shares the controller's files, as one with /etc and /usr/local on NFS does.
OWN_FILES = """cp -a /etc /run/etc; mount --bind /run/etc /etc
for folder in /usr/local /var/lib; do mount -t tmpfs -o mode=755 own $folder; done"""

# What every sandbox has alike. A cached root has it already, which saves a third of the time to start.
FURNISH = f"""\
set -e
for user in slurm munge mysql; do id "$user" >/dev/null 2>&1 || useradd --system "$user"; done
uid=20001
for user in {" ".join(USERS)}; do id "$user" >/dev/null 2>&1 || useradd -m -u $uid "$user"; uid=$((uid + 1)); done
install -d -o mysql /var/lib/sandbox-db
mariadb-install-db --no-defaults --user=mysql --datadir=/var/lib/sandbox-db --skip-test-db --force \\
    --innodb-log-file-size=32M --loose-innodb-buffer-pool-size-max=256M
"""

PREPARE = """\
set -e
rm -rf /etc/slurm
mkdir -p /etc/slurm /var/spool/slurmd
install -d -o slurm /var/spool/slurmctld /var/log/slurm /run/slurm
install -d -o munge /run/munge /var/lib/munge /var/log/munge
install -d -o munge -m 700 /etc/munge
install -d -o mysql /run/mysqld
mkdir -p /etc/mysql/conf.d; printf '[client]\\nskip-ssl\\n' >/etc/mysql/conf.d/sandbox.cnf
head -c 128 /dev/urandom | install -o munge -m 400 /dev/stdin /etc/munge/munge.key
"""

# Daemon: the user that it runs as, and its command. All stay in the foreground, as they do under systemd.
DAEMONS = {
    "munged": ("munge", "munged --foreground --force"),
    "mariadbd": (
        "mysql",
        "mariadbd --no-defaults --datadir=/var/lib/sandbox-db --bind-address=127.0.0.1 --skip-name-resolve "
        "--innodb-log-file-size=32M --innodb-buffer-pool-size=256M --innodb-lock-wait-timeout=900 "
        "--innodb-use-native-aio=0 --loose-innodb-buffer-pool-size-max=256M "
        "--loose-innodb-snapshot-isolation=OFF "  # or slurmdbd dies when two writes conflict
        "--skip-ssl",  # or MariaDB 11 takes a second to make a key
    ),
    "slurmdbd": ("slurm", "slurmdbd -D"),
    "slurmctld": ("slurm", "slurmctld -D"),
    "slurmd": ("root", "slurmd -D -N $(uname -n) $([ -e /etc/slurm/slurm.conf ] || echo --conf-server ctl)"),
}

# Stands in for ssh. Ansible passes its options, then the host and the command.
SSH = """\
#!/bin/sh
case " $* " in *" -O check "* | *" -O stop "*) exit 0 ;; esac
while [ $# -gt 2 ]; do shift; done
read -r saved <{folder}/"$1".stat || exit 255
pid=${{saved%% *}}
started() {{ echo "${{1##*) }}" | cut -d ' ' -f 20; }}
if ! read -r now <"/proc/$pid/stat" || [ "$(started "$now")" != "$(started "$saved")" ]; then
    echo "host $1 of this sandbox is not running" >&2
    exit 255
fi
exec nsenter --target "$pid" {enter} sh -c "$2"
"""

# An sshd for each connection, which needs no port. $1 is the host.
SSHD = """\
#!/bin/sh
exec {ssh} "$1" '/usr/sbin/sshd -i -o PermitRootLogin=no -o PasswordAuthentication=no'
"""

# Takes the public key on its input.
ADMIN = """\
set -e
useradd -m -p '*' admin
install -d -o admin -m 700 /home/admin/.ssh
install -o admin -m 600 /dev/stdin /home/admin/.ssh/authorized_keys
echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin
mkdir -p /run/sshd
ssh-keygen -A >/dev/null
"""

DIRECT = """\
ansible_user=root
ansible_ssh_executable={ssh}
ansible_ssh_transfer_method=piped
ansible_ssh_use_tty=false
ansible_pipelining=true"""

THROUGH_SSH = """\
ansible_user=admin
ansible_ssh_private_key_file={folder}/key
ansible_control_path_dir={folder}
ansible_ssh_common_args='-F /dev/null -o ProxyCommand="{folder}/sshd %h" -o UserKnownHostsFile={folder}/known_hosts'"""


def with_local_gres(gigabytes: int) -> list[str]:
    """The lines of slurm.conf that give each node the GRES local."""
    nodes = [f"NodeName=gpu{n} Port=682{n} CPUs=16 RealMemory=65536 Gres=gpu:4,local:{gigabytes}" for n in (1, 2)]
    return ["GresTypes=gpu,local", *nodes]


def inventory(connection: str, python: str, controllers: Sequence[str] = (CONTROLLER,)) -> str:
    lines = "\n".join(controllers)
    return f"""\
[slurm_controller]
{lines}

[slurm_nodes]
gpu1
gpu2

[sandbox:children]
slurm_controller
slurm_nodes

[sandbox:vars]
ansible_connection=ssh
{connection}
ansible_python_interpreter={python}
"""

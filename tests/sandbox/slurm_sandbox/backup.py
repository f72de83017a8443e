"""A backup controller that is a host of its own, with its own files, processes, systemd and network address.

It shares StateSaveLocation and munge with the primary, and nothing else.
"""

from __future__ import annotations

HOST = "ctl2"
SETTINGS = ("SlurmctldHost=ctl", f"SlurmctldHost={HOST}", "SlurmctldTimeout=10")
BOTH_UP = "[ $(scontrol ping | grep -c 'is UP') = 2 ]"

# slurmdbd tells a controller of changes at the address from which it has called, so loopback addresses would not do.
# These exist only in the sandbox's own network namespaces.
HOSTS = f"127.0.0.1 localhost\n10.99.0.1 ctl\n10.99.0.2 gpu1\n10.99.0.3 gpu2\n10.99.0.4 {HOST}\n"

# In the primary's network. $1 is the backup's first process.
CONNECT_PRIMARY = """\
set -e
ip link add to-backup type veth peer name to-primary netns "$1"
for host in 1 2 3; do ip address add "10.99.0.$host/24" dev to-backup; done
ip link set to-backup up
"""
CONNECT_BACKUP = "ip link set lo up && ip address add 10.99.0.4/24 dev to-primary && ip link set to-primary up"

# Runs as PID 1 of namespaces within the primary's, so it ends with the sandbox. Its arguments are those of config.INIT,
# and systemd.INIT follows it. Its files begin as a copy of the primary's.
INIT = f"""\
set -e
cd "$2/mnt"
mkdir {HOST} {HOST}/work {HOST}/root
cp -a upper {HOST}/upper
cd {HOST}
mount -t overlay -o lowerdir=../lower,upperdir=upper,workdir=work sandbox root
mount -t proc proc root/proc
mount -t sysfs -o ro sysfs root/sys
mount --rbind ../root/dev root/dev
mount -t tmpfs -o mode=755 run root/run
cp -a ../root/run/slurm root/run/
mkdir root/run/munge root/run/sshd
for folder in run/munge var/spool/slurmctld; do mount --bind "../root/$folder" "root/$folder"; done
echo {HOST} >/proc/sys/kernel/hostname
read -r stat </proc/self/stat
echo "$stat" >"$2/{HOST}.stat"
"""

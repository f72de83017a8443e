---
slurm_policy_stop_command: kill $(cat /run/slurm/slurmctld.pid)
slurm_policy_start_command: setpriv --reuid=slurm --regid=slurm --init-groups setsid slurmctld -D >/dev/null 2>&1 &

"""Many jobs at once, under one policy after another."""

import shlex


def submit_all(cluster, requests):
    """For each, what sbatch said: a job's id, or why it is refused."""
    lines = [
        f"setpriv --reuid={one.user} --regid={one.user} --clear-groups "
        f"sbatch --parsable -D/ -o/dev/null {shlex.join(one.options)} --wrap='exec sleep 600' 2>&1 | paste -sd' '"
        for one in requests
    ]
    return cluster.run("\n".join(lines)).stdout.splitlines()


def settled_queue(cluster):
    """Each job's state and reason, after two whole passes of the scheduler."""
    cycles = "sdiag | sed -n 's/.*Total cycles: *//p' | head -n 1"
    cluster.wait("the scheduler", f"[ $({cycles}) -ge {int(cluster.run(cycles).stdout) + 2} ]")
    return {job: (state, reason) for job, state, reason in (row.split(" ", 2) for row in cluster.queue("%i %T %r"))}


def apply_and_await(cluster, policy, number):
    """slurmdbd passes its changes on in order, so slurmctld has all of them once it has the last."""
    cluster.apply(policy, max_removals=100)
    cluster.sacctmgr(f"modify qos marker set GrpJobs={number}")
    cluster.wait("the policy", f"scontrol -o show assoc_mgr flags=qos qos=marker | grep -q 'GrpJobs={number}('")

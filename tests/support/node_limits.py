"""A policy with node limits, and ways to see where a job goes."""

USERS = {"accounts": {"physics": {"users": ["alice", "bob", "carol"]}}}
LUA = "/etc/slurm/job_submit.lua"
RUNNING = "-t RUNNING"


def limited(base=USERS, **entry):
    return {**base, "node_limits": [{"partitions": ["gpu", "gpu_int"], "max_tres_per_user": {"gres/gpu": 3}, **entry}]}


def refusal(cluster, options, user="alice", command="sbatch -H --wrap=true"):
    done = cluster.run(f"cd /tmp; {command.replace(' ', f' {options} ', 1)}", user=user, check=False)
    assert done.returncode, options
    return done.stderr


def held(cluster, options, user="alice"):
    """The partitions of a job that is submitted and held."""
    return cluster.job(cluster.submit(user, f"-H {options}"), "%P")

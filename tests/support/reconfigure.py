"""Small changes to slurm.conf, and what can go wrong with them."""

from .node_limits import limited

DENY = {"qos": {"q": {}}, "partitions": {"gpu": {"deny_qos": ["q"]}}}
LIMITS = limited({})
LUA = "/usr/lib/*/slurm-wlm/job_submit_lua.so"


def is_up(cluster):
    return "(primary) at ctl is UP" in cluster.run("scontrol ping", check=False).stdout

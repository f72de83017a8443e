"""Small changes to slurm.conf, and what can go wrong with them."""

DENY = {"qos": {"q": {}}, "partitions": {"gpu": {"deny_qos": ["q"]}}}
LIMITS = {"node_limits": [{"partitions": ["gpu", "gpu_int"], "max_tres_per_user": {"gres/gpu": 3}}]}
LUA = "/usr/lib/*/slurm-wlm/job_submit_lua.so"


def is_up(cluster):
    return "(primary) at ctl is UP" in cluster.run("scontrol ping", check=False).stdout

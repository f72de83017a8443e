"""Submitting and scheduling on 200 configured nodes, with node limits and without."""

import os
import re
import statistics
import time

from support.cluster import CLOUD, CONF

NODES, JOBS = int(os.environ.get("NODES", "200")), 200
USERS = {"accounts": {"physics": {"users": ["alice", "bob", "carol", "dave"]}}}
SETTINGS = [
    f"NodeName=n[1-{NODES}] CPUs=16 RealMemory=65536 Gres=gpu:4 State=CLOUD",
    f"PartitionName=big Nodes=n[1-{NODES}]",
    *CLOUD,
    # With Slurm's default of a full pass each minute, the time would be that of its timers.
    "SchedulerParameters=batch_sched_delay=0,sched_interval=1",
]


def seconds(cluster, script):
    began = time.monotonic()
    cluster.run(script, user="alice", timeout=1200)
    return time.monotonic() - began


def measure(cluster):
    sbatch = "sbatch -Q -D/ -o/dev/null -p big --gres=gpu:1 --wrap=true"
    submit = seconds(cluster, f"for _ in $(seq {JOBS}); do {sbatch} -H || exit; done") / JOBS
    wait = f"until [ $(squeue -h -t CF,R -o %i | wc -l) = {JOBS} ]; do sleep 0.2; done"
    start = seconds(cluster, f"scontrol release $(squeue -h -o %i | paste -sd,); {wait}")
    return submit, start


def test_two_hundred_nodes(start):
    limits = {"node_limits": [{"partitions": ["big"], "max_tres_per_user": {"gres/gpu": 3}}]}
    results = {"without": [], "with": []}
    for _ in range(3):
        for name, policy in (("without", USERS), ("with", {**USERS, **limits})):
            cluster = start(settings=SETTINGS)
            cluster.apply(policy)
            assert len(re.findall("PartitionName=big@", cluster.read(CONF))) == NODES * (name == "with")
            results[name].append(measure(cluster))
            cluster.down()
    plain, limited = ([statistics.median(column) for column in zip(*rows)] for rows in results.values())
    print(
        f"\nSlurm {cluster.version}, {NODES} nodes, without and with limits: sbatch {plain[0] * 1000:.1f} and "
        f"{limited[0] * 1000:.1f} ms; starting {JOBS} jobs {plain[1]:.1f} and {limited[1]:.1f} s"
    )
    assert limited[0] <= 2 * plain[0]
    assert limited[1] <= 2 * plain[1]

"""The balancer: its decision for a large queue, its calls to slurmctld, and how long a newcomer waits."""

import random
import statistics
import time
import tracemalloc

from support.gpus import BALANCER, PREEMPTION, Lab, protected
from support.random_queue import random_queue

from plugins.module_utils._features.protected_gpus.programs.decide import decide


def test_ten_thousand_jobs():
    seconds, megabytes = [], []
    for seed in range(8):
        snapshot, policy = random_queue(random.Random(seed), nodes=500, users=500, pending=10_000)
        snapshot = snapshot._replace(pending=snapshot.pending[: 10_000 - len(snapshot.running)])
        policy = policy._replace(default=[1, 2, 4, "equal"][seed % 4])
        began = time.perf_counter()
        decide(snapshot, policy)
        seconds.append(time.perf_counter() - began)
        tracemalloc.start()
        decide(snapshot, policy)
        megabytes.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    print(f"\nDecision: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s, {max(megabytes):.0f} MB")
    assert max(seconds) < 1
    assert max(megabytes) < 200


def test_a_newcomer_with_default_settings(start):
    lab = Lab(start(settings=[*PREEMPTION, "SchedulerParameters=bf_interval=30"]))  # Slurm's own defaults
    policy = {**protected(), "qos": {}, "protected_gpus": {"qos": "shared", "default": 2}}
    cluster = lab.switch_on(policy)
    lab.run("alice", "-G1 --array=1-8")
    waits = [lab.seconds_to_start(user, "-G1") for user in ("bob", "bob", "carol", "carol", "dave", "dave")]
    lab.stop_balancer()
    cluster.run([BALANCER, "--once"])
    calls = cluster.calls_to_slurmctld(f"{BALANCER} --once")
    print(f"\nSlurm {cluster.version}: newcomers start after {[round(wait, 1) for wait in waits]} s; a cycle: {calls}")
    assert max(waits) < 15

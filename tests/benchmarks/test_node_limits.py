"""Submitting and scheduling on 200 configured nodes, with node limits and without. The manual states the bounds."""

import json
import os
import statistics
from collections import defaultdict

from support.cluster import CLOUD, CONF
from support.node_limits import USERS, limited

NODES, JOBS, TURNS, ROUNDS = int(os.environ.get("NODES", "200")), 200, 10, 3
SETTINGS = [
    f"NodeName=n[1-{NODES}] CPUs=16 RealMemory=65536 Gres=gpu:4 State=CLOUD",
    f"PartitionName=big Nodes=n[1-{NODES}]",
    *CLOUD,
    # With Slurm's default of a full pass each minute, jobs would wait for its timers.
    "SchedulerParameters=batch_sched_delay=0,sched_interval=1",
]
CPU, WALL, SHORT, START = (
    "CPU time of one sbatch, with slurmctld's",
    "elapsed time of one sbatch",
    "the same without the generated lines",
    f"slurmctld's CPU time to release and start {JOBS} jobs",
)
# The most that each may take with limits, as a multiple of what it takes without.
BOUNDS = {CPU: 1 + 3 * NODES / 200, SHORT: 2, START: 2.5}

# Submits held jobs, and prints the CPU seconds of all those sbatch commands, and the elapsed seconds of each.
SUBMIT = """
import json, os, subprocess, sys, time
command = "sbatch -Q -H -D/ -o/dev/null -p big --gres=gpu:1 --wrap=true".split()
cpu, elapsed = 0, []
for _ in range(int(sys.argv[1])):
    began = time.monotonic()
    _, status, used = os.wait4(subprocess.Popen(command).pid, 0)
    elapsed.append(time.monotonic() - began)
    cpu += used.ru_utime + used.ru_stime
    assert status == 0
print(json.dumps([cpu, elapsed]))
"""


def submit(cluster, conf, count):
    argv = ["env", f"SLURM_CONF={conf}", "python3", "-c", SUBMIT, str(count)]
    return json.loads(cluster.run(argv, user="alice").stdout)


def controller_cpu(cluster):
    fields = cluster.read(f"/proc/{cluster.pid().strip()}/stat").rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cpu_to_start(cluster):
    """The elapsed time would say only in which of the scheduler's passes, a second apart, the last job started."""
    before = controller_cpu(cluster)
    wait = f"until [ $(squeue -h -t CF,R -o %i | wc -l) = {JOBS} ]; do sleep 1; done"
    with cluster.time_limit(1200):
        cluster.run(f"scontrol release $(squeue -h -o %i | paste -sd,); {wait}", user="alice")
    return controller_cpu(cluster) - before


def measure(clusters):
    """The clusters take turns, so that other work on the machine weighs on both alike."""
    count, results = JOBS // 2 // TURNS, [defaultdict(list) for _ in clusters]
    for _ in range(TURNS):
        for cluster, result in zip(clusters, results):
            before = controller_cpu(cluster)
            cpu, elapsed = submit(cluster, CONF, count)
            result[CPU].append((cpu + controller_cpu(cluster) - before) / count)
            result[WALL] += elapsed
            result[SHORT] += submit(cluster, "/tmp/short.conf", count)[1]
    return [
        {
            CPU: statistics.mean(result[CPU]),  # slurmctld's time comes in ticks, which only a mean evens out
            WALL: statistics.median(result[WALL]),
            SHORT: statistics.median(result[SHORT]),
            START: cpu_to_start(cluster),
        }
        for cluster, result in zip(clusters, results)
    ]


def test_two_hundred_nodes(start):
    rounds = []
    for _ in range(ROUNDS):
        clusters = [start(settings=SETTINGS), start(settings=SETTINGS)]
        for cluster, policy in zip(clusters, (USERS, limited(partitions=["big"]))):
            cluster.apply(policy)
            # Each command parses slurm.conf. Without the generated lines, what is left is slurmctld's part.
            cluster.run(f"grep -v big@ {CONF} >/tmp/short.conf")
        assert [cluster.read(CONF).count("PartitionName=big@") for cluster in clusters] == [0, NODES]
        rounds.append(measure(clusters))
        for cluster in clusters:
            cluster.down()

    print(f"\nSlurm {cluster.version}, {NODES} nodes, without and with limits:")
    ratios = {}
    for name in (CPU, WALL, SHORT, START):
        without, with_limits = (statistics.median(result[name] for result in side) for side in zip(*rounds))
        ratios[name] = with_limits / without
        print(f"  {name}: {without * 1000:.1f} and {with_limits * 1000:.1f} ms, {ratios[name]:.2f} times")
    assert {name: ratios[name] for name, bound in BOUNDS.items() if ratios[name] > bound} == {}

"""1,000 job entries on a cluster of 2,000 associations: the calls that price them, and the pause that applies them."""

import statistics

from support.cluster import RESTART

ROUNDS = 5
# The same commands and the same tests as the ledger's pause, with nothing in between.
BARE = f"""
began=$(date +%s.%N); pid=$(cat /run/slurm/slurmctld.pid)
{RESTART["stop_command"]}
while [ -e /proc/$pid ]; do sleep 0.02; done
{RESTART["start_command"]}
until [ -s /run/slurm/slurmctld.pid ] && scontrol ping | grep -q UP; do sleep 0.02; done
echo $began $(date +%s.%N)
"""


def test_a_thousand_entries(start):
    nodes = "PartitionName=many Nodes=gpu[1-2] OverSubscribe=FORCE:8"
    cluster = start(settings=[nodes, "DefMemPerCPU=16", "MaxArraySize=2000"])
    accounts = {f"a{n}": {"users": [f"u{n}_{m}" for m in range(20)]} for n in range(100)}
    cluster.apply({"accounts": {**accounts, "physics": {"users": ["alice"]}}})
    array = cluster.submit("alice", "-p many --array 1-1000", "sleep 1")
    cluster.wait("the jobs", '[ -z "$(squeue -h)" ]', 900)
    cluster.wait("accounting", f"[ $(sacct -nXP -j {array} -o state,qosraw | grep -c 'COMPLETED|[1-9]') = 1000 ]")
    entries = [{"id": str(n), "job": f"{array}_{n}", "refund": "all", "reason": "bench"} for n in range(1, 1001)]

    calls = {}
    for count in (10, 1000):
        cluster.settled(entries[:count], check=True, **cluster.spy())
        calls[count] = sum(argv[0] == "sacct" for argv in cluster.spied())
    bare, paused = [], []
    for _ in range(ROUNDS):
        cost = cluster.usage()["alice"]
        paused.append(cluster.settled(entries)["ledger"]["pause_seconds"])
        assert cluster.usage()["alice"] < 0.01 * cost
        cluster.settled([], max_removals=1000)
        cluster.wait("slurmctld", "squeue")
        began, ended = map(float, cluster.run(BARE).stdout.split())
        bare.append(ended - began)
    bare, paused = statistics.median(bare), statistics.median(paused)
    print(f"\nSlurm {cluster.version}: sacct calls {calls}; pause {paused:.2f} s; bare stop and start {bare:.2f} s")
    assert calls[1000] == calls[10] <= 2
    assert paused <= bare + 1

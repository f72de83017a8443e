"""Applying A, B and A again leaves Slurm as applying A did. Seeded, on top of a cluster that is not empty."""

import os
import random

import pytest
from support.cluster import STATE
from support.gpus import PREEMPTION
from support.random_policy import SEEDS, random_features, random_policy

ROUNDS = int(os.environ.get("ROUNDS", "3"))


def applicable(cluster, rng, without=(), features=False):
    """A random inventory that this cluster accepts, applied."""
    while True:
        policy = {**random_policy(rng), **{name: {} for name in without}, "max_removals": 1000}
        policy.update(random_features(rng) if features else {})
        preview = cluster.attempt(policy, check=True)
        if "problems" not in preview:
            result = cluster.apply(policy)
            assert (result["commands"], result["changes"]) == (preview["commands"], preview["changes"])
            return policy


@pytest.mark.parametrize("seed", SEEDS)
def test_a_b_a_is_a(start, version, seed):
    cluster, rng = start(settings=PREEMPTION), random.Random(f"{version} {seed}")
    applicable(cluster, rng)
    cluster.run(["rm", "-r", STATE])  # from here on, that policy was there before
    found = cluster.policy()
    first = applicable(cluster, rng, features=True)
    for _ in range(ROUNDS):
        expected = [cluster.policy() + cluster.installed()]
        second = applicable(cluster, rng, features=True)
        assert cluster.preview(second)["changes"] == []
        expected.append(cluster.policy() + cluster.installed())
        for policy, state in zip((first, second), expected):
            cluster.apply(policy)
            assert cluster.policy() + cluster.installed() == state
        first = second
    cluster.apply({"max_removals": 1000})
    assert cluster.policy() + cluster.installed() == found


# Asks slurmctld, for each association and QOS, whether it admits a job, and compares that with what slurmdbd shows.
ENFORCED = r"""
sacctmgr -nP show assoc format=User,Account,Partition,QOS | while IFS='|' read -r user account partition list; do
    id "$user" >/dev/null 2>&1 && [ "$user" != root ] || continue
    for qos in $(sacctmgr -nP show qos format=name); do
        case ",$list," in *",$qos,"*) allowed=1 ;; *) allowed=0 ;; esac
        setpriv --reuid "$user" --regid "$user" --init-groups \
            sbatch --test-only -D / -A "$account" -p "${partition:-gpu_int}" -q "$qos" --wrap true 2>&1 |
            grep -q 'Invalid qos' && admitted=0 || admitted=1
        [ $allowed = $admitted ] || echo "$user $account $partition $qos: allowed $allowed, admitted $admitted"
    done
done
"""


@pytest.mark.parametrize("seed", SEEDS)
def test_slurmctld_enforces_what_slurmdbd_holds_without_a_restart(start, seed):
    cluster = start(settings=["EnforcePartLimits=NO"])
    rng = random.Random(f"enforced {seed}")
    for _ in range(ROUNDS):
        applicable(cluster, rng, without=["partitions"])
        assert cluster.run(ENFORCED).stdout == ""

"""Applying A, B and A again leaves Slurm as applying A did. Seeded, on top of a cluster that is not empty."""

import os
import random

import pytest
from support.cluster import STATE
from support.gpus import PREEMPTION
from support.random_policy import (
    BY_HAND,
    SEEDS,
    applicable,
    with_account_flags,
    with_reservations_and_more,
)

ROUNDS = int(os.environ.get("ROUNDS", "3"))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_b_a_is_a(start, version, seed):
    cluster, rng = start(settings=PREEMPTION), random.Random(f"{version} {seed}")
    cluster.run(BY_HAND)
    applicable(cluster, rng, more=with_reservations_and_more)
    cluster.run(["rm", "-r", STATE])  # from here on, that policy was there before

    def held():
        state = cluster.everything()
        assert [any(name in row for row in state) for name in ("hand|made|9|phoebe|50", "=by_hand ")] == [True, True]
        return state + cluster.installed()

    found = held()
    first = applicable(cluster, rng, features=True, more=with_reservations_and_more)
    for _ in range(ROUNDS):
        expected = [held()]
        second = applicable(cluster, rng, features=True, more=with_reservations_and_more)
        assert cluster.preview(second)["changes"] == []
        expected.append(held())
        for policy, state in zip((first, second), expected):
            cluster.apply(policy)
            assert held() == state
        first = second
    cluster.apply({"max_removals": 1000})
    assert held() == found


@pytest.mark.only_on("24.11", "newest")
@pytest.mark.usually_on("newest")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_b_a_is_a_with_account_flags(cluster, version, seed):
    def held():
        # slurmdbd lists coordinators from a cache, in which those by the flag go stale.
        cluster.stop("slurmdbd")
        cluster.start("slurmdbd")
        return cluster.policy() + sorted(cluster.show("assoc format=Account,User,Partition,Flags"))

    rng = random.Random(f"flags {version} {seed}")
    applicable(cluster, rng, more=with_account_flags)
    cluster.run(["rm", "-r", STATE])
    found = held()
    first = applicable(cluster, rng, more=with_account_flags)
    expected = held()
    second = applicable(cluster, rng, more=with_account_flags)
    assert cluster.preview(second)["changes"] == []
    cluster.converge(first)
    assert held() == expected
    cluster.converge({"max_removals": 1000})
    assert held() == found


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
@pytest.mark.usually_on("22.05", "newest")
def test_slurmctld_enforces_what_slurmdbd_holds_without_a_restart(start, seed):
    cluster = start(settings=["EnforcePartLimits=NO"])
    rng = random.Random(f"enforced {seed}")
    for _ in range(ROUNDS):
        applicable(cluster, rng, without=["partitions"])
        assert cluster.run(ENFORCED).stdout == ""

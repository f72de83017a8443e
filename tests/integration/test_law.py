"""Applying A, B and A again leaves Slurm as applying A did. Seeded, on top of a cluster that is not empty."""

import os
import random

import pytest
from support.cluster import STATE
from support.random_policy import random_policy

SEEDS = range(int(os.environ.get("LAW_SEEDS", "3")))
ROUNDS = 4


def applicable(cluster, rng, **options):
    """A random inventory that this cluster accepts, applied."""
    while True:
        policy = {**random_policy(rng, **options), "max_removals": 1000}
        preview = cluster.attempt(policy, check=True)
        if "problems" not in preview:
            result = cluster.apply(policy)
            assert result["commands"] == preview["commands"]
            return policy


@pytest.mark.parametrize("seed", SEEDS)
def test_a_b_a_is_a(cluster, seed):
    rng = random.Random(seed)
    applicable(cluster, rng)
    cluster.run(["rm", "-r", STATE])  # from here on, that policy was there before
    found = cluster.policy()
    for _ in range(ROUNDS):
        first = applicable(cluster, rng)
        expected = cluster.policy()
        assert cluster.preview(first)["changes"] == []
        applicable(cluster, rng)
        cluster.apply(first)
        assert cluster.policy() == expected
    cluster.apply({"max_removals": 1000})
    assert cluster.policy() == found

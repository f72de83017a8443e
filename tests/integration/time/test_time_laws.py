"""The rollback law and killed runs, for random inventories with dates, leavers and renames."""

import itertools
import random

import pytest
from support.cluster import STATE
from support.dates import await_time, due, has_come, soon
from support.kills import BACKWARDS, FORWARDS, STRIDE, kills
from support.random_policy import SEEDS, applicable, with_dates, with_renames


def hold_jobs(cluster, rng):
    """Held jobs, of some of the users who have a login and can submit any."""
    rows = [row.split("|") for row in sorted(cluster.show("assoc format=User,Account,Partition,QOS"))]
    rows = [row for row in rows if row[0] in ("alice", "bob", "carol") and row[3]]
    for user, account, partition, qos in rng.sample(rows, min(len(rows), 3)):
        options = ["-A", account, "-p", partition or "gpu_int", "-q", rng.choice(sorted(qos.split(",")))]
        cluster.run(["sbatch", "-H", "-D/", "-t1", *options, "--wrap", "true"], user=user, check=False)
    jobs = cluster.queue("%i")
    for job in jobs:  # slurmdbd adds a job's WCKey as it records the job, even if a run has just removed that key
        cluster.wait("accounting", f"sacct -nX -j {job} | grep -q .")
    return jobs


def renamed(cluster, rng, policy):
    """None if Slurm has a reason against each try."""
    for other in (with_renames(rng, policy) for _ in range(20)):
        if other != policy and not cluster.attempt(other, check=True)["failed"]:
            return other
    return None


def start_with_history(cluster, rng):
    applicable(cluster, rng)
    cluster.run(["rm", "-r", STATE])
    return cluster.policy()


@pytest.mark.usually_on("22.05", "newest")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_b_a_is_a(cluster, version, seed):
    rng = random.Random(f"dates {version} {seed}")
    found, other = start_with_history(cluster, rng), None
    while other is None:
        first = applicable(cluster, rng, more=with_dates)
        other = renamed(cluster, rng, first)
    expected = cluster.policy()
    cluster.converge(other)
    cluster.converge(first)
    assert cluster.policy() == expected

    jobs = hold_jobs(cluster, rng)
    second = applicable(cluster, rng, more=with_dates)
    assert (cluster.preview(second)["changes"], cluster.queue("%i")) == ([], jobs)
    if jobs:
        cluster.cancel(*jobs)
    due(cluster)
    assert cluster.preview(second)["changes"] == []
    cluster.converge(first)
    assert cluster.policy() == expected
    cluster.converge({"max_removals": 1000})
    assert cluster.policy() == found


@pytest.mark.usually_on("newest")
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_a_run_that_renames_retires_and_changes_dated_entries_is_killed_at_any_write(cluster, version, seed):
    rng = random.Random(f"dated kills {version} {seed}")
    start_with_history(cluster, rng)
    writes = 0
    while writes < 8:
        first = applicable(cluster, rng, more=with_dates)
        if second := renamed(cluster, rng, with_dates(rng, first)):
            hold_jobs(cluster, rng)
            cluster.apply(second)
            cluster.apply(first)
            states = {BACKWARDS: cluster.policy()}
            writes = cluster.writes(second)
    states[FORWARDS] = cluster.policy()
    cluster.apply(first)
    for step, way in kills(itertools.count(1 + seed % STRIDE, STRIDE)):
        if not cluster.is_killed(step, second):
            assert step > 8
            return
        cluster.apply(second if way == FORWARDS else first)
        assert cluster.policy() == states[way], (step, way)
        cluster.apply(first)


@pytest.mark.one_version
def test_a_run_with_due_only_that_is_killed_is_completed_or_undone_by_the_next(cluster):
    """The second entry is over by then, so what the killed run has made of it has to go."""
    cluster.apply({"accounts": {"lab": {"users": ["alice"]}}})
    own = {"qos": {"q": {"priority": 5}}, "accounts": {"lab": {"users": {"alice": {"qos_add": ["q"]}, "bob": {}}}}}
    begin, end = soon(4), soon(9)
    entries = [
        {"id": 1, "reason": "stays", "from": begin, "until": "2090-01-01", "accounts": {"new": {"users": ["dave"]}}},
        {"id": 2, "reason": "passes", "from": begin, "until": end, **own},
    ]
    policy = {"accounts": {"lab": {"users": ["alice"]}}, "temporary": entries}
    cluster.apply(policy)
    await_time(begin)
    hook = 'case "$*" in "-i modify user"*) kill -9 $PPID; exit ;; esac'
    assert cluster.attempt({}, due_only=True, **cluster.spy(hook)) is None
    assert (has_come(end), cluster.show("qos q format=Name"), cluster.own("Share", "lab", "bob")) == (
        False,
        ["q"],
        "1",
    )
    await_time(end)
    due(cluster)
    assert (cluster.show("qos q"), sorted(filter(None, cluster.show("assoc format=User")))) == (
        [],
        ["alice", "dave", "root"],
    )
    assert cluster.preview(policy)["changes"] == []

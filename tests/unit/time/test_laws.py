"""What holds for any inventories with dates, leavers and renames."""

import random

import pytest
from support.random_policy import SEEDS, random_policy, with_dates, with_renames
from support.timed_planner import TimedPlanner, differences

from plugins.module_utils._model.errors import InvalidPolicy
from plugins.module_utils._model.record import Record
from plugins.module_utils._model.steps import Create
from plugins.module_utils._model.tree import access_of
from plugins.module_utils._plan.walk import Walk

DAYS = ["2027-01-01", "2027-01-02", "2027-01-03", "2027-01-04", "2027-01-05"]
PERIODS = [{"from": first, "until": last} for first in DAYS[:4] for last in DAYS[:4] if first <= last]


def applied(planner, make, **settings):
    for _ in range(300):
        policy = make()
        try:
            planner.course(policy, **settings)
        except InvalidPolicy:
            continue
        planner.apply(policy, **settings)
        return policy
    raise AssertionError("no random inventory fits")


def with_history(rng):
    planner = TimedPlanner(DAYS[0])
    applied(planner, lambda: random_policy(rng))
    planner.record = Record("phoebe")
    return planner


def submit_some(rng, planner):
    associations = [key for key in planner.state if key.user not in ("", "root")]
    for key in rng.sample(associations, min(len(associations), 3)):
        if allowed := sorted(access_of(planner.state, key).allowed):
            planner.submit(key.name, key.user, rng.choice(allowed), key.partition)


@pytest.mark.parametrize("seed", range(20 * len(SEEDS)))
def test_a_b_a_is_a_with_dates_and_jobs(seed):
    rng = random.Random(seed)
    planner = with_history(rng)
    found = planner.state
    first = applied(planner, lambda: with_dates(rng, random_policy(rng)))
    expected = planner.state
    submit_some(rng, planner)
    applied(planner, lambda: with_dates(rng, random_policy(rng)))
    assert {job.association for job in planner.jobs} <= set(map(str, planner.state))
    planner.jobs = []
    planner.apply(first)
    assert differences(planner.state, expected) == []
    planner.apply({})
    assert (differences(planner.state, found), planner.record.applied) == ([], {})


@pytest.mark.parametrize("seed", range(20 * len(SEEDS)))
def test_a_revert_renames_back(seed):
    rng = random.Random(seed)
    planner = with_history(rng)
    found = planner.state
    first = applied(planner, lambda: with_dates(rng, random_policy(rng)))
    expected = planner.state
    submit_some(rng, planner)
    second = applied(planner, lambda: with_renames(rng, first))
    planner.jobs = []
    if rng.random() < 0.5:
        planner.due()
        assert planner.course(second).changes == []
    planner.apply(first)
    assert differences(planner.state, expected) == []
    planner.apply({})
    assert differences(planner.state, found) == []


@pytest.mark.parametrize("seed", range(20 * len(SEEDS)))
def test_runs_with_due_only_do_what_an_apply_would(seed):
    """An inventory that is accepted on the first day is valid on each later one."""
    rng = random.Random(seed)
    planner, exclusive = with_history(rng), rng.choice([[], [], ["qos", "accounts", "partitions"]])
    policy = applied(planner, lambda: with_dates(rng, random_policy(rng), PERIODS), exclusive=exclusive)
    for day in DAYS[1:]:
        planner.jobs = []
        submit_some(rng, planner)
        planner.go_to(day)
        ordinary = planner.course(policy, exclusive=exclusive)
        assert (ordinary.reviewed, ordinary.removals) == ([], [])
        planner.due()
        assert differences(planner.state, ordinary.plan.target.objects) == []
    planner.jobs = []
    planner.due()
    changes = planner.course({**policy, "temporary": [], "allocations": {}}, exclusive=exclusive).plan.changes
    assert {change.key.name for change in changes} == set(policy["allocations"])


def stops(planner, policy):
    """Leaves the planner as a run would that stops after each step of its first stage in turn."""
    plan, walk = planner.course(policy).plan, Walk(planner.view().live)
    for step in plan.order.additions.steps:
        if isinstance(step, Create):
            walk.create_missing(step.objects, step.objects)
        else:
            walk.modify(step.patches)
        planner.state, planner.record = dict(walk.state), plan.record_during
        yield


@pytest.mark.parametrize("seed", range(10 * len(SEEDS)))
def test_a_run_that_retires_has_the_same_end_however_often_it_stops(seed):
    rng = random.Random(seed)
    planner = with_history(rng)
    first = applied(planner, lambda: with_dates(rng, random_policy(rng)))
    submit_some(rng, planner)
    second = applied(planner, lambda: with_dates(rng, random_policy(rng)))
    planner.apply(first)
    expected = planner.course(second).plan.target.objects
    for _ in stops(planner, second):
        assert differences(planner.course(second).plan.target.objects, expected) == []
        next(stops(planner, second), None)
        assert differences(planner.course(second).plan.target.objects, expected) == []

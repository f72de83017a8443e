"""The rollback law for the pure planner, with far more inventories and settings than real Slurm has time for."""

import json
import random
from dataclasses import replace

import pytest
from support.random_policy import PARTITIONS, random_policy, with_account_flags

from plugins.module_utils._inventory.export import as_policy
from plugins.module_utils._inventory.parse import parse
from plugins.module_utils._kinds.partition import visible
from plugins.module_utils._kinds.registry import initial
from plugins.module_utils._model.cluster import Facts, Live
from plugins.module_utils._model.errors import InvalidPolicy
from plugins.module_utils._model.objects import BUILT_IN, Key
from plugins.module_utils._model.record import Record
from plugins.module_utils._model.settings import Settings
from plugins.module_utils._plan.defaults import handed_over
from plugins.module_utils._plan.plan import aim_of, plan_for
from plugins.module_utils._plan.remit import Remit

FACTS = Facts("phoebe", (24, 11), tres=frozenset({"cpu", "mem", "gres/gpu"}))
FRESH = {
    **{key: initial(key) for key in BUILT_IN},
    Key("user", "root"): {"admin_level": "administrator", "default_account": "root"},
    **{Key("partition", name): {} for name in PARTITIONS},
}


class Planner:
    """Takes each target for the next live state."""

    def __init__(self):
        self.state, self.record = FRESH, Record("phoebe")

    def plan(self, policy, **settings):
        running = {key: visible(values) for key, values in self.state.items() if key.kind == "partition"}
        remit = Remit(Settings(**settings), "me")
        return plan_for(aim_of(parse(policy, False), Live(self.state, running), self.record, FACTS, remit), FACTS, 0)

    def apply(self, policy, **settings):
        plan = self.plan(policy, **settings)
        walked = dict(self.state)
        for stage in plan.order.stages:
            walked.update(stage.expected)
        partitions = {key: values for key, values in plan.target.objects.items() if key.kind == "partition"}
        assert {
            **{key: values for key, values in walked.items() if values is not None},
            **partitions,
        } == plan.target.objects
        self.state = plan.target.objects
        self.record = Record.from_json(json.loads(json.dumps(plan.record_after.to_json())))
        assert self.record == plan.record_after
        again = self.plan(policy, **settings)
        assert (again.changes, again.record_after) == ([], self.record)

    def apply_some(self, rng, absent=False, **settings):
        for _ in range(200):
            policy = random_policy(rng, absent)
            policy = with_account_flags(random.Random(str(policy)), policy)
            try:
                self.plan(policy, **settings)
            except InvalidPolicy:
                continue
            self.apply(policy, **settings)
            return policy
        raise AssertionError("no random inventory fits")


def with_history(rng):
    planner = Planner()
    planner.apply_some(rng)
    planner.record = Record("phoebe")
    return planner


@pytest.mark.parametrize("seed", range(200))
def test_a_b_a_is_a(seed):
    rng = random.Random(seed)
    planner = with_history(rng)
    for _ in range(3):
        first = planner.apply_some(rng)
        expected = planner.state
        planner.apply_some(rng, adopt=rng.random() < 0.3)
        planner.apply(first)
        assert planner.state == expected


@pytest.mark.parametrize("seed", [*range(200), 595])
def test_a_b_a_is_a_whatever_b_removes_if_a_declares_everything(seed):
    rng = random.Random(seed)
    planner = with_history(rng) if seed % 2 else Planner()
    settings = {"exclusive": ["qos", "accounts", "partitions"]} if seed % 2 else {}
    for _ in range(3):
        first = planner.apply_some(rng, absent=True, **settings)
        expected = planner.state
        planner.apply_some(rng, absent=True, exclusive=rng.sample(["qos", "accounts", "partitions"], rng.randint(0, 3)))
        planner.apply(first, **settings)
        assert planner.state == expected


@pytest.mark.parametrize("seed", range(100))
def test_an_export_rebuilds_its_state(seed):
    source, empty = with_history(random.Random(seed)), Planner()
    empty.apply(as_policy(source.state))
    assert empty.state == source.state


def test_exclusive_leaves_the_flags_of_accounts():
    planner = Planner()
    planner.apply({"accounts": {"a": {"flags": ["UsersAreCoords"], "max_jobs": 1}}})
    planner.record = Record("phoebe")
    (change,) = planner.plan({"accounts": {"a": {}}}, exclusive=["accounts"]).changes
    assert change.after == {"max_jobs": ""}


def test_a_value_that_sacctmgr_has_no_name_for_is_kept_but_never_sent():
    planner = Planner()
    planner.state = {**FRESH, Key("qos", "q"): {"description": "q", "preempt_mode": "gang,unknown"}}
    planner.apply(as_policy(planner.state))
    other = {"qos": {"q": {"preempt_mode": "cancel"}}}
    assert "A revert cannot bring it back" in planner.plan(other).warnings[0].message
    planner.apply(other)
    with pytest.raises(InvalidPolicy, match="Declare the preempt_mode that you want"):
        planner.plan({"qos": {"q": {}}})


def test_a_text_that_was_recorded_before_slurm_trimmed_it_still_goes_back():
    planner = Planner()
    planner.state = {**FRESH, Key("qos", "q"): {"description": "found\n"}}
    planner.apply({"qos": {"q": {"description": "ours\n"}}})
    live = Live({**planner.state, Key("qos", "q"): {"description": "ours"}})
    upgraded = replace(FACTS, version=(25, 5))
    aim = aim_of(parse({"qos": {"q": {}}}, False), live, planner.record, upgraded, Remit(Settings(), "me"))
    plan = plan_for(aim, upgraded, 0)
    assert ([change.after for change in plan.changes], plan.warnings) == ([{"description": "found"}], [])


def test_a_default_returns_to_where_it_was_for_the_same_choices():
    value, history, before, seen = "c", (), {"a", "c"}, []
    for after in ({"a", "b"}, {"b"}, {"a", "b", "c"}, {"a", "b"}, {"b", "d"}):
        value, history = handed_over(value, history, before, after)
        before, seen = after, [*seen, value]
    assert seen == ["a", "b", "c", "a", "b"]
    assert handed_over("d", history, before, {"b", "c", "d"}) == ("d", ())  # chosen by hand

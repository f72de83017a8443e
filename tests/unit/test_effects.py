"""A plan's effects by person, and warnings that follow from the precedence of limits."""

import random

import pytest
from support.policies import FACTS, effective
from support.random_limits import PARTITIONS, random_limits

from plugins.module_utils._inventory.parse import parse
from plugins.module_utils._limits.effective import Place
from plugins.module_utils._limits.effects import effects_of
from plugins.module_utils._limits.lint import Logins, lint
from plugins.module_utils._limits.usage import Usage
from plugins.module_utils._limits.verdict import STARTS, at_submission
from plugins.module_utils._model.cluster import Facts, Job
from plugins.module_utils._model.notices import Acknowledged
from plugins.module_utils._plan.change import Change


def effects(old, new, facts=FACTS):
    before, after = effective(old, facts), effective(new, facts)
    keys = {**before.state, **after.state}
    changes = [change for key in keys for change in Change.between(key, before.state.get(key), after.state.get(key))]
    return effects_of(before, after, changes, unjudged=())


def lines(old, new, facts=FACTS):
    return [f"{','.join(one.to_json()['users'])}: {one.what.message}" for one in effects(old, new, facts)]


def lab(qos=None, users=("alice", "bob"), partitions=None, **fields):
    users = users if isinstance(users, dict) else list(users)
    return {"qos": qos or {}, "accounts": {"lab": {"users": users, **fields}}, "partitions": partitions or {}}


def test_people_who_are_alike_share_a_line():
    after = lab({"long": {}}, ["bob", "carol", "dave"], {"p1": {"deny_qos": ["long"]}}, qos_add=["long"])
    assert lines(lab(), after) == [
        "alice: no more access to QOS normal in every partition, which is all that they have in this account",
        "carol,dave: new access to QOS normal in p1; QOS long, normal in p2, p3",
        "bob: new access to QOS long in p2, p3",
    ]


def test_an_inherited_limit_moves_only_for_those_who_have_none_of_their_own():
    users = {"alice": {}, "bob": {"max_jobs": 9}}
    assert lines(lab(users=users, max_jobs=2), lab(users=users, max_jobs=4)) == [
        "alice: max_jobs of account lab goes from 2 to 4"
    ]


def test_a_partitions_qos_moves_a_limit_in_that_partition():
    qos = {"part": {"max_wall": "1:00:00"}}
    assert lines(lab(qos, max_wall="2:00:00"), lab(qos, partitions={"p2": {"qos": "part"}}, max_wall="2:00:00")) == [
        "alice,bob: max_wall of account lab (02:00:00) gives way to max_wall of QOS part (01:00:00), "
        "under QOS normal in p2"
    ]


def test_a_limit_that_moves_only_as_far_as_another():
    def own(cpus):
        return lab({"normal": {"max_tres_per_user": {"cpu": 6}}}, {"alice": {"grp_tres": {"cpu": cpus}}})

    assert lines(own(4), own(8)) == [
        "alice: their own grp_tres goes from cpu=4 to cpu=8 "
        "(but max_tres_per_user of QOS normal is cpu=6, and is reached first)"
    ]


def test_caps_of_two_qos_add_up_so_a_total_above_each_still_counts():
    def own(cpus):
        qos = {name: {"max_tres_per_user": {"cpu": 6}} for name in ("normal", "long")}
        return lab(qos, {"alice": {"grp_tres": {"cpu": cpus}}}, qos_add=["long"])

    assert lines(own(8), own(10)) == ["alice: their own grp_tres goes from cpu=8 to cpu=10"]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (lab(), lab({"new": {}}), "nobody may use it"),
        (lab({"q": {"grp_jobs": 1}}), lab({"q": {"grp_jobs": 2}}), "nobody can submit a job under it"),
        (lab(users={"bob": {"max_jobs": 1}}), lab(users={"bob": {"max_jobs": 1}}, max_jobs=5), "own max_jobs is 1"),
        (lab(max_jobs=5), lab(users={"alice": {"max_jobs": 5}, "bob": {}}, max_jobs=5), "was 5 already"),
        (lab({"q": {}}), lab({"q": {}}, partitions={"p1": {"deny_qos": ["q"]}}), "may submit where they could"),
        (
            lab({"normal": {"max_jobs_per_user": 3}}, max_jobs=5),
            lab({"normal": {"max_jobs_per_user": 3}}, max_jobs=1),
            "max_jobs_per_user of QOS normal is 3, and replaces it",
        ),
    ],
)
def test_a_change_that_nobody_feels_says_why(old, new, why):
    (effect,) = effects(old, new)
    assert (effect.what.kind, why in effect.what.message) == ("none", True), effect


def test_nothing_is_felt_that_is_not_enforced():
    facts = Facts("phoebe", (24, 11), {"accountingstorageenforce": "associations"})
    assert [
        line.rpartition(": ")[2]
        for line in lines(
            lab(), {"accounts": {"lab": {"users": ["alice", "bob"], "max_jobs": 1, "qos": ["normal"]}}}, facts
        )
    ] == [
        "AccountingStorageEnforce lacks `limits`",
        "AccountingStorageEnforce lacks `qos`, so everybody may use every QOS",
    ]


def outcomes(policy, account, user, seed):
    """Which of a series of a member's jobs start."""
    rng, usage, found = random.Random(seed), Usage(policy), []
    for _ in range(25):
        partition, qos = rng.choice(PARTITIONS), rng.choice(["normal", "q1", "q2", "q3"])
        tres = {"cpu": rng.randint(1, 4), "mem": 100 * rng.randint(1, 4), "gres/card": rng.randint(0, 2), "node": 1}
        size = {"minutes": (minutes := rng.choice([10, 30, 60])), "minutes_left": minutes, "tres": tres}
        place = Place(policy.association(user, account, partition), partition, qos)
        job = ("", "", user, account, (partition,), (qos,))
        found.append(at_submission(policy, usage, Job(*job, pending=True, **size), place).outcome == STARTS)
        if found[-1]:
            usage.add(Job(*job, pending=False, **size), place.association)
    return found


@pytest.mark.parametrize("seed", range(150))
def test_whoever_is_not_named_can_start_the_same_jobs_as_before(seed):
    rng = random.Random(seed)
    old, other = random_limits(rng), random_limits(rng)
    section = rng.choice(["qos", "accounts", "accounts", "partitions"])
    name = rng.choice(list(old[section]))
    # Flags and factors are listed as fields, and not by person.
    manner = {field: value for field, value in old[section][name].items() if field in ("flags", "usage_factor")}
    body = {field: value for field, value in other[section][name].items() if field not in ("flags", "usage_factor")}
    new = {**old, section: {**old[section], name: {**body, **manner}}}
    felt = [effect for effect in effects(old, new) if effect.what.kind != "none"]
    named = {(account, user) for effect in felt for account, users in effect.accounts.items() for user in users}
    members = {(key.name, key.user) for key in effective(old).state if key.user}
    for member in members - named:
        assert outcomes(effective(old), *member, seed) == outcomes(effective(new), *member, seed), member


def hidden(policy):
    found = lint(parse(policy, keep_user_case=False), effective(policy), Logins(), Acknowledged())
    return [notice.message for notice in found if notice.name == "hidden_limit"]


def test_a_limit_is_said_to_be_hidden_only_if_that_cannot_be_meant():
    qos = {"long": {"max_wall": "7-0", "grp_submit_jobs": 100}}
    assert hidden(lab(qos, qos_add=["long"], max_wall="1-0")) == []
    (everywhere,) = hidden({**lab(qos), "accounts": {"lab": {"users": ["bob"], "qos": ["long"], "max_wall": "1-0"}}})
    assert everywhere.startswith("max_wall does nothing, because max_wall of QOS long replaces it for every job")
    (closed,) = hidden(lab(qos, {"alice": {"qos_add": ["long"]}}, grp_submit_jobs=0))
    assert closed.startswith("A grp_submit_jobs of 0 does not stop all jobs, because grp_submit_jobs of QOS long")

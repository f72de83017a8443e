"""Temporary entries and allocations: what they mean, and what is wrong with them."""

import datetime

import pytest
from support.dates import entry
from support.timed_planner import TimedPlanner
from support.unquoted_dates import WAYS, dates_are_read

from plugins.module_utils._model.errors import InvalidPolicy
from plugins.module_utils._model.objects import Key
from plugins.module_utils._model.tree import access_of
from plugins.module_utils._time.lists import rebased
from plugins.plugin_utils.inputs import Inputs
from plugins.plugin_utils.markdown import whole_markdown
from plugins.plugin_utils.offline import check_offline
from plugins.plugin_utils.printed_dates import with_dates_restored
from plugins.plugin_utils.reports import as_json

ALICE = Key("association", "lab", "alice")
LAB = {"qos": {"a": {}, "b": {}}, "accounts": {"lab": {"users": ["alice"]}}}
GRANT = {"account": "lab", "hours": {"cpu": 10}, "until": "2027-06-30"}


def for_alice(**fields):
    return {"accounts": {"lab": {"users": {"alice": fields}}}}


def state_with(*entries, base=LAB, **more):
    planner = TimedPlanner()
    planner.apply({**base, "temporary": list(entries), **more})
    return planner.state


def problems(*entries, base=LAB, **more):
    with pytest.raises(InvalidPolicy) as caught:
        state_with(*entries, base=base, **more)
    return "\n".join(map(str, caught.value.problems))


def offline(**sections):
    inputs = Inputs.from_variables({f"slurm_policy_{name}": one for name, one in sections.items()}, lambda text: text)
    return "\n".join(map(str, check_offline(inputs).problems))


@pytest.mark.parametrize("way", WAYS)
def test_unquoted_dates(tmp_path, way):
    dates_are_read(tmp_path, way)


def test_the_text_that_an_old_ansible_makes_of_dates_is_read_and_runs_nothing():
    zone = datetime.timezone(datetime.timedelta(hours=-5))
    value = [{"a": datetime.date(2027, 1, 2), "b": datetime.datetime(2027, 1, 2, 3, tzinfo=zone)}]
    value.append(datetime.datetime(2027, 1, 2, tzinfo=datetime.timezone.utc))
    assert with_dates_restored(repr(value)) == value
    for text in ("[datetime.date(2027, 1, 2), print(1)]", "[datetime.date.today()]", "[datetime.date is nice]"):
        assert with_dates_restored(text) == text


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"until": "05/03/2027"}, "until: '05/03/2027' can be 2027-03-05T00:00:00 or 2027-05-03T00:00:00"),
        ({"until": "Friday"}, "until: 'Friday' is not a date"),
        ({"until": "9999-12-31"}, "until: "),
        ({"from": "2027-02-01", "until": "2027-01-31"}, "until: 2027-01-31 is not after `from`"),
        ({"qos": {"a": {"state": "absent"}}}, "A removal loses usage"),
        ({"qos": {"a": {"flags": ["NoDecai"]}}}, "temporary[0].qos.a.flags: "),
        ({"qos": {}}, "this entry sets nothing"),
        ({"reason": "a\x07"}, "reason: this is empty, or has a control character"),
    ],
)
def test_a_bad_entry_needs_no_cluster(fields, said):
    assert said in offline(temporary=[{**entry(qos={"a": {}}), **fields}])


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"hours": {"cpu": "50,000"}}, "'50,000' is not a number of hours"),
        ({"hours": {"cpu": -1}}, "-1 is not a number of hours"),
        ({"hours": {"mem": 5}}, "Weigh it into `billing`"),
        ({"hours": {}}, "names no TRES"),
        ({"hours": 5}, "must be a map"),
        ({"acount": "lab"}, "Did you mean account?"),
    ],
)
def test_a_bad_allocation_needs_no_cluster(fields, said):
    assert said in offline(allocations={"x": {**GRANT, **fields}})


def test_entries_conflict_only_while_both_are_in_force():
    first = entry("a", "2027-03-01", **for_alice(max_jobs=1))
    assert offline(temporary=[first, entry("b", since="2027-03-02", **for_alice(max_jobs=2))]) == ""
    assert offline(temporary=[first, entry("b", since="2027-03-01", **for_alice(max_jobs=1))]) == ""
    assert offline(temporary=[first, entry("b", since="2027-03-01", **for_alice(max_jobs=2))]) == (
        "temporary[1].accounts.lab.users.alice.max_jobs: temporary entry b sets max_jobs of association alice in lab "
        "to 2, and temporary entry a to 1. From 2027-03-01 on, both are in force. Make them agree, or change the dates "
        "of one."
    )
    assert "Both are in force" in offline(
        temporary=[entry("a", **for_alice(qos_add=["q"])), entry("b", **for_alice(qos_remove=["q"]))]
    )
    assert "has the id A too" in offline(temporary=[first, {**first, "id": "A"}])


@pytest.mark.parametrize(
    ("own", "expected"),
    [({}, "+a,+b"), ({"qos": ["normal"]}, "a,b,normal"), ({"qos_remove": ["a", "normal"]}, "+a,+b,-normal")],
)
@pytest.mark.parametrize("is_by_hand", [False, True])
def test_qos_add_accumulates_and_extends_what_is_there(own, expected, is_by_hand):
    planner, base = TimedPlanner(), {**LAB, **for_alice(**own)}
    planner.apply(base)
    if is_by_hand:
        planner.record, base = TimedPlanner().record, {}
    before = planner.state
    planner.apply({**base, "temporary": [entry(name, **for_alice(qos_add=[name])) for name in "ab"]}, adopt=is_by_hand)
    assert planner.state[ALICE]["qos"] == expected
    planner.go_to("2091-01-01")
    planner.due()
    assert planner.state == before


@pytest.mark.parametrize("since", [None, "2027-03-01"])
def test_qos_remove_cannot_take_the_last_of_an_exact_list(since):
    removal, base = entry("gone", since=since, **for_alice(qos_remove=["a"])), {**LAB, **for_alice(qos=["a"])}
    assert "gone takes the last QOS from association alice in lab" in problems(removal, base=base)


def test_qos_remove_cannot_take_an_allocation_from_its_account():
    removal = entry("gone", "2027-06-01", accounts={"lab": {"qos_remove": ["grant"]}})
    assert "gone takes the last QOS from account lab" in problems(removal, allocations={"grant": GRANT})


def test_a_user_stands_for_their_associations_on_partitions():
    state = state_with(entry(**for_alice(max_jobs=3)), base=for_alice(partitions=["gpu1", "gpu2"]))
    assert {key.partition: values for key, values in state.items() if key.user == "alice"} == {
        "gpu1": {"max_jobs": "3"},
        "gpu2": {"max_jobs": "3"},
    }


def test_tres_merge_by_key():
    base = {"qos": {"a": {"max_tres_per_user": {"cpu": 8, "mem": "4G", "gres/gpu": 1}, "priority": 3}}}
    own = {"a": {"max_tres_per_user": {"cpu": 9}}, "b": {"like": "a", "MaxTRESPU": {"gres/gpu": 4, "mem": "unset"}}}
    state = state_with(entry(qos=own), base=base)
    assert state[Key("qos", "a")]["max_tres_per_user"] == "cpu=9,gres/gpu=1,mem=4G"
    assert state[Key("qos", "b")] == {"description": "b", "priority": "3", "max_tres_per_user": "cpu=9,gres/gpu=4"}


def test_what_would_go_wrong_on_a_later_day_is_an_error_today():
    short, later = entry("short", "2027-02-01", qos={"q": {}}), {"since": "2027-05-01"}
    assert problems(short, entry("long", **for_alice(qos_add=["q"]))) == (
        "temporary[1].accounts.lab.users.alice.qos_add: from 2027-02-02 on, QOS q does not exist. Declare it."
    )
    assert "from 2027-02-02 on, QOS q does not exist" in problems(short, base=for_alice(qos_add=["q"]))
    assert "from 2027-05-01 on, association alice" in problems(entry(**later, **for_alice(default_qos="a")))
    assert "does not track the TRES gres/fpga" in problems(entry(**later, **for_alice(grp_tres={"gres/fpga": 1})))
    assert "Did you mean normal?" in problems(entry(**later, qos={"q": {"like": "norml"}}))
    assert "would be like itself" in problems(entry(qos={"q": {"like": "r"}, "r": {"like": "q"}}))
    assert "account lub does not exist" in problems(
        allocations={"x": {**GRANT, "account": "lub", "from": "2027-05-01"}}
    )
    assert "Slurm does not track" in problems(allocations={"x": {**GRANT, "hours": {"gpu": 1}, "from": "2027-05-01"}})
    # The allocation hides that alice's list lacks her default.
    hidden = {**LAB, **for_alice(qos_add=["a"], default_qos="b")}
    assert "from 2027-07-01 on, association alice" in problems(base=hidden, allocations={"x": GRANT})


def test_what_an_allocation_cannot_share():
    assert "QOS a exists" in problems(allocations={"a": GRANT})
    assert "and so does allocation x" in problems(entry(accounts={"lab": {"qos": ["a"]}}), allocations={"x": GRANT})
    assert "declared absent" in problems(entry(**for_alice()), base={"users": {"alice": {"state": "absent"}}})


def test_of_several_allocations_the_first_to_end_is_the_default_and_an_exception_still_holds():
    allocations = {"x": GRANT, "y": {**GRANT, "until": "2027-01-09", "also_qos": ["b"]}}
    policy = {**LAB, "allocations": allocations, "temporary": [entry(**for_alice(qos_add=["a"]))]}
    planner = TimedPlanner()
    planner.apply(policy)
    assert access_of(planner.state, ALICE) == ({"x", "y", "a", "b"}, "y")
    planner.spent = {Key("qos", "x"): {"cpu": 555}}
    found = planner.findings(policy)
    said = {warning.name: warning.message for warning in found.warnings}
    assert said["allocation_spent"].startswith("The allocation x has 0.75 of 10 cpu hours left")
    assert said["allocation_ends"] == "The allocation y ends after 2027-01-09, with 10 of 10 cpu hours left."
    assert "with QOS a do not count towards allocation x" in said["allocation_gone_around"]
    page = whole_markdown(as_json({"upcoming": found.upcoming, "allocations": found.allocations}, {}, preview=True))
    assert "- allocation y ends after 2027-01-09 (for account lab)" in page
    assert "| x | account lab; in force, until 2027-06-30; cpu hours: 10 granted, 9.25 used, 0.75 left |" in page
    planner.go_to("2027-01-10")
    planner.due()
    assert access_of(planner.state, ALICE) == ({"x", "a"}, "x")


def test_jobs_that_would_keep_a_leaver_for_ever():
    planner = TimedPlanner()
    planner.apply(LAB)
    planner.submit("lab", "alice", "normal", pending=False, minutes=60)
    planner.submit("lab", "alice", "normal", pending=False)
    planner.submit("lab", "alice", "normal", reason="DependencyNeverSatisfied")
    planner.submit("lab", "alice", "normal", reason="Priority", minutes=60, tres={"cpu": 2})
    planner.submit("lab", "alice", "normal", reason="Priority", minutes=60, tres={"cpu": 9})
    policy = {"accounts": {"lab": {"max_tres_per_job": {"cpu": 4}}}, "when_busy": "retire"}
    planner.apply(policy)
    impact = {one.kind: one.jobs for one in planner.findings(policy).impact}
    assert impact == {"retiring": ["1", "2", "3", "4", "5"], "retirement_blocked": ["2", "3", "5"]}


@pytest.mark.parametrize(
    ("name", "old", "new", "edited", "expected"),
    [
        ("qos", "+a", "", "+a,+b", "+b"),
        ("qos", "a,n", "n", "a,b,n", "b,n"),
        ("qos", "+a", "", "a,b", ""),
        ("qos", "a", "", "a,b", ""),
        ("qos", "n", "a,n", "b", "a,b"),
        ("max_jobs", "9", "2", "12", "2"),
    ],
)
def test_a_list_keeps_what_somebody_else_has_put_into_it(name, old, new, edited, expected):
    assert rebased(ALICE, name, old, new, edited) == expected

"""users_from."""

import pytest
from support.dates import entry
from support.timed_planner import TimedPlanner

from plugins.module_utils._model.errors import InvalidPolicy
from plugins.plugin_utils.inputs import Inputs

CLEAN = "Name,NetID,Section\nAlice A,alice,1\nBob B,bob2,2\n"


def read(folder, content, **account):
    (folder / "r.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    account = {**account, "users_from": {"file": "r.csv", "column": "NetID", **account.get("users_from", {})}}
    inputs = Inputs.from_variables({"slurm_policy_accounts": {"cs101": account}}, lambda text: text)
    inputs.add_rosters([str(folder)])
    return inputs


def members(planner):
    return sorted(key.user for key in planner.state if key.name == "cs101" and key.user)


def of(logins):
    return "NetID\n" + "\n".join(logins)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("Bob B", "Böb, B").encode("cp1252"),
        f'sep=,\n"Roster of CS 101, spring"\n\n{CLEAN}\n,,\n',
        CLEAN.replace("NetID", " Net ID ").replace("alice", "ALICE\u00a0"),
        CLEAN + CLEAN,
        CLEAN + "Total,,2\n",
        CLEAN.replace("Bob B", "Total"),
        "NetID\nalice\nbob2\nTotal: 2\n",
        CLEAN.replace("Alice A", '"Alice\n""Al"" A"'),
    ],
)
def test_a_roster_as_it_is_really_saved(tmp_path, content):
    planner = TimedPlanner()
    planner.apply(read(tmp_path, content).policy)
    assert members(planner) == ["alice", "bob2"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "r.csv:1: the roster is empty"),
        ("Title\nName,NetID\n", "r.csv:2: the roster has only its header"),
        (CLEAN.replace("NetID", "NetIDs"), "r.csv:1: there is no column NetID. Did you mean NetIDs?"),
        (CLEAN.replace("NetID", "Login"), "It has Name, Login, Section."),
        (CLEAN.replace("Section", "netid"), "r.csv:1: the column NetID stands twice"),
        (CLEAN.replace("bob2", "#N/A"), "r.csv:3: '#N/A' is not a login"),
        (CLEAN.replace("bob2", ""), "r.csv:3: this row has nothing under NetID"),
        (CLEAN.replace("Bob B", "B, Bob"), "r.csv:3: this row has more cells than the header"),
        (CLEAN + '"Carol C,ca', "r.csv:4 cannot be read as CSV"),
        (b"PK\x03\x04", "r.csv is a workbook"),
    ],
)
def test_a_bad_roster_stops_the_run_at_its_line(tmp_path, content, said):
    inputs = read(tmp_path, content)
    assert (inputs.has_gaps, [said in problem.message for problem in inputs.problems]) == (True, [True])


def test_an_address_or_a_number_must_be_a_login_on_the_controller(tmp_path):
    with pytest.raises(InvalidPolicy) as caught:
        TimedPlanner().course(read(tmp_path, of(["known@site", "bob@example.org", "1004512"])).policy)
    assert [problem.message.split(" is ")[0] for problem in caught.value.problems] == [
        "r.csv:3: 'bob@example.org'",
        "r.csv:4: '1004512'",
    ]


def test_the_inventory_has_the_last_word_on_a_member(tmp_path):
    policy = read(tmp_path, of("abcd"), users={"a": {"max_jobs": 1}, "b": {"state": "absent"}}).policy
    planner = TimedPlanner()
    planner.apply({**policy, "users": {"c": {"state": "absent"}}})
    assert (members(planner), planner.state["association", "cs101", "a", ""]) == (["a", "d"], {"max_jobs": "1"})


@pytest.mark.parametrize("is_temporary", [False, True])
def test_one_that_has_become_much_shorter_is_refused(tmp_path, is_temporary):
    def policy(logins, **more):
        sections = read(tmp_path, of(logins), users_from=more).policy
        return {"temporary": [entry(since="2080-01-01", **sections)]} if is_temporary else sections

    def refusals(logins, plan_id=None, **more):
        return [refusal.message for refusal in planner.findings(policy(logins, **more), plan_id=plan_id).refusals]

    planner = TimedPlanner()
    planner.apply(policy("abcdefghi"))
    assert refusals("abcdef")[0].startswith("r.csv:7: the roster ends here, with 6 logins. It had 9")
    assert refusals("abcdefg") == refusals("a", may_shrink=True) == refusals("a", plan_id="plan-1") == []
    planner.apply(policy("abc", may_shrink=True))
    assert refusals("a") == []

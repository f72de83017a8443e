"""Temporary entries, and the runs with due_only that make their dates come true."""

import pytest
from support.cluster import warning_names
from support.dates import PAST, await_time, due, entry, has_come, impacts, refusal_of, soon

BASE = {
    "qos": {"normal": {"max_tres_per_user": {"cpu": 8, "gres/gpu": 2}, "flags": ["DenyOnLimit"]}, "long": {}},
    "accounts": {"physics": {"users": {"alice": {"max_jobs": 2}, "bob": {}}}},
    "partitions": {"gpu1": {"allow_qos": ["normal"]}, "gpu2": {"deny_qos": ["normal"]}},
}
DEADLINE = {
    "qos": {"deadline": {"like": "normal", "max_tres_per_user": {"gres/gpu": 4}}},
    "accounts": {"physics": {"users": {"alice": {"qos_add": ["deadline"], "max_jobs": 9}}}},
}


def with_entries(*entries):
    return {**BASE, "temporary": list(entries)}


@pytest.mark.usually_on("22.05", "newest")
def test_an_exception_that_ends_with_a_job_running_and_one_pending(cluster):
    cluster.apply(BASE)
    before = cluster.policy()
    cluster.converge(with_entries(entry(**DEADLINE)))
    assert cluster.show("qos deadline format=MaxTRESPU,Flags") == ["cpu=8,gres/gpu=4|DenyOnLimit"]
    assert (cluster.partition("gpu1")["AllowQos"], cluster.partition("gpu2")["DenyQos"]) == ("deadline,normal",) * 2
    running, pending = (cluster.submit("alice", "-q deadline -p gpu1 -G4") for _ in range(2))
    cluster.await_job(running, "RUNNING")

    over = with_entries(entry(until=PAST, **DEADLINE))
    result = cluster.converge(over, max_removals=1)
    assert impacts(result, "retiring") == [
        f"QOS deadline is closed to new jobs, and waits for 2 jobs ({pending} of alice, {running} of alice)."
    ]
    assert ("entry_over" in warning_names(result), cluster.own("MaxJobs", "physics", "alice")) == (True, "2")
    assert "SubmitJob" in refusal_of(cluster, "alice", "-q deadline -p gpu1")
    cluster.cancel(running)
    cluster.await_job(pending, "RUNNING")
    assert due(cluster)["changes"] == []

    cluster.cancel(pending)
    due(cluster, max_removals=0)
    assert cluster.policy() == before


@pytest.mark.one_version
def test_due_only_leaves_what_is_not_due_and_no_hand_edit_keeps_an_exception_alive(cluster):
    cluster.sacctmgr("add account guests", "add user carol,dave account=guests")
    cluster.apply(BASE)
    lent = {"guests": {"users": {"carol": {"qos_add": ["long"]}, "dave": {"max_jobs": 5}}}}
    course = {"cs101": {"users": ["dave"]}}
    end = soon(6)
    policy = with_entries(entry(until=end, **DEADLINE), entry("RT-2", end, accounts={**lent, **course}))
    policy["temporary"].append(entry("RT-3", since=end, accounts={"physics": {"max_jobs": 1}}))
    cluster.apply(policy)
    cluster.sacctmgr(
        "add qos other",
        "modify qos normal set MaxTRESPU=cpu=99",
        "modify user carol set qos+=other",
        "modify user dave where account=guests set MaxJobs=6",
        "modify user bob set qos+=deadline",
        "add user carol account=cs101",
    )
    assert not has_come(end)
    await_time(end)

    result = due(cluster, max_removals=0)
    assert cluster.show("qos normal,deadline format=Name,MaxTRESPU") == ["normal|cpu=99,gres/gpu=2"]
    assert [cluster.own("QOS,MaxJobs", *who) for who in (("guests", "carol"), ("guests", "dave"))] == ["+other|", "|"]
    assert [cluster.own("QOS,MaxJobs", "physics", user) for user in ("", "alice", "bob")] == ["|1", "|2", "|"]
    assert (cluster.own("GrpSubmit", "cs101"), cluster.own("Share", "cs101", "dave")) == ("0", None)
    assert "association carol in cs101" in impacts(result, "retirement_blocked")[0]

    rest = cluster.preview(policy)
    assert [(change["name"], change["hand_edits"]) for change in rest["changes"]] == [("normal", ["max_tres_per_user"])]
    cluster.sacctmgr("delete user carol account=cs101")
    due(cluster)
    assert cluster.own("Share", "cs101") is None


@pytest.mark.one_version
def test_a_reviewed_plan_id_holds_when_an_entry_begins_meanwhile(cluster):
    cluster.apply(BASE)
    start, end = soon(3), soon(7)
    policy = with_entries(entry(since=start, until=end, **DEADLINE))
    reviewed = cluster.preview(policy)
    assert ([change["kind"] for change in reviewed["changes"]], has_come(start)) == (["temporary_entry"], False)
    assert [(event["event"], event["name"]) for event in reviewed["upcoming"]] == [("begins", "RT-1"), ("ends", "RT-1")]
    longer = with_entries(entry(since=start, **DEADLINE))
    assert "not the reviewed" in cluster.attempt(longer, plan_id=reviewed["plan_id"])["msg"]
    await_time(start)
    cluster.apply(policy, plan_id=reviewed["plan_id"])
    assert cluster.show("qos deadline format=Name") == ["deadline"]

    next_change = {**policy, "users": {"bob": {"wckeys": ["k"]}}}
    reviewed = cluster.preview(next_change)
    assert not has_come(end)
    await_time(end)
    assert cluster.preview(next_change)["plan_id"] == reviewed["plan_id"]
    due(cluster)
    cluster.apply(next_change, plan_id=reviewed["plan_id"])


@pytest.mark.one_version
def test_another_date_can_be_previewed_but_not_applied(cluster):
    policy = with_entries(entry(since="2080-01-02", until="2080-01-08", **DEADLINE))
    cluster.converge(policy)

    def created(date):
        return [change["name"] for change in cluster.preview(policy, as_of=date)["changes"] if not change["before"]]

    dates = ("2080-01-01T23:59:59", "2080-01-02", "2080-01-08T23:59:59", "2080-01-09")
    assert [created(date) for date in dates] == [[], ["deadline"], ["deadline"], []]
    before = cluster.policy()
    assert "for previews only" in cluster.attempt(policy, as_of="2080-01-02")["msg"]
    assert "2080-02-01T00:00:00" in cluster.attempt(policy, check=True, as_of="01/02/2080")["msg"]
    assert cluster.policy() == before


@pytest.mark.one_version
def test_due_only_goes_on_from_no_run_that_stopped_halfway(cluster):
    policy = with_entries(entry(**DEADLINE))
    assert cluster.is_killed(6, policy)
    assert "The last run has stopped halfway" in cluster.refused({}, due_only=True)
    cluster.converge(policy)
    assert due(cluster)["commands"] == []

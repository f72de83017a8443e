"""Allocations. A usage_factor of 600 makes a second of one CPU cost ten minutes."""

import pytest
from support.cluster import notices, warning_names
from support.dates import FUTURE, PAST, due, refusal_of
from support.gpus import PREEMPTION, protected
from support.ledger import refund

SAFE = ["AccountingStorageEnforce=associations,limits,qos,safe"]
BASE = {
    "qos": {"fast": {"usage_factor": 600, "max_wall": "01:00:00"}, "scavenger": {}, "high": {"preempt": ["fast"]}},
    "accounts": {
        "lee": {
            "qos": ["fast", "high", "scavenger"],
            "default_qos": "fast",
            "users": {"alice": {}, "bob": {"qos": ["high"], "default_qos": "high"}},
        },
        "lee-sub": {"parent": "lee", "qos_add": ["normal"], "users": ["carol"]},
    },
    "partitions": {"gpu1": {"deny_qos": ["fast"]}},
}


def granted(hours=1, until=FUTURE, **more):
    allocation = {"account": "lee", "hours": {"cpu": hours}, "until": until, "also_qos": ["scavenger"], **more}
    return {**BASE, "allocations": {"a1": allocation}}


def used_minutes(cluster):
    return cluster.usage()["a1 cpu"]


def test_no_job_goes_around_it_and_pending_ones_move_to_it(cluster):
    cluster.apply(BASE)
    before = cluster.policy()
    cluster.submit("alice", "-H --array=1-3")
    cluster.submit("bob", "-H")
    cluster.submit("carol", "-H -q scavenger")
    result = cluster.converge(granted())
    assert "2 pending jobs to move" in result["summary"]
    cluster.await_queue([*["alice a1"] * 3, "bob a1", "carol scavenger"], "%u %q")
    assert cluster.show("qos a1 format=GrpTRESMins,MaxWall,Flags") == ["cpu=60|01:00:00|NoDecay"]
    assert (cluster.show("qos high format=Preempt"), cluster.partition("gpu1")["DenyQos"]) in [
        ([names], "a1,fast") for names in ("a1,fast", "fast,a1")
    ]
    for user, qos in (("alice", "fast"), ("bob", "high"), ("bob", "scavenger"), ("carol", "normal")):
        assert "Invalid qos" in refusal_of(cluster, user, f"-q {qos}")

    cluster.converge(granted(until=PAST))
    assert "SubmitJob" in refusal_of(cluster, "bob", "-q a1")
    jobs = cluster.queue("%i")
    cluster.run(["scontrol", "release", *jobs])
    cluster.await_queue(["RUNNING"] * 5, "%T")
    cluster.cancel(*jobs)
    due(cluster)
    assert [row for row in cluster.policy() if not row.startswith("a1|")] == before
    cluster.converge(BASE)
    assert cluster.policy() == before


@pytest.mark.usually_on("22.05", "newest")
def test_what_is_used_outlasts_a_top_up_and_a_revert_and_refunds_reach_it(cluster):
    cluster.converge(granted())
    job = cluster.finished("alice", "-c4", "sleep 2")
    used = used_minutes(cluster)
    waiting = cluster.submit("carol")
    cluster.await_job(waiting, "QOSGrpCPUMinutesLimit", "%r")
    result = cluster.preview(granted())
    assert result["allocations"][0]["hours"] == {"cpu": {"granted": 1, "used": round(used / 60, 2), "left": 0}}
    assert (result["allocations"][0]["status"], "allocation_spent" in warning_names(result)) == ("spent", True)
    cluster.cancel(waiting)

    cluster.converge(granted(100))
    assert (cluster.show("qos a1 format=GrpTRESMins"), used_minutes(cluster)) == (["cpu=6000"], used)
    cluster.converge(BASE)
    result = cluster.converge(granted(100))
    assert (cluster.show("qos a1 format=GrpTRESMins"), used_minutes(cluster)) == ([f"cpu={6000 - used}"], 0)
    assert result["allocations"][0]["hours"]["cpu"]["used"] == round(used / 60, 2)

    job = cluster.finished("alice", "-c4", "sleep 2")
    cost, minutes = used_minutes(cluster), {"tres_minutes": {"cpu": 30}}
    by_amount = {"id": "a", "account": "lee-sub", "refund": minutes, "reason": "test"}
    cluster.converge({**granted(100), "ledger": [refund(job, method="limit"), {**by_amount, "method": "limit"}]})
    assert cluster.show("qos a1 format=GrpTRESMins") == [f"cpu={6000 - used + cost + 30}"]
    assert due(cluster)["changes"] == []
    cluster.apply({**granted(100), "ledger": []})
    cluster.settled([by_amount], granted(100))
    assert used_minutes(cluster) == cost - 30


@pytest.mark.one_version
def test_the_plan_says_what_would_undo_it(start):
    cluster = start(settings=[*PREEMPTION, "PriorityUsageResetPeriod=YEARLY", "AccountingStorageEnforce=limits"])
    policy = granted()
    policy["qos"] = {**BASE["qos"], "cap": {"grp_tres_mins": {"cpu": 5}}}
    policy["partitions"] = {"gpu2": {"qos": "cap"}}
    policy["accounts"] = {**BASE["accounts"], "root": {"grp_tres_mins": {"cpu": 7}}}
    said = notices(cluster.preview(policy))
    for part in (
        "until AccountingStorageEnforce has `qos`",
        "Slurm ends running jobs",
        "YEARLY, Slurm forgets the used hours on 20",
        "An allocation replaces this for its jobs: grp_tres_mins of account root is cpu=7",
        "In partition gpu2, this replaces an allocation: grp_tres_mins of QOS cap",
    ):
        assert part in said
    gpus = {**protected(), "allocations": {"a1": {"account": "root", "hours": {"cpu": 1}, "until": FUTURE}}}
    gpus["allocations"]["a1"].update({"like": "shared", "from": "2089-01-01"})
    assert "allocations.a1: QOS shared protects GPUs" in cluster.refused(gpus)


@pytest.mark.one_version
@pytest.mark.parametrize("other", [{}, {"new": {"renamed_from": "old", "users": ["bob"]}}], ids=["alone", "renaming"])
def test_a_pending_job_keeps_its_allocation_though_a_run_was_killed_with_the_list_emptied(cluster, other):
    lee, allocation = {"users": ["alice"]}, {"account": "lee", "hours": {"cpu": 9}, "until": FUTURE}
    cluster.apply({"accounts": {"lee": lee, "old": {"users": ["bob"]}}, "allocations": {"a1": allocation}})
    without = {"accounts": {"lee": lee, **other}}
    job = cluster.submit("alice", "-H -t 1")
    hook = 'case "$*" in *QOS=+a1*) kill -9 $PPID $$ ;; esac'
    assert cluster.attempt(without, **cluster.spy(hook)) is None
    lists = "assoc account=lee format=User,QOS"
    assert sorted(cluster.show(lists)) == ["alice|normal", "|normal"]
    cluster.converge(without)
    assert sorted(cluster.show(lists)) == ["alice|a1,normal", "|a1,normal"]
    cluster.run(f"scontrol release {job}")
    cluster.await_job(job, "RUNNING a1", "%T %q")

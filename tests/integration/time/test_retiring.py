"""when_busy: retire."""

import pytest
from support.dates import due, impacts, refusal_of

A = {
    "qos": {"old": {}, "wide": {"grp_submit_jobs": 50, "max_submit_jobs_per_user": 9}},
    "accounts": {
        "physics": {"qos": ["normal", "old", "wide"], "default_qos": "normal", "users": ["alice", "bob"]},
        "lab": {"users": ["bob", "carol", "dave"], "coordinators": ["dave"]},
    },
    "users": {"bob": {"admin_level": "operator"}},
    "partitions": {"gpu1": {"allow_qos": ["normal", "old"]}, "gpu2": {"allow_accounts": ["lab", "physics"]}},
}
B = {
    "qos": {"wide": A["qos"]["wide"], "new": {}},
    "accounts": {"physics": {"qos": ["normal", "wide"], "default_qos": "normal", "users": ["alice"]}},
    "partitions": {"gpu1": {"allow_qos": ["normal"]}, "gpu2": {"allow_accounts": ["physics"]}},
}


@pytest.mark.usually_on("22.05", "newest")
def test_a_user_an_account_and_a_qos_are_closed_and_go_when_their_jobs_have_ended(cluster):
    cluster.apply(B)
    without_them = cluster.everything()
    cluster.apply(A)
    with_them, idle = cluster.everything(), cluster.preview(B)["plan_id"]
    whose = {"bob": "-A physics", "alice": "-q old -p gpu1", "carol": "-p gpu2"}
    jobs = [cluster.submit(user, f"-H {options}") for user, options in whose.items()]
    assert "when_busy: retire" in cluster.refused(B)

    result = cluster.converge(B, when_busy="retire", plan_id=idle)
    assert (len(impacts(result, "retiring")), impacts(result, "stays_open")) == (3, [])
    assert ["JobHeldUser" in message for message in impacts(result, "retirement_blocked")] == [True] * 3
    assert sorted(cluster.show("user format=User,AdminLevel")) == [
        *("alice|None", "bob|None", "carol|None", "root|Administrator")
    ]
    assert cluster.show("qos new format=Name") == ["new"]
    for user, options in (*whose.items(), ("bob", "-q wide")):
        assert refusal_of(cluster, user, options)
    cluster.cancel(cluster.submit("alice"))

    cluster.converge(A)
    assert cluster.everything() == with_them
    cluster.converge(B, when_busy="retire")
    cluster.run(["scontrol", "release", *jobs])
    for job in jobs:
        cluster.await_job(job, "RUNNING")
    assert impacts(cluster.converge(B), "retirement_blocked") == []
    cluster.cancel(*jobs)
    due(cluster, max_removals=0)
    assert cluster.everything() == without_them


@pytest.mark.usually_on("newest")
def test_the_plan_says_what_stays_open(cluster):
    cluster.sacctmgr("add account made", "add user dave account=made", "add coordinator account=made names=dave")
    cluster.apply(A)
    cluster.submit("bob", "-A physics -q wide")
    cluster.submit("dave", "-A made")
    leavers = {**B, "users": {"dave": {"state": "absent"}}}
    assert impacts(cluster.converge(leavers, when_busy="retire"), "stays_open") == [
        "association bob in physics stays open to new jobs (QOS wide in gpu, gpu2, gpu_int), as a QOS there has submit "
        "limits of its own.",
        "user dave stays coordinator of made until they are removed, and so could open themselves again.",
    ]
    assert (bool(refusal_of(cluster, "bob", "-q normal")), bool(refusal_of(cluster, "dave"))) == (True, True)
    cluster.submit("bob", "-q wide")
    cluster.converge(A)
    assert cluster.own("GrpSubmit,MaxSubmit", "made", "dave") == "|"


@pytest.mark.one_version
def test_a_retiring_qos_does_not_stay_in_a_list_that_a_killed_run_had_pinned(cluster):
    """While lee's list is empty, lee-sub needs a copy of it, or it would lose its default QOS."""
    lee, sub = {"users": ["alice"]}, {"parent": "lee", "default_qos": "kept"}
    cluster.apply(
        {"qos": {"old": {}, "kept": {}}, "accounts": {"lee": {**lee, "qos": ["old", "kept"]}, "lee-sub": sub}}
    )
    cluster.submit("alice", "-H -q old")
    accounts = {"lee": {**lee, "qos_add": ["kept"]}, "lee-sub": {**sub, "qos": ["kept"]}}
    without = {"qos": {"kept": {}}, "accounts": accounts, "when_busy": "retire"}
    hook = 'case "$*" in *"name=lee "*QOS=*) kill -9 $PPID $$ ;; esac'
    for _ in range(2):
        assert cluster.attempt(without, **cluster.spy(hook)) is None
        assert sorted(cluster.own("QOS", "lee-sub").split(",")) == ["kept", "old"]
    cluster.converge(without)
    assert (sorted(cluster.own("QOS", "lee").split(",")), cluster.own("QOS", "lee-sub")) == (["+kept", "+old"], "kept")


@pytest.mark.one_version
def test_a_retiring_qos_stays_in_preempt_lists_but_forms_no_cycle(cluster):
    qos = {"top": {"preempt": ["old"]}, "high": {"preempt": ["old"]}, "old": {"preempt": ["low"]}, "low": {}}
    first = {"qos": qos, "accounts": {"lee": {"qos_add": ["old"], "users": ["alice"]}}, "when_busy": "retire"}
    cluster.apply(first)
    before = cluster.policy()
    cluster.submit("alice", "-H -q old")
    turned = {"top": {}, "high": {}, "low": {"preempt": ["high"]}}
    cluster.converge({**first, "qos": turned, "accounts": {"lee": {"users": ["alice"]}}})
    assert sorted(cluster.show("qos format=Name,Preempt")) == ["high|", "low|high", "normal|", "old|low", "top|old"]
    cluster.converge(first)
    assert cluster.policy() == before

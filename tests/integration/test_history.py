"""Who changed what: runs, reverts, hand edits and killed runs, as the history tells them."""

import itertools
import json

import pytest
from support.cluster import RESTART, STATE
from support.playbooks import failure

LOG = f"{STATE}/history.jsonl"
BEFORE = {"qos": {"long": {"priority": 1}}, "accounts": {"lab": {"users": {"alice": {}, "bob": {}}}}}
AFTER = {"qos": {"long": {"priority": 2}}, "accounts": {"lab": {"users": {"alice": {"qos_add": ["long"]}, "bob": {}}}}}


def told(event):
    def name(row):
        return row.get("user") or row["name"]

    if event["source"] == "by_hand":
        return event["who"], event["action"], [name(key) for key in event["objects"]], event["details"]
    return event["commit"], [(row["action"], name(row), row["before"], row["after"]) for row in event["changes"]]


def test_applying_reverting_and_editing_by_hand(cluster):
    def apply(policy, commit):
        cluster.apply(policy, request={"author": {"who": "carol", "commit": commit}})

    apply(BEFORE, "c1")
    apply(AFTER, "c2")
    apply(AFTER, "nothing to do")
    cluster.sacctmgr("modify qos long set MaxTRESPerUser=gres/gpu=2", "modify user bob set qos+=long")
    cluster.preview(BEFORE)
    apply(BEFORE, "c3")
    cluster.sacctmgr("modify user bob set AdminLevel=operator", "add coordinator account=lab names=bob")
    cluster.sacctmgr("add user dave account=lab MaxJobs=3", "delete user dave account=lab")
    cluster.sacctmgr("add qos brief", "delete qos brief")

    first, *story = map(told, cluster.history("long"))
    assert first == ("c1", [("create", "long", {}, {"priority": 1, "description": "long"})])
    assert story == [
        (
            "c2",
            [
                ("modify", "long", {"priority": 1}, {"priority": 2}),
                ("modify", "alice", {"qos": "unset"}, {"qos_add": ["long"]}),
            ],
        ),
        ("root", "modify", ["long"], "max_tres_pu=gres/gpu=2"),
        ("root", "modify", ["bob"], "qos+=long"),
        (
            "c3",
            [
                ("modify", "long", {"priority": 2}, {"priority": 1}),
                ("modify", "alice", {"qos_add": ["long"]}, {"qos": "unset"}),
            ],
        ),
    ]
    assert [event.get("commit") for event in cluster.history("alice")] == ["c1", "c2", "c3"]
    assert [event.get("details") for event in cluster.history("user:bob")] == [
        *(None, "qos+=long", "admin_level=operator", "coordinators+=bob")
    ]
    of_dave = [(event["action"], event["objects"][0]["kind"]) for event in cluster.history("dave")]
    assert of_dave[:3] == [("create", "user"), ("create", "association"), ("remove", "association")]
    assert [event["action"] for event in cluster.history("brief")] == ["create", "remove"]


@pytest.mark.one_version
def test_a_renamed_user_is_found_by_both_names_and_hides_nothing_else(cluster):
    cluster.apply(BEFORE)
    renamed = {"accounts": {"lab": {"users": ["alice", "dave"]}}, "users": {"dave": {"renamed_from": "bob"}}}
    cluster.apply({**BEFORE, **renamed})
    for name in ("bob", "dave"):
        assert ("modify", "dave", {"name": "bob"}, {"name": "dave"}) in told(cluster.history(name)[-1])[1]
    assert len(cluster.history("long")) == 1


@pytest.mark.one_version
def test_a_run_that_is_killed_at_any_step_shows_what_it_had_done(cluster):
    def state():
        return cluster.show("qos long format=Priority") == ["2"], "long" in cluster.own("QOS", "lab", "alice")

    cluster.apply(BEFORE)
    seen = set()
    for step in itertools.count(1):
        count = len(cluster.history())
        was_killed, done = cluster.is_killed(step, AFTER), state()
        new = cluster.history()[count:]
        assert [event["source"] for event in new] in ([], ["run"])
        kinds = [change["kind"] for event in new for change in event["changes"]]
        assert ("qos" in kinds, "association" in kinds) == done
        if not was_killed:
            break
        seen.add((*done, *(event["outcome"] for event in new)))
        cluster.apply(BEFORE)
        assert cluster.history()[count : count + len(new)] == new
    assert {(False, False, "interrupted"), (True, False, "interrupted"), (True, True, "interrupted")} <= seen


@pytest.mark.one_version
def test_the_log_is_not_read_by_a_run_and_survives_a_torn_line(cluster):
    cluster.apply(BEFORE)
    cluster.run(f"""printf '{{"format": 1, "id' >>{LOG}""")
    cluster.apply(AFTER)
    result = cluster.engine({"history_of": "long", "settings": {}})
    assert [event["source"] for event in result["events"]] == ["run", "run"]
    assert result["warnings"] == [f"{LOG} is damaged in line 2. What stood there is left out."]
    # No run could read a terabyte in its time.
    cluster.run(f"truncate -s 1T {LOG}")
    cluster.converge(BEFORE)
    assert json.loads(cluster.run(f"tail -c 20000 {LOG}").stdout.rpartition("\0")[2])["outcome"] == "applied"


@pytest.mark.one_version
def test_the_playbook_names_the_person_the_ci_job_the_commit_and_the_ledger(cluster, site):
    def commit():
        site.run(["sh", "-c", "git init -q; git add inventory; git -c user.name=t -c user.email=t commit -qm Policy"])
        return site.run(["git", "rev-parse", "HEAD"]).strip()

    site.env = {name: value for name, value in site.env.items() if not name.startswith(("GIT", "CI_", "BUILD_"))}
    site.declare_policy(BEFORE)
    first = commit()
    site.env["SUDO_USER"] = "carol"
    site.play("apply")
    entry = {"id": "RT-1", "user": "alice", "account": "lab", "charge": {"raw_usage": 50}, "reason": "A test"}
    site.declare_policy({**AFTER, **RESTART, "ledger": [entry]})
    site.env.update(GITLAB_USER_LOGIN="dave", CI_JOB_URL="https://git.example.org/jobs/7")
    plan_id = site.apply()[1]["plan_id"]

    output = site.play("history", "-e", "slurm_policy_history_of=alice slurm_policy_report_dir=report")
    events = json.loads((site.folder / "report/history.json").read_text())["events"]
    assert events[0]["who"].startswith("carol on ")
    assert events[0]["commit"] == first
    by_ci = ("dave in https://git.example.org/jobs/7", f"{first}-dirty", plan_id)
    assert [(event["who"], event["commit"], event["plan_id"]) for event in events[1:]] == [by_ci] * 2
    assert [(row["before"], row["after"]) for row in events[2]["ledger"]["usage"]] == [(0, 50)]
    assert "apply ledger entry RT-1: charge for association alice in lab" in output
    assert "Did you mean alice?" in failure(site.play("history", "-e", "slurm_policy_history_of=alcie", fails=True))

"""Whole plans, from views that `make views` has saved of real clusters. tests/support/views.py has the inventories."""

import copy
import dataclasses
import json

import pytest
from support.views import EVERYTHING, INVENTORIES, SAVED, plan_from

from plugins.module_utils._model import serial
from plugins.module_utils._model.errors import InvalidPolicy, PolicyError
from plugins.module_utils._model.view import PLACED_JOBS, View
from plugins.module_utils._preview.work import Work

pytestmark = pytest.mark.parametrize("release", ["22.05", "24.11", "26.05"])
BALANCER = "/usr/local/sbin/slurm-policy-balancer"


def text_of(release, moment):
    return (SAVED / f"{release}-{moment}.json").read_text()


def plan(release, moment, policy):
    return plan_from(View.loaded(text_of(release, moment)), policy)


def commands(planned):
    return [str(command).removeprefix("sacctmgr -i ") for command in planned.work.commands()]


def changes(planned, *kinds):
    """The installed files are left out unless asked for: they are those of the release that saved the view."""
    found = [change for change in planned.preview.changes if change.key.kind in kinds or not kinds]
    return [f"{change.action} {change.key}" for change in found if kinds or change.key.kind != "file"]


def test_switching_everything_on(release):
    planned = plan(release, "before", EVERYTHING)
    assert commands(planned) == [
        "add qos name=node@gpu1,node@gpu2 Flags=DenyOnLimit MaxTRESPerUser=gres/gpu=3",
        "add qos name=shared MaxWall=1-00:00:00 PreemptExemptTime=00:00:05",
        "add account name=lab cluster=phoebe Parent=root QOS=+shared GrpTRESMins=cpu=1060",  # with the ledger's 60
        "add user name=bob cluster=phoebe account=lab",  # both are in the Unix group
        "add user name=alice cluster=phoebe account=lab",
        "scontrol reconfigure",
        f"{BALANCER} protect",
        "modify qos where name=shared set PreemptMode=within,requeue",
    ]
    hooks = ["Prolog", "TaskProlog", "Epilog", "MailProg", "PrologSlurmctld", "JobSubmitPlugins"]
    if release == "22.05":
        hooks.append("PrEpPlugins")
    assert sorted(changes(planned, "conf_line")) == sorted(f"create conf line {key}" for key in hooks)
    assert len(changes(planned, "generated_partition")) == 4
    assert f"create file {BALANCER}" in changes(planned, "file")
    assert (planned.other_hosts.needed, planned.work.waits_for_hosts) == (["gpu1", "gpu2"], True)
    assert planned.preview.refusals == []


def test_a_second_run_changes_nothing(release):
    planned = plan(release, "after", EVERYTHING)
    assert (changes(planned), commands(planned), planned.edit.changed) == ([], [], {})


def test_a_lower_node_limit_strands_the_held_job_and_a_refund_takes_a_restart(release):
    planned = plan(release, "after", INVENTORIES["tighter"])
    assert commands(planned) == ["modify qos where name=node@gpu1,node@gpu2 set MaxTRESPerUser=gres/gpu=2"]
    assert [(item.kind, item.jobs) for item in planned.preview.impact] == [("stranded_jobs", ["3"])]
    assert (planned.preview.ledger.restarts, planned.preview.ledger.summary) == (True, ["1 ledger entry to apply"])
    settings = json.loads(planned.work.controller_files.settings["/etc/slurm-policy/protected-gpus.json"])
    assert (settings["default"], settings["node_limits"]) == (4, {"gpu1": 2, "gpu2": 2})


def test_a_revert_keeps_what_the_running_job_needs_and_is_refused_for_it(release):
    planned = plan(release, "after", {})
    assert [refusal.guard for refusal in planned.preview.refusals] == ["jobs", "qos_in_use"]
    assert {change.split()[0] for change in changes(planned, "generated_partition")} == {"modify"}
    assert changes(planned, "qos") == ["remove QOS shared"]
    assert commands(planned)[:3] == [
        "modify qos where name=shared set PreemptMode=cluster",
        "scontrol reconfigure",
        "scontrol update JobId=3 Partition=gpu",
    ]
    assert commands(planned)[-1] == f"{BALANCER} release --qos shared"


def test_the_plan_id_follows_the_goal_and_not_the_queue_or_the_clock(release):
    data = serial.loads(text_of(release, "after"), dict)
    data["now"] += 86400
    data["answers"][PLACED_JOBS.name,] = [job for job in data["answers"][PLACED_JOBS.name,] if not job.pending]
    later = plan_from(View.loaded(serial.dumps(data)), {})
    planned = plan(release, "after", {})
    assert (planned.preview.moved_jobs, later.preview.moved_jobs) == (1, 0)
    assert later.preview.plan_id == planned.preview.plan_id


@pytest.mark.parametrize("name", INVENTORIES)
def test_planning_changes_neither_the_view_nor_the_inventory(release, name):
    view, policy = View.loaded(text_of(release, "after")), copy.deepcopy(INVENTORIES[name])
    first, second = plan_from(view, policy), plan_from(view, policy)
    assert (view.saved() + "\n", policy) == (text_of(release, "after"), INVENTORIES[name])
    assert serial.dumps(first.work) == serial.dumps(second.work)
    assert serial.dumps(serial.loads(serial.dumps(first.work), Work)) == serial.dumps(first.work)


def test_two_features_cannot_set_the_same_object(release):
    with pytest.raises(InvalidPolicy, match="node_limits: this sets QOS node@gpu1, and so does protected_gpus"):
        plan(release, "before", {**EVERYTHING, "protected_gpus": {"qos": "node@gpu1", "default": 1}})


def test_a_view_that_lacks_a_part_says_which(release):
    with pytest.raises(PolicyError, match="saved view lacks: group physics"):
        plan(release, "before", {"accounts": {"lab": {"unix_groups": ["physics"]}}})
    without_survey = dataclasses.replace(View.loaded(text_of(release, "before")), survey=None)
    with pytest.raises(PolicyError, match="scratch needs the nodes' answers"):
        plan_from(without_survey, EVERYTHING)


def test_a_damaged_or_newer_view_is_refused(release):
    text = text_of(release, "before")
    with pytest.raises(PolicyError, match="not a saved view"):
        View.loaded(text[:5000])
    with pytest.raises(PolicyError, match="format 2, from a newer"):
        View.loaded(text.replace('{"format": 1', '{"format": 2', 1))

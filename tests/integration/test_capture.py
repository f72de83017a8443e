"""The playbooks capture and plan."""

import json
import time

import pytest
from support.cluster import CONF, RESTART
from support.dates import TOKYO
from support.gpus import PREEMPTION
from support.playbooks import Site, failure
from support.scratch_hooks import leave_out_xfs, start_with_hooks
from support.views import EVERYTHING, plan_from

from plugins.module_utils._model.errors import PolicyError
from plugins.module_utils._preview.captured import Captured

UNREACHABLE = "[slurm_controller]\nctl\n[slurm_nodes]\ngpu1\ngpu2\n[all:vars]\nansible_ssh_executable=/bin/false\n"
VIEW = ("-e", "slurm_policy_view=view.json")


def reports(site, *play):
    site.play(*play, "--diff", "-e", "slurm_policy_report_dir=report")
    return site.report(), (site.folder / "report/plan.md").read_text()


@pytest.mark.one_version
def test_without_the_cluster_every_feature_is_planned_as_on_it(start, tmp_path):
    cluster = start_with_hooks(start, *PREEMPTION)
    cluster.run("groupadd lab && usermod -aG lab alice && usermod -aG lab bob")
    job = cluster.finished("alice", "-c2", "sleep 1")
    site = Site(tmp_path, cluster.inventory.read_text())
    leave_out_xfs(site)
    site.declare_policy({})
    before = cluster.policy()
    site.play("capture", *VIEW)
    assert cluster.policy() == before

    policy = {name: value for name, value in EVERYTHING.items() if name != "scratch_groups"}
    policy["ledger"] = [*policy["ledger"], {"id": "back", "job": job, "refund": "all", "reason": "test"}]
    site.declare_policy({**policy, **RESTART, "scratch": {"path": "/scratch"}, "acknowledge": ["gpus_by_hand"]})
    live, live_page = reports(site, "apply", "--check")
    (tmp_path / "inventory/hosts").write_text(UNREACHABLE)
    planned, page = reports(site, "plan", *VIEW)

    assert planned["view"]["age_seconds"] >= 0
    assert [check for check in planned["not_checked"] if check.startswith("Scratch quotas")]
    assert "gpus_by_hand" not in page
    assert {**planned, "view": None, "not_checked": []} == live
    only_offline = [line for line in page.splitlines() if line not in live_page.splitlines()]
    assert only_offline[0].startswith("It is planned from a view of ")
    assert (only_offline[1], len(only_offline)) == ("### Not checked", 2 + len(planned["not_checked"]))
    assert set(live_page.splitlines()) <= set(page.splitlines())

    (tmp_path / "inventory/hosts").write_text(cluster.inventory.read_text())
    applied = site.apply("-e", f"slurm_policy_plan_id={planned['plan_id']}")[1]
    assert (applied["status"], applied["plan_id"]) == ("applied", planned["plan_id"])
    assert cluster.partition("gpu@gpu1")["Nodes"] == "gpu1"


@pytest.mark.usually_on("24.11", "newest")
def test_a_view_holds_no_secret_and_nothing_that_a_job_says(cluster):
    cluster.apply({"accounts": {"lab": {"users": ["alice"]}}})
    secrets = "JobCompPass=SECRET1\nJobCompLoc=http://user:SECRET2@localhost/x?key=SECRET3\n# the BMC's: SECRET4\n"
    cluster.reconfigure(cluster.read(CONF).replace("Default=YES", "Default=YES # SECRET5") + secrets)
    cluster.write("/etc/slurm/job_submit.lua", "token = 'SECRET6'\n")
    options = "--comment=SECRET7 --job-name=SECRET8 --export=ALL,A=SECRET9"
    cluster.finished("alice", options, "true SECRET10")
    held = cluster.submit("alice", f"-H {options}", "true SECRET11")
    cluster.run(["scontrol", "update", f"JobId={held}", "AdminComment=SECRET12"])
    text = cluster.capture()
    assert json.loads(text)["packed"] == {}  # so all of it can be searched
    assert "SECRET" not in text
    assert "PartitionName=gpu1" in text


@pytest.mark.one_version
def test_what_a_view_lacks_is_an_error_unless_the_capturing_inventory_names_it(cluster):
    cluster.apply({"accounts": {"lab": {"users": ["alice"]}}})
    job = cluster.finished("alice", "-c2", "sleep 1")
    view = Captured.from_file(cluster.capture(days=0).encode()).view
    refund = {
        "accounts": {"lab": {"users": ["alice"]}},
        "ledger": [{"id": "r", "job": job, "refund": "all", "reason": "test"}],
    }
    with pytest.raises(PolicyError, match=f"names job {job}, which the view lacks"):
        plan_from(view, refund)
    with pytest.raises(PolicyError, match=r"has no Unix group alicee.* Did you mean alice\?"):
        plan_from(view, {"accounts": {"lab": {"unix_groups": ["alicee"]}}})
    view = Captured.from_file(cluster.capture(days=0, jobs=[job]).encode()).view
    assert plan_from(view, refund).preview.plan_id.ledger


@pytest.mark.one_version
def test_a_view_that_is_of_no_use_and_the_controllers_time_zone(cluster, tmp_path):
    cluster.run("rm -f /etc/localtime; cat >/etc/localtime", stdin=TOKYO)
    cluster.apply({"accounts": {"lab": {"users": ["alice"]}}})
    job = cluster.finished("alice", "-c2", "sleep 1")
    started = cluster.run(f"sacct -nXP -j {job} -o start").stdout.strip()
    assert started[:13] != time.strftime("%Y-%m-%dT%H")
    text, site = cluster.capture(), Site(tmp_path, UNREACHABLE)
    policy = {
        "accounts": {"lab": {"users": ["alice"]}},
        "ledger": [{"id": "r", "job": job, "start": started, "refund": "all", "reason": "test"}],
    }
    site.declare_policy({**policy, **RESTART})
    (tmp_path / "view.json").write_text(json.dumps(json.loads(text), indent=1).replace("\n", "\r\n"))
    assert reports(site, "plan", *VIEW)[0]["plan_id"] == cluster.preview(policy, **RESTART)["plan_id"]

    assert "is a view of cluster phoebe, not of rhea" in failure(
        site.play("plan", *VIEW, "-e", "slurm_policy_cluster=rhea", fails=True)
    )
    for content, trouble in {
        text[: len(text) // 2]: "is damaged, or is no view",
        "[]": "is damaged, or is no view",
        text.replace('"lab"', '"lob"'): "is damaged, or was edited",
        json.dumps({**json.loads(text), "format": 2}): "has format 2, from a newer",
    }.items():
        with pytest.raises(PolicyError, match=trouble):
            Captured.from_file(content.encode())

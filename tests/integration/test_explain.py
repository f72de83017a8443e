"""The playbook explain, against what Slurm's own commands show."""

import json

import pytest
from support.cluster import RESTART
from support.explaining import situation
from support.playbooks import failure

from plugins.module_utils._model.errors import PolicyError
from plugins.plugin_utils.explain_job import explain_job
from plugins.plugin_utils.explain_people import explain_user

POLICY = """
    slurm_policy_cluster: phoebe
    slurm_policy_qos:
      long:
        max_jobs_per_user: 5
        max_tres_per_user: {gres/gpu: 3}
    slurm_policy_accounts:
      physics:
        qos: [long]
        max_jobs: 2
        users:
          alice: {grp_tres: {gres/gpu: 6}}
          bob:
"""
FILE = "inventory/group_vars/all/policy.yml"


@pytest.mark.one_version
def test_a_user_an_account_and_a_job_live_and_from_a_view(cluster, site):
    site.declare(POLICY)
    site.play("apply")
    cluster.sacctmgr("modify account physics set GrpTRES=cpu=20")
    assert not cluster.settle(
        [{"id": "RT-7", "user": "alice", "account": "physics", "charge": {"raw_usage": 50}, "reason": "A test"}],
        **RESTART,
    )["failed"]
    running = cluster.submit("alice", "--gres=gpu:2 -c3")
    cluster.await_job(running, "RUNNING")
    waiting = cluster.submit("alice", "--gres=gpu:2")
    cluster.await_job(waiting, "QOSMaxGRESPerUser", "%r")

    asked = f"slurm_policy_explain_user=Alice slurm_policy_explain_account=physics slurm_policy_explain_job={waiting}"
    options = ("-e", f"{asked} slurm_policy_report_dir=report")
    site.env["ANSIBLE_STDOUT_CALLBACK"] = "hpc_policy.slurm.brief"
    output = site.play("explain", *options)
    report = json.loads((site.folder / "report/explain.json").read_text())
    assert report["job"]["sentence"] == (
        f"Job {waiting} of alice waits because max_tres_per_user of QOS long is gres/gpu=3 ({FILE}:5), "
        f"2 of that is in use (by job {running} of alice), and this job asks for 2."
    )
    (association,) = report["user"]["associations"]
    (place,) = association["places"]
    assert (association["origin"], place["where"]) == (f"{FILE}:11", "QOS long in every partition")
    assert [(row["field"], row["value"], row["used"], row["holder"], row["origin"]) for row in place["limits"]] == [
        ("grp_tres", "cpu=20", cluster.job(running, "%C"), "account physics", "made by hand"),
        ("grp_tres", "gres/gpu=6", "2", "association alice in physics", f"{FILE}:11"),
        ("max_jobs_per_user", "5", "1", "QOS long", f"{FILE}:4"),
        ("max_tres_per_user", "gres/gpu=3", "2", "QOS long", f"{FILE}:5"),
    ]
    assert place["limits"][1]["reached_first"]["field"] == "max_tres_per_user"
    assert [(row["field"], row["origin"]) for row in place["limits"][2]["hides"]] == [("max_jobs", f"{FILE}:9")]
    assert association["fairshare"]["factor"] == cluster.run("sshare -nPU -u alice -o fairshare").stdout.strip()
    assert [entry["id"] for subject in ("user", "account") for entry in report[subject]["ledger"]] == ["RT-7"] * 2
    assert report["account"]["users"] == ["alice", "bob"]
    assert ["hides", "max_jobs", "2", "account", "physics", f"{FILE}:9"] in [
        line.split() for line in output.splitlines()
    ]

    site.play("capture", "-e", "slurm_policy_view=view.json")
    (site.folder / "inventory/hosts").write_text("[slurm_controller]\nctl ansible_ssh_executable=/bin/false\n")
    assert "From a view of " in site.play("explain", *options, "-e", "slurm_policy_view=view.json")
    from_view = json.loads((site.folder / "report/explain.json").read_text())
    assert (from_view["job"], from_view["user"]["associations"][0]["places"]) == (report["job"], [place])
    del site.env["ANSIBLE_STDOUT_CALLBACK"]
    unknown = site.play("explain", "-e", "slurm_policy_explain_user=alcie slurm_policy_view=view.json", fails=True)
    assert "has no user alcie. Did you mean alice?" in failure(unknown)


def test_why_jobs_wait(cluster):
    def lab(qos):
        return {
            "qos": {"gone": {}, "small": {"max_tres_per_job": {"cpu": 2}}},
            "accounts": {"lab": {"qos": qos, "users": ["alice"]}},
        }

    cluster.converge(lab(["normal", "gone", "small"]))
    running = cluster.submit("alice", "--exclusive --nodes=2")
    cluster.await_job(running, "RUNNING")
    options = {
        "nodes": "",
        "held": "-H",
        "array": "-q small -c4 --array=1-900:2",
        "withdrawn": "-q gone",
        "denied": "-p gpu1",
    }
    jobs = {name: cluster.submit("alice", words) for name, words in options.items()}
    cluster.converge({**lab(["normal", "small"]), "partitions": {"gpu1": {"deny_qos": ["normal"]}}})
    cluster.await_job(jobs["nodes"], "Resources", "%r")
    now = situation(cluster)
    said = {
        name: explain_job(now, job)
        for name, job in {**jobs, "task": f"{jobs['array']}_899", "running": running}.items()
    }
    assert {name for name, one in said.items() if one["because_of_policy"]} == {"array", "task", "withdrawn", "denied"}
    for name, text in {
        "nodes": "policy is not the cause. Slurm's reason is Resources",
        "held": "policy is not the cause. Slurm's reason is JobHeldUser",
        "task": "this job asks for 4, so it cannot start unless",
        "withdrawn": "QOS gone is withdrawn from association alice in lab (qos of account lab, ",
        "denied": "partition gpu1 does not admit QOS normal (deny_qos of partition gpu1, ",
        "running": "does not wait",
    }.items():
        assert text in said[name]["sentence"]
    with pytest.raises(PolicyError, match=f"has no job {jobs['array']}_2"):
        explain_job(now, f"{jobs['array']}_2")
    (association,) = explain_user(now, "alice")["associations"]
    closed = [
        one
        for place in association["places"]
        for one in place["open"]
        if (one["partition"], one["qos"]) == ("gpu1", "normal")
    ]
    assert (closed, association["fairshare"]["shares"]) == ([], "1")

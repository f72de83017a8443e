"""The ledger through real ansible-playbook: with the policy, and proposing entries."""

import json

import jsonschema
import pytest
import yaml
from support import ledger
from support.cluster import RESTART, ROOT, notices
from support.examples import blocks
from support.playbooks import Site, failure

SETTINGS = yaml.safe_dump({f"slurm_policy_{name}": value for name, value in {**RESTART, "cluster": "phoebe"}.items()})
PHYSICS = "slurm_policy_accounts: {physics: {grp_tres_mins: {cpu: 1000, gres/gpu: 50}, users: [alice, bob]}}\n"


@pytest.mark.one_version
def test_one_reviewed_plan_for_the_policy_and_the_ledger(cluster, site):
    site.declare(SETTINGS, "settings.yml")
    site.declare(PHYSICS)
    site.apply()
    job = cluster.finished("alice", "-c 16")
    cost = cluster.usage()["alice"]
    (site.folder / "ledger.csv").write_bytes(
        f"\ufeffMay;;;;\r\n\r\nID;Job;Refund;Reason;Notes\r\nINC-1;{job};12,5 %;GPU failed;seen\r\n".encode()
    )
    site.declare(
        PHYSICS.replace("bob]", "bob, carol]")
        + """
slurm_policy_qos: {normal: {usage_factor: 5}}
slurm_policy_ledger_files: [ledger.csv]
slurm_policy_ledger:
  - {id: new, user: carol, account: physics, charge: {raw_usage: 100}, reason: moved in}
  - {id: grant, account: physics, refund: {tres_minutes: {gres/gpu: 6000}}, method: limit, reason: grant}
"""
    )
    pid = cluster.pid()
    output, preview = site.apply("--check", "--diff")
    assert (preview["summary"], cluster.pid()) == ("2 to create, 2 to modify, 3 ledger entries to apply", pid)
    assert "+raw usage: 100" in output
    assert [output.count(f"apply ledger entry {name}:") for name in ("INC-1", "new", "grant")] == [1] * 3
    assert "+billing 16 (its CPUs)" in output
    assert f"INC-1 (to apply): refund for job {job} of alice in physics" in (site.folder / "report/plan.md").read_text()

    _, report = site.apply("-e", f"slurm_policy_plan_id={preview['plan_id']}")
    jsonschema.validate(report, json.loads((ROOT / "docs/schemas/plan.schema.json").read_text()))
    assert [entry["status"] for entry in report["ledger"]["entries"]] == ["newly_applied"] * 3
    usage = cluster.usage()
    assert (usage["alice"], usage["carol"]) == pytest.approx((cost * 0.875, 100), abs=0.05)
    assert cluster.own("GrpTRESMins", "physics") == "cpu=1000,gres/gpu=6050"

    pid = cluster.pid()
    output, again = site.apply()
    assert ("changed=1" in output, "phoebe: no changes" in output) == (False, True)
    assert [entry["status"] for entry in again["ledger"]["entries"]] == ["applied"] * 3
    site.declare(PHYSICS)
    assert "ledger entry INC-1 is to reverse" in failure(site.play("drift", fails=True))
    site.apply("--tags", "policy", "-e", "slurm_policy_allow_restart=false")
    assert (cluster.own("GrpTRESMins", "physics"), cluster.pid()) == ("cpu=1000,gres/gpu=50", pid)
    site.apply("--tags", "ledger")
    assert cluster.usage()["alice"] == pytest.approx(cost, abs=0.05)


@pytest.mark.one_version
def test_a_limit_lets_a_job_start_without_a_restart(start):
    cluster = start(settings=["AccountingStorageEnforce=limits,qos,safe"])
    bank = {"accounts": {"physics": {"grp_tres_mins": {"cpu": 100}, "users": ["alice"]}}, "ledger": []}
    cluster.converge(bank)
    done = cluster.finished("alice", "-c 10 -t 5")
    job, pid = cluster.submit("alice", "-c 10 -t 60"), cluster.pid()
    cluster.await_job(job, "AssocGrpCPUMinutesLimit", "%r")
    grant = ledger.grant(900)
    fine = {"id": "f", "job": done, "charge": "0:30:00", "method": "limit", "reason": "test"}
    assert "does not move fairshare" in notices(cluster.converge({**bank, "ledger": [grant, fine]}))
    cluster.await_job(job, "RUNNING")
    assert (cluster.own("GrpTRESMins", "physics"), cluster.pid()) == ("cpu=700", pid)

    assert "Declare grp_tres_mins for cpu on account physics" in cluster.refused(
        {"accounts": {"physics": {"users": ["alice"]}}, "ledger": [grant]}
    )
    bank["accounts"]["physics"]["grp_tres_mins"] = {"cpu": 200}
    cluster.converge({**bank, "ledger_closed_before": ledger.in_an_hour(cluster)})
    assert cluster.own("GrpTRESMins", "physics") == "cpu=800"
    assert not cluster.converge({**bank, "ledger": [grant]})["changed"]  # the dropped one is final


@pytest.mark.one_version
def test_proposing_twice_cannot_refund_twice(cluster, site):
    ledger.add_physics(cluster, "alice,bob,carol")
    failed = cluster.submit("alice", "-w gpu1 -c 4 --no-requeue")
    cluster.await_job(failed, "RUNNING")
    slow = cluster.finished("bob", "-w gpu2 -c 4")
    cluster.finished("carol", "-w gpu1 -c 4")
    cluster.run("scontrol update node=gpu1 state=down reason=test")
    cluster.await_accounting(failed)
    site.declare(SETTINGS)

    failures, on_nodes = blocks("docs/ledger.md", "sh")[0].split("\n", 1)

    def proposed(command=failures):
        site.run(["sh", "-ec", command])
        return [
            (entry["job"], entry["user"], entry["reason"])
            for entry in yaml.safe_load((site.folder / "proposed-refunds.yml").read_text())
        ]

    assert proposed() == [(failed, "alice", "ended in NODE_FAIL")]
    site.declare(SETTINGS + "slurm_policy_ledger_files: [proposed-refunds.yml]")
    site.apply()
    assert proposed(on_nodes) == proposed() == [(failed, "alice", "ended in NODE_FAIL"), (slow, "bob", "ran on gpu2")]
    site.apply()
    usage = cluster.usage()
    assert (usage["alice"] < 0.05, usage["bob"] < 0.05, usage["carol"] > 7) == (True, True, True)


@pytest.mark.one_version
def test_an_epilogs_verdict_becomes_an_entry(start, tmp_path):
    cluster = start(settings=["Epilog=/etc/slurm/epilog"])
    recipe = ROOT / "docs/examples/epilog"
    cluster.write("/etc/slurm/epilog", (recipe / "epilog.sh").read_text())
    cluster.write("/usr/local/sbin/gpu-check", '#!/bin/sh\n[ "$SLURM_JOB_USER" != alice ]\n')
    cluster.run("chmod +x /etc/slurm/epilog /usr/local/sbin/gpu-check")
    ledger.add_physics(cluster, "alice,bob")
    jobs = [
        cluster.submit(user, options, "sleep 2")
        for user, options in (("alice", "-N2"), ("alice", "--array 1-2"), ("bob", ""))
    ]
    for job in jobs:
        cluster.await_accounting(job)
    site = Site(tmp_path, cluster.inventory.read_text())
    site.declare(SETTINGS + "slurm_policy_ledger_files: [verdicts]")
    (site.folder / "collect.yml").write_text((recipe / "collect.yml").read_text())
    site.play("collect.yml")
    assert len(site.apply()[1]["ledger"]["entries"]) == 3
    usage = cluster.usage()
    assert (usage["alice"] < 0.05, usage["bob"] > 1) == (True, True)

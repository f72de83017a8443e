"""A term, through the playbooks. After the first apply, the policy changes only by runs with due_only."""

import json

import jsonschema
import pytest
from support.cluster import CONF, RESTART, ROOT, as_variables
from support.dates import await_time, has_come, refusal_of, soon
from support.playbooks import Site, failure

ORDINARY = """
    slurm_policy_cluster: phoebe
    slurm_policy_when_busy: retire
    slurm_policy_qos:
      normal: {max_tres_per_user: {gres/gpu: 2}, flags: [DenyOnLimit]}
      fast: {usage_factor: 600}  # a second of one CPU costs ten minutes
    slurm_policy_accounts:
      physics: {users: [alice]}
      lee: {users: [carol]}
    slurm_policy_users:
      bob: {state: absent}
    slurm_policy_partitions:
      gpu: {allow_qos: [normal, fast]}
"""
DATED = """
    slurm_policy_temporary:
      - id: RT-100
        from: START
        until: END
        reason: paper deadline
        qos: {deadline: {like: normal, max_tres_per_user: {gres/gpu: 4}}}
        accounts: {physics: {users: {alice: {qos_add: [deadline]}}}}
      - id: cs101
        from: START
        until: END
        reason: the course
        accounts: {cs101: {users_from: {file: cs101.csv, column: NetID}}}
    slurm_policy_allocations:
      lee-a: {account: lee, hours: {cpu: 1}, from: START, until: END, like: fast}
"""
DUE_ONLY = ("-e", "slurm_policy_due_only=true slurm_policy_max_removals=0")


@pytest.mark.usually_on("newest")
def test_an_exception_a_course_an_allocation_and_a_leaver(start, tmp_path):
    cluster = start(separate_conf=True)
    site = Site(tmp_path, cluster.inventory.read_text())
    cluster.sacctmgr("add account physics", "add user bob account=physics")
    leaver = cluster.submit("bob")
    begin, end = soon(35), soon(130)
    (tmp_path / "cs101.csv").write_text("Name,NetID\nDave,dave\nAlice,alice\n")
    site.declare(ORDINARY)
    site.declare(DATED.replace("START", begin).replace("END", end), "dated.yml")
    site.declare(str(as_variables(RESTART)).replace("'slurm_policy_cluster': 'phoebe', ", ""), "restart.yml")

    output, report = site.apply()
    assert (has_come(begin), "coming: temporary entry RT-100 begins at" in output) == (False, True)
    jsonschema.validate(report, json.loads((ROOT / "docs/schemas/plan.schema.json").read_text()))
    assert [one["status"] for one in report["allocations"]] == ["to come"]
    assert ("Submit" in refusal_of(cluster, "bob"), cluster.own("Share", "cs101")) == (True, None)
    waiting = cluster.submit("carol", "-H -c4", "sleep 2")

    # All begins.
    await_time(begin)
    site.apply(*DUE_ONLY)
    assert cluster.read(CONF, "gpu2") == cluster.read(CONF)
    big, student = cluster.submit("alice", "-q deadline -G4"), cluster.submit("dave")
    cluster.await_job(big, "RUNNING")

    # The allocation runs out, and is refunded.
    cluster.run(["scontrol", "release", waiting])
    cluster.await_accounting(waiting)
    stopped = cluster.submit("carol", script="true")
    cluster.await_job(stopped, "lee-a QOSGrpCPUMinutesLimit", "%q %r")
    site.declare(f"slurm_policy_ledger: [{{id: r, job: {waiting}, refund: all, reason: a bad node}}]", "ledger.yml")
    site.apply("--tags", "ledger")
    cluster.await_accounting(stopped)
    assert not has_come(end)

    # All ends, beside a hand edit, an edit that nobody has reviewed, and a roster that is lost.
    cluster.cancel(leaver)
    cluster.sacctmgr("modify qos fast set UsageFactor=7")
    await_time(end)
    site.declare(ORDINARY.replace("[carol]", "[carol, dave]"))
    output, report = site.apply(*DUE_ONLY, fails=True)
    assert failure(output).split("\n")[1:] == [
        "Changed by hand:",
        "  QOS fast: usage_factor: 7 -> 600",
        "In the inventory, but not yet applied:",
        "  association dave in lee is to be created",
    ]
    assert cluster.read(CONF, "gpu2") == cluster.read(CONF)
    assert (cluster.show("user bob"), cluster.own("Share", "lee", "dave")) == ([], None)
    assert [cluster.job(job) for job in (big, student)] == ["RUNNING"] * 2
    assert "Submit" in refusal_of(cluster, "dave")
    assert "Submit" in refusal_of(cluster, "alice", "-q deadline")

    cluster.cancel(big, student)
    cluster.sacctmgr("modify qos fast set UsageFactor=600")
    site.declare(ORDINARY)
    (tmp_path / "cs101.csv").unlink()
    assert "cs101.csv. Restore it" in failure(site.apply(*DUE_ONLY, fails=True)[0])
    at_the_end = cluster.policy()

    # An allocation's QOS stays, closed, for as long as it is declared.
    (site.variables / "dated.yml").unlink()
    assert site.apply()[1]["commands"] == ["sacctmgr -i delete qos where name=lee-a"]
    assert [row for row in at_the_end if not row.startswith("lee-a|")] == cluster.policy()

"""The playbooks, through real ansible-playbook."""

import json

import jsonschema
import pytest
from support.cluster import ROOT
from support.playbooks import failure

PLAN_SCHEMA = json.loads((ROOT / "docs/schemas/plan.schema.json").read_text())


def example(site, name):
    site.declare((ROOT / f"docs/examples/phoebe/{name}/policy.yml").read_text())


@pytest.mark.one_version
def test_the_phoebe_example(cluster, site):
    example(site, "before")
    site.apply()
    before = cluster.policy()
    example(site, "after")
    output, preview = site.apply("--check", "--diff")
    assert cluster.policy() == before
    assert "-qos: [gpu_max2]\n-default_qos: gpu_max2\n+qos: [gpu1_max3]\n+default_qos: gpu1_max3\n" in output
    assert ("before: QOS gpu_max2" in output, "5 probes not run" in output) == (False, True)
    _, applied = site.apply("-e", f"slurm_policy_plan_id={preview['plan_id']}", "--tags", "policy")
    assert (applied["commands"], [probe["passed"] for probe in applied["probes"]]) == (preview["commands"], [True] * 5)
    for report in (preview, applied):
        jsonschema.validate(report, PLAN_SCHEMA)

    def sbatch(options):
        return cluster.run(f"sbatch -HD/ --mem 1G {options} --wrap true", user="alice", check=False)

    assert "QOSMaxGRES" in sbatch("-p gpu1 --gres gpu:4").stderr
    assert ["Invalid qos" in sbatch(f"-p {name}").stderr for name in ("gpu", "gpu_int")] == [True, True]
    job = cluster.submit("alice", "-p gpu1 --gres gpu:3 --mem 1G")
    cluster.await_job(job, "RUNNING")
    cluster.cancel(job)
    assert "changed=1" not in site.apply()[0]
    example(site, "before")
    site.apply()
    assert cluster.policy() == before


@pytest.mark.one_version
def test_all_errors_at_once_with_file_and_line(cluster, site):
    site.declare(
        """
        slurm_policy_cluster: Phoebe
        slurm_policy_qos:
          long:
            max_wall: 12:00:00
            max_tres_per_usr: {cpu: 1}
            grp_tres: {gres/gpus: 1}
            preempt: [short]
          short: {preempt: [long], priority: [1]}
        slurm_policy_partitions:
          gpu3: {deny_qos: [long]}
        """
    )
    site.declare(
        """
        slurm_policy_accounts__physics:
          physics:
            parent: sceince
            qos: [lnog]
            users:
              alice: {max_jobs: }
              no: {}
          science: {comment: a note}
          a: {parent: b}
          b: {parent: a}
        slurm_policy_probes:
          - {user: alice, expect: acepted}
        """,
        "accounts.yml",
    )
    before = cluster.policy()
    output, report = site.apply(fails=True)
    folder = "inventory/group_vars/all"
    expected = [
        ("policy.yml:4: slurm_policy_qos.long.max_wall", 'Quote it: "12:00:00"'),
        ("policy.yml:5: slurm_policy_qos.long.max_tres_per_usr", "Did you mean max_tres_per_user?"),
        ("policy.yml:6: slurm_policy_qos.long.grp_tres", "Did you mean gres/gpu?"),
        ("policy.yml:7: slurm_policy_qos.long.preempt", "long > short > long"),
        ("policy.yml:8: slurm_policy_qos.short.preempt", "short > long > short"),
        ("policy.yml:8: slurm_policy_qos.short.priority", "A whole number"),
        ("policy.yml:10: slurm_policy_partitions.gpu3", "Did you mean gpu"),
        ("accounts.yml:3: slurm_policy_accounts__physics.physics.parent", "Did you mean science?"),
        ("accounts.yml:4: slurm_policy_accounts__physics.physics.qos", "Did you mean long?"),
        ("accounts.yml:6: slurm_policy_accounts__physics.physics.users.alice.max_jobs", "this is empty"),
        ("accounts.yml:7: slurm_policy_accounts__physics.physics.users.no", "Put it in quotes"),
        ("accounts.yml:9: slurm_policy_accounts__physics.a.parent", "a > b > a"),
        ("accounts.yml:10: slurm_policy_accounts__physics.b.parent", "b > a > b"),
        ("accounts.yml:12: slurm_policy_probes[0].expect", "Did you mean accepted?"),
        *[("accounts.yml:8: slurm_policy_accounts__physics.science.comment", "needs Slurm 23.02")]
        * (cluster.version == "22.05"),
    ]
    errors = failure(output).splitlines()[1:]
    missing = [
        pair
        for pair in expected
        if not any(line.startswith(f"{folder}/{pair[0]}: ") and pair[1] in line for line in errors)
    ]
    assert (missing, len(errors)) == ([], len(expected)), "\n".join(errors)
    assert (report["status"], report["errors"], cluster.policy()) == ("invalid", errors, before)
    jsonschema.validate(report, PLAN_SCHEMA)


@pytest.mark.one_version
def test_drift_tells_hand_edits_from_what_is_not_yet_applied(cluster, site):
    policy = """
        slurm_policy_cluster: phoebe
        slurm_policy_exclusive: [qos]
        slurm_policy_qos: {q: {priority: 1, grp_jobs: %d}%s}
        slurm_policy_accounts: {physics: {users: [alice, bob]}}
    """
    site.declare(policy % (1, ""))
    site.apply()
    site.play("drift")
    cluster.sacctmgr("modify qos q set Priority=2 MaxJobsPU=3", "add qos stray", "delete user bob")
    site.declare(policy % (2, ", new: {}"))
    before = cluster.policy()
    assert failure(site.play("drift", fails=True)).splitlines()[1:] == [
        "Changed by hand:",
        "  QOS q: priority: 2 -> 1",
        "  QOS q: max_jobs_per_user: 3 -> unset",
        "  QOS stray was added",
        "  association bob in physics was removed",
        "In the inventory, but not yet applied:",
        "  QOS new is to be created",
        "  QOS q: grp_jobs: 1 -> 2",
    ]
    assert cluster.policy() == before


@pytest.mark.one_version
def test_groups_can_have_other_names(cluster, site):
    (site.folder / "inventory/hosts").write_text(cluster.inventory.read_text().replace("slurm_", "hpc_"))
    site.declare_policy({"qos": {"q": {}}, "partitions": {"gpu": {"deny_qos": ["q"]}}, "nodes_group": "hpc_nodes"})
    assert "slurm_controller has no host" in site.play("apply", fails=True)
    site.declare("slurm_policy_controller_group: hpc_controller", "groups.yml")
    output = site.play("apply", "--limit", "ctl,gpu2")
    assert ("ok: [gpu2]" in output, "gpu1]" in output) == (True, False)
    assert cluster.show("qos q format=Name") == ["q"]


@pytest.mark.one_version
def test_a_long_run_says_what_it_has_to_do_and_how_far_it_is(cluster, site):
    qos = {f"q{n}": {"priority": n + 1} for n in range(110)}
    site.declare(json.dumps({"slurm_policy_cluster": "phoebe", "slurm_policy_qos": qos}))
    output, report = site.apply("--diff")
    assert output.index("phoebe: 110 to create: 0% done") < output.index("+priority: 110\n")
    assert (report["status"], len(report["commands"]), len(cluster.show("qos"))) == ("applied", 110, 111)

"""A term's requests as an admin makes them: through the playbooks and the modules, with YAML as it is typed."""

import pytest
from support.cluster import CONF
from support.playbooks import Site, failure

TERM = """
    slurm_policy_cluster: phoebe
    slurm_policy_accounts:
      lee: {users: [alice]}
      cs101: {users: [bob]}
    slurm_policy_partitions:
      gpu2: {allow_accounts: [lee], max_time: "2-00:00:00", tres_billing_weights: {cpu: 1, gres/gpu: 8}, hidden: yes}
    slurm_policy_reservations:
      maint: {start: 2090-03-02T08:00:00, duration: "10:00:00", nodes: ALL, users: [root], flags: [maint, ignore_jobs]}
      cs101: {start: 2090-01-11T18:00:00, duration: "02:00:00", repeat: daily, until: 2090-05-01,
              nodes: gpu1, accounts: [cs101]}
    slurm_policy_licenses:
      matlab: {count: 20}
      vcs@flex: {count: 50, allowed: 20}
"""
TASKS = """
    - hpc_policy.slurm.partition: {name: gpu2, MaxTime: "1-0", root_only: true}
      register: partition
    - hpc_policy.slurm.license: {name: matlab, count: 3}
      register: license
    - hpc_policy.slurm.reservation:
        {name: c, start: 2020-01-01T18:00:00, duration: "2:00:00", repeat: daily, until: 2090-01-01,
         licenses: {matlab: 2}, users: [root]}
      register: reservation
"""
ABSENT = """
    - hpc_policy.slurm.reservation: {name: c, state: absent}
      register: reservation
    - hpc_policy.slurm.license: {name: matlab, state: absent}
      register: license
"""


@pytest.mark.one_version
def test_plan_apply_drift_export_and_revert(start, tmp_path):
    cluster = start(separate_conf=True)
    site, before = Site(tmp_path, cluster.inventory.read_text()), cluster.everything()
    site.declare(TERM)
    view = ("-e", "slurm_policy_view=view.json slurm_policy_report_dir=report")
    site.play("capture", *view)
    site.play("plan", *view)
    site.apply("-e", f"slurm_policy_plan_id={site.report()['plan_id']}")
    cluster.await_licenses({"matlab": 20, "vcs@flex": 20})
    assert sorted(cluster.reservations()) == ["cs101", "maint"]
    assert cluster.read(CONF, "gpu2") == cluster.read(CONF)
    assert "reservation cs101: from 2090-01-11T18:00:00" in site.play("explain", "-e", "slurm_policy_explain_user=bob")

    cluster.run("scontrol update ReservationName=cs101 Nodes=gpu2")
    assert "reservation cs101: nodes: gpu2 -> gpu1" in failure(site.play("drift", fails=True))
    (site.variables / "policy.yml").unlink()
    site.play("export", "-e", "slurm_policy_export_dir=inventory/group_vars/all")
    assert 'until: "2090-05-01"' in (site.variables / "reservations.yml").read_text()
    assert site.apply("--check")[1]["commands"] == []

    for path in site.variables.iterdir():
        path.unlink()
    site.declare_policy({})
    site.play("apply")
    assert (cluster.everything(), cluster.read(CONF, "gpu2")) == (before, cluster.read(CONF))


@pytest.mark.usually_on("newest")
def test_the_modules(cluster, site):
    def changed(tasks):
        return [result.get("msg") or result["changed"] for result in site.tasks(tasks).values()]

    assert changed(TASKS) == [True] * 3
    assert (cluster.partition("gpu2")["RootOnly"], cluster.reservations()["c"]["Licenses"]) == ("YES", "matlab:2")
    assert changed(TASKS + ABSENT.replace("register: ", "register: no_")) == [False] * 3 + [True] * 2
    assert (cluster.reservations(), cluster.licenses()) == ({}, {})

"""The whole product in a few playbook runs, for trying one way to install it or one set of versions."""

import re

from .cluster import RESTART
from .gpus import BALANCER, TOP
from .playbooks import failure

TEMPLATE, RENDERED = "{{ 6 * 70707 }}", "424242"
OFF = "slurm_policy_cluster: phoebe\n" + "".join(f"slurm_policy_{name}: {value!r}\n" for name, value in RESTART.items())
POLICY = """
slurm_policy_qos: {shared: {max_wall: "1-00:00:00", description: !unsafe '{{ 6 * 70707 }}'}}
slurm_policy_accounts:
  lab: {description: "{{ 'the ' ~ 'lab' }}", qos: [shared], default_qos: shared, users: [alice]}
slurm_policy_partitions: {gpu1: {deny_qos: [normal]}}
slurm_policy_node_limits: [{partitions: [gpu, gpu_int], max_tres_per_user: {gres/gpu: 3}}]
slurm_policy_protected_gpus: {qos: shared, default: 2}
slurm_policy_ledger_files: [ledger.csv]
slurm_policy_probes: [{user: alice, gres: "gpu:4", expect: rejected}]
"""
ROLES = """
- hosts: slurm_controller:slurm_nodes
  gather_facts: false
  roles:
    - role: hpc_policy.slurm.protected_gpus
      slurm_policy_protected_gpus: {qos: shared, default: 1}
    - role: hpc_policy.slurm.scratch_quota
      slurm_policy_scratch: {path: /tmp}
"""


def main_job(cluster, site):
    """The cluster needs support.gpus.PREEMPTION."""
    cluster.sacctmgr(f"add account lab description='{TEMPLATE}'")
    before = cluster.policy()
    site.declare(OFF + POLICY)
    (site.folder / "ledger.csv").write_text(f"id,account,charge,reason\nc1,lab,raw_usage=500,{TEMPLATE}\n")
    previewed, preview = site.apply("--check", "--diff", "-v")
    assert cluster.policy() == before
    applied, report = site.apply("-e", f"slurm_policy_plan_id={preview['plan_id']}", "-v")
    assert (report["status"], report["commands"]) == ("applied", preview["commands"])
    assert (TEMPLATE in previewed, RENDERED in previewed + applied + str(report)) == (True, False)
    assert [*cluster.show("qos shared format=Description"), *cluster.show("account lab format=Description")] == [
        TEMPLATE,
        "the lab",
    ]
    assert round(cluster.usage()["lab"], -1) == 500
    assert set(re.findall(r"changed=(\d+)", site.play("apply"))) == {"0"}  # a host with nothing to do has no line
    recap = dict(re.findall(r"^(\S+) +: ok=\d+ +changed=(\d+)", site.play("drift"), re.M))
    assert recap == {"ctl": "0", "gpu1": "0", "gpu2": "0"}

    job = cluster.submit("alice", "-G2")
    cluster.await_job(job, f"RUNNING {TOP}", "%T %Q")
    assert cluster.job(job, "%P").startswith("gpu@")
    (site.folder / "roles.yml").write_text(ROLES)
    assert "on gpu1, gpu2, /tmp is " in failure(site.play("roles.yml", fails=True))
    assert cluster.run([BALANCER, "status"]).stdout.splitlines()[1].split()[:3] == ["alice", "1", "2"]
    cluster.cancel(job)

    used = cluster.usage()["lab"]
    site.declare(OFF)
    site.apply()
    assert (cluster.policy(), cluster.installed(), round(used - cluster.usage()["lab"], -1)) == (before, [], 500)

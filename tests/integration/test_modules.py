"""The modules, as tasks of a real playbook."""

import pytest
from support.cluster import CONF, STATE

PRESENT = """
    - hpc_policy.slurm.qos: {name: Long, MaxTRESPU: {gres/gpu: 3}, max_wall: 1440, flags: [DenyOnLimit]}
      register: qos
    - hpc_policy.slurm.account: {name: physics, qos_add: [long], fairshare: parent}
      register: account
    - hpc_policy.slurm.association: {user: alice, account: physics, partition: gpu1, default_qos: long}
      register: association
    - hpc_policy.slurm.partition_qos: {name: gpu, deny_qos: long}
      register: partition
"""
ABSENT = """
    - hpc_policy.slurm.partition_qos: {name: gpu, state: absent}
      register: partition
    - hpc_policy.slurm.association: {user: alice, account: physics, partition: gpu1, state: absent}
      register: association
    - hpc_policy.slurm.account: {name: physics, state: absent}
      register: account
    - hpc_policy.slurm.qos: {name: long, state: absent}
      register: qos
"""


def changed(results):
    return [result.get("msg") or result["changed"] for result in results.values()]


@pytest.mark.one_version
def test_one_object_at_a_time(cluster, site):
    empty = cluster.policy()
    assert changed(site.tasks(PRESENT)) == [True] * 4
    assert cluster.show("qos long format=MaxTRESPU,MaxWall") == ["gres/gpu=3|1-00:00:00"]
    assert (cluster.own("QOS,Share", "physics"), cluster.own("DefaultQOS", "physics", "alice", "gpu1")) == (
        "+long|parent",
        "long",
    )
    assert cluster.partition("gpu")["DenyQos"] == "long"

    before = cluster.policy()
    results = site.tasks(PRESENT.replace("1440", '"2-0"'), "--check", "--diff")
    assert (changed(results), cluster.policy()) == ([True, False, False, False], before)
    assert [(diff["before"], diff["after"]) for diff in results["qos"]["diff"]] == [
        ("max_wall: 1-00:00:00\n", "max_wall: 2-00:00:00\n")
    ]
    assert results["qos"]["commands"] == ["sacctmgr -i modify qos where name=long set MaxWall=2-00:00:00"]

    assert (changed(site.tasks(ABSENT)), cluster.policy()) == ([True] * 4, empty)
    assert '"owners": {}' in cluster.read(f"{STATE}/record.json")


@pytest.mark.one_version
def test_policy_and_info_with_options_and_what_the_modules_refuse(cluster, site):
    site.declare("short_qos:\n  short: {max_wall: 90, priority: 1}")
    results = site.tasks(
        """
        - hpc_policy.slurm.policy: {cluster: phoebe, owner: courses, qos: "{{ short_qos }}"}
          register: policy
        - hpc_policy.slurm.policy_info: {owner: courses}
          register: info
        - hpc_policy.slurm.qos: {name: short, priority: 2}
          register: held
        - hpc_policy.slurm.qos:
            name: short
            grp_wall: 12:00:00
            grp_jobs:
          register: slips
        - hpc_policy.slurm.association: {user: alice, account: phisics}
          register: missing
        - hpc_policy.slurm.policy: {cluster: phoebe, qos: {q: {max_wall: "{{ 60 * 60 }}"}}, acounts: {}}
          register: typo
        """
    )
    assert results["info"]["qos"] == {"short": {"max_wall": "01:30:00", "priority": 1}}
    assert (results["info"]["slurm_version"], results["info"]["owners"]) == (cluster.version, ["courses"])
    assert "this task sets priority of QOS short, but owner courses holds" in results["held"]["msg"]
    assert [error.split(": ")[:2] for error in results["slips"]["errors"]] == [
        ["tasks.yml:13", "grp_wall"],
        ["tasks.yml:14", "grp_jobs"],
    ]
    assert "account phisics does not exist" in results["missing"]["msg"]
    assert "Did you mean accounts?" in results["typo"]["msg"]
    assert (cluster.show("qos short format=Priority,GrpWall"), "QOS=" in cluster.read(CONF).split("NodeName")[1]) == (
        ["1|"],
        False,
    )

"""Which hosts a run visits, and that they agree after it."""

import re

import pytest
from support.cluster import CONF
from support.hosts import Calls, copies, in_background, with_nodes
from support.node_limits import USERS, limited
from support.playbooks import Site, failure, hosts_with_backup, unwrapped

pytestmark = pytest.mark.one_version

RULE = {"partitions": {"gpu1": {"deny_qos": ["normal"]}}}
OWN_PLAY = "- {hosts: 'slurm_controller:slurm_nodes', gather_facts: false, roles: [hpc_policy.slurm.policy], %s}"
OWN_DRIFT = """
- hosts: slurm_nodes:slurm_controller
  gather_facts: false
  tasks: [import_role: {name: hpc_policy.slurm.policy, tasks_from: drift}]
"""


@pytest.fixture
def own_copies(start, tmp_path):
    cluster = start(separate_conf=True)
    return cluster, Site(tmp_path, cluster.inventory.read_text())


def have_the_rule(cluster):
    return ["DenyQos=normal" in text for text in copies(cluster)]


def test_idle_nodes_get_no_call_and_no_line(cluster, tmp_path):
    site = Site(tmp_path, with_nodes(cluster, 300))
    calls = Calls(cluster, site)
    site.declare_policy(USERS)
    cluster.apply(USERS)
    output = site.play("apply")
    assert ("no changes" in output, len(output.splitlines()) <= 40) == (True, True), output
    site.env["ANSIBLE_STDOUT_CALLBACK"] = "hpc_policy.slurm.brief"
    output = site.play("apply")
    assert ("no changes" in output, len(output.splitlines()) <= 8) == (True, True), output
    assert calls.taken() == [0, 0]


def test_a_node_gets_one_call_to_look_and_one_more_if_it_must_change(own_copies):
    cluster, site = own_copies
    calls, original = Calls(cluster, site), cluster.read(CONF)
    cluster.write(CONF, original + "MaxJobCount=999\n", "gpu2")
    site.declare_policy(RULE)
    site.play("apply")
    assert (calls.taken(), have_the_rule(cluster)) == ([2, 2], [True] * 3)

    cluster.write(CONF, original, "gpu1")
    assert "slurm.conf on gpu2 differs from the controller's in more than" in site.play("apply")
    assert (calls.taken(), have_the_rule(cluster)) == ([2, 1], [True] * 3)

    cluster.run(["rm", CONF], host="gpu1")  # as while the node is being set up
    site.play("apply")
    cluster.write(CONF, other := original.replace("ClusterName=phoebe", "ClusterName=rhea"), "gpu1")
    assert "is of the cluster rhea, not of phoebe" in failure(site.play("apply", fails=True))
    assert cluster.read(CONF, "gpu1") == other


def test_nodes_without_a_copy_are_left_alone_until_slurm_conf_changes(start, tmp_path):
    cluster = start(configless=True)
    site = Site(tmp_path, cluster.inventory.read_text())
    calls, original = Calls(cluster, site), cluster.read(CONF)
    site.declare_policy(RULE)
    site.play("apply")
    assert calls.taken() == [1, 1]

    cluster.write(CONF, original, "gpu2")  # by hand, after the run had found it configless
    assert (len(site.play("apply").splitlines()) <= 40, calls.taken()) == (True, [0, 0])
    advice = re.search(r"apply with -e (\w+=\w+)", failure(site.play("drift", fails=True)))
    site.play("apply", "-e", advice.group(1))
    assert cluster.read(CONF, "gpu2") == cluster.read(CONF)

    calls.taken()
    site.declare_policy({})
    site.play("apply")
    assert (calls.taken(), cluster.read(CONF, "gpu2")) == ([1, 2], original)


def test_the_playbooks_are_right_under_any_strategy(own_copies):
    cluster, site = own_copies
    original = cluster.read(CONF)
    site.env["ANSIBLE_STRATEGY"] = "free"
    site.declare_policy(RULE)
    site.play("apply")
    assert have_the_rule(cluster) == [True] * 3
    cluster.write(CONF, original, "gpu2")
    assert failure(site.play("drift", fails=True)).splitlines()[1:-1] == [f"  gpu2: {CONF}"]
    assert "this play does not have it" in failure(site.play("apply", "--limit", "gpu2", fails=True))


def test_a_play_of_the_sites_own_is_right_or_refused(own_copies):
    cluster, site = own_copies
    original, before = cluster.read(CONF), cluster.policy()
    (site.folder / "drift.yml").write_text(OWN_DRIFT)

    def play(keyword, fails=False):
        (site.folder / "own.yml").write_text(OWN_PLAY % keyword)
        return site.play("own.yml", fails=fails)

    site.declare_policy({**USERS, **RULE})
    assert "With `strategy: free` they do not. Nothing was changed." in failure(play("strategy: free", fails=True))
    assert "With `serial` they do not" in failure(play("serial: 2, order: reverse_sorted", fails=True))
    assert (cluster.policy(), copies(cluster)) == (before, [original] * 3)

    site.declare_policy(USERS)  # which needs no other host
    play("strategy: host_pinned, serial: 1")
    assert cluster.show("account physics format=Account") == ["physics"]

    site.declare_policy({**USERS, **RULE})
    play("order: reverse_sorted")
    assert have_the_rule(cluster) == [True] * 3
    cluster.write(CONF, original, "gpu2")
    assert failure(site.play("drift.yml", fails=True)).splitlines()[1:-1] == [f"  gpu2: {CONF}"]


def test_the_copies_are_equal_after_a_refusal(own_copies):
    """A routed job starts while node limits are being switched off."""
    cluster, site = own_copies
    site.declare_policy(limited())
    site.play("apply")
    with_limits, job = copies(cluster), cluster.submit("alice", "-H -G1")
    calls = Calls(cluster, site)
    calls.hold("gpu1", 2)
    site.declare_policy(USERS)
    run = in_background(site)
    calls.await_held()
    cluster.run(["scontrol", "release", job])
    cluster.await_job(job, "RUNNING")
    calls.release()
    assert run.wait(120) != 0
    assert f"The jobs {job} have started or did not move" in failure(run.log.read_text())
    assert ("gpu@gpu1" in with_limits[1], copies(cluster)) == (True, with_limits)
    cluster.preview(USERS, lock_timeout=0)  # the run has let others in


def test_controllers_of_two_clusters_are_an_error(cluster, tmp_path):
    site = Site(tmp_path, hosts_with_backup(cluster))
    site.declare_policy(USERS)
    (tmp_path / "inventory/host_vars").mkdir()
    (tmp_path / "inventory/host_vars/gpu2.yml").write_text("slurm_policy_cluster: rhea")
    before = cluster.policy()
    for playbook in ("apply", "validate"):
        said = unwrapped(failure(site.play(playbook, fails=True)))
        assert "phoebe on ctl; rhea on gpu2" in said
        assert "See docs/recipes/several-clusters.md" in said
    assert cluster.policy() == before

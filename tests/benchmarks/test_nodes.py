"""What a run that changes nothing pays for its nodes. All but two of the inventory's names point at one host."""

import statistics
import time

import pytest
from support.hosts import with_nodes
from support.playbooks import Site
from support.scratch_hooks import leave_out_xfs, start_with_hooks

pytestmark = pytest.mark.usually_on("24.11", "newest")

ACCOUNTS = {"accounts": {f"lab{number}": {"users": [f"user{number}"]} for number in range(20)}}
RULE = {**ACCOUNTS, "partitions": {"gpu1": {"deny_qos": ["normal"]}}}
PING = "- {hosts: slurm_nodes, gather_facts: false, become: true, tasks: [ansible.builtin.ping: ]}"


def site_with(nodes, cluster, folder, policy):
    site = Site(folder / str(nodes), with_nodes(cluster, nodes))
    site.declare_policy(policy)
    (site.folder / "ping.yml").write_text(PING)
    return site


def seconds(site, playbook="apply"):
    began = time.monotonic()
    output = site.play(playbook)
    assert "changed: [" not in output
    return time.monotonic() - began


def test_nodes_with_nothing_to_do(cluster, tmp_path):
    few, many = (site_with(nodes, cluster, tmp_path, ACCOUNTS) for nodes in (2, 1000))
    few.play("apply")
    rounds = [(seconds(few), seconds(many)) for _ in range(5)]
    two, thousand = map(statistics.median, zip(*rounds))
    print(f"\nSlurm {cluster.version}: 2 nodes {two:.1f} s, 1,000 nodes {thousand:.1f} s: {thousand / two:.2f} of 1.5")
    assert thousand <= 1.5 * two


@pytest.mark.parametrize("files", ["slurm.conf", "scratch hooks"])
def test_nodes_whose_files_are_right(start, tmp_path, files):
    with_hooks = files == "scratch hooks"
    cluster = start_with_hooks(start) if with_hooks else start(separate_conf=True)
    policy = {**RULE, "scratch": {"path": "/scratch"}} if with_hooks else RULE
    few, many = (site_with(nodes, cluster, tmp_path, policy) for nodes in (2, 200))
    if with_hooks:
        leave_out_xfs(few)
        leave_out_xfs(many)
    few.play("apply")
    two = statistics.median(seconds(few) for _ in range(3))
    many.play("apply", "--limit", "ctl,gpu1,gpu2")  # the controller's settings for scratch quotas name every host
    # A machine's speed drifts over minutes, so one ping play runs before and one after.
    before, whole, after = seconds(many, "ping.yml"), seconds(many), seconds(many, "ping.yml")
    ping = (before + after) / 2
    ratio = (whole - two) / ping
    print(
        f"\nSlurm {cluster.version}, {files}: 2 nodes {two:.1f} s, 200 nodes {whole:.1f} s, "
        f"ping plays {before:.1f} and {after:.1f} s: {ratio:.2f} of 1.3"
    )
    assert ratio <= 1.3

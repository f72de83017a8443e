"""A run keeps others out for as long as it lives, however slow a node is. Once it has lost that, it writes nowhere."""

import json

import pytest
from support.cluster import STATE
from support.hosts import Calls, copies, in_background
from support.playbooks import Site, failure

pytestmark = pytest.mark.one_version

LOOK, WRITE = 1, 2  # a node's calls
LEASE = f"{STATE}/paused.json"


@pytest.fixture
def cluster(start):
    cluster = start(separate_conf=True)
    cluster.sacctmgr("add qos first", "add qos second")
    return cluster


@pytest.fixture
def site(cluster, tmp_path):
    site = Site(tmp_path, cluster.inventory.read_text())
    site.declare("{slurm_policy_cluster: phoebe, slurm_policy_partitions: {gpu1: {deny_qos: ['{{ denied }}']}}}")
    return site


def held_at(call, cluster, site):
    """The first run, which waits for gpu1."""
    calls = Calls(cluster, site)
    calls.hold("gpu1", call)
    run = in_background(site, "-e", "denied=first ansible_pipelining=false")  # as Ansible is by default
    calls.await_held()
    return run, calls


def denied(cluster):
    """In each host's file, and in slurmctld."""
    in_files = [text.partition("DenyQos=")[2].partition("\n")[0] for text in copies(cluster)]
    return [*in_files, cluster.partition("gpu1").get("DenyQos", "")]


def test_a_second_run_waits_for_one_with_a_slow_node(cluster, site):
    first, calls = held_at(WRITE, cluster, site)
    lease = json.loads(cluster.read(LEASE))
    second = in_background(site, "-e", "denied=second")
    cluster.wait("the lease to be over, unless it is renewed", f"[ $(date +%s) -gt {int(lease['until']) + 3} ]", 120)
    assert (json.loads(cluster.read(LEASE))["token"], second.poll()) == (lease["token"], None)
    assert denied(cluster) == ["", "", "first", ""]
    calls.release()
    assert [first.wait(200), second.wait(200)] == [0, 0], first.log.read_text() + second.log.read_text()
    assert denied(cluster) == ["second"] * 4


def test_the_last_call_of_a_killed_run_comes_too_late_to_write(cluster, site):
    first, calls = held_at(WRITE, cluster, site)
    first.kill()
    first.wait()
    site.play("apply", "-e", "denied=second")
    calls.release()
    assert denied(cluster) == ["second"] * 4


def test_a_run_that_has_lost_the_lease_writes_nowhere(cluster, site):
    first, calls = held_at(LOOK, cluster, site)
    cluster.run(["flock", f"{STATE}/lock", "rm", LEASE])  # as a run does that finds the lease run out
    site.play("apply", "-e", "denied=second")
    calls.release()
    assert first.wait(120) != 0
    assert "Another run took over" in failure(first.log.read_text())
    assert denied(cluster) == ["second"] * 4

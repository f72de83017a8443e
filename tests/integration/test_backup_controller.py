"""A second controller, with files of its own."""

import pytest
from slurm_sandbox.config import OWN_FILES
from support.cluster import CONF, RESTART
from support.gpus import PREEMPTION, TOP, protected
from support.node_limits import limited
from support.playbooks import Site, hosts_with_backup

TWO = ["SlurmctldHost=ctl", "SlurmctldHost=gpu2", "SlurmctldTimeout=10", "CommunicationParameters=NoCtldInAddrAny"]
PID_FILE = "$(sed -n s/^SlurmctldPidFile=//p /etc/slurm/slurm.conf)"
LOGGED_RESTART = {
    **RESTART,
    "stop_command": f"echo stop $(uname -n) >>/tmp/order; kill $(cat {PID_FILE})",
    "start_command": f"echo start $(uname -n) >>/tmp/order; {RESTART['start_command']}",
}
BOTH_UP = "[ $(scontrol ping | grep -c UP) = 2 ]"


@pytest.fixture
def cluster(start):
    cluster = start(separate_conf=True, settings=[*TWO, *PREEMPTION])
    cluster.run(OWN_FILES, host="gpu2")
    own = cluster.read(CONF, "gpu2").replace("slurmctld.pid", "backup.pid").replace("slurmctld.log", "backup.log")
    cluster.write(CONF, own, "gpu2")
    cluster.start("slurmctld", "gpu2")
    cluster.wait("the backup", BOTH_UP)
    return cluster


@pytest.fixture
def site(cluster, tmp_path):
    return Site(tmp_path, hosts_with_backup(cluster))


@pytest.mark.usually_on("24.11")
def test_for_the_ledger_it_is_stopped_first_and_started_again(cluster, site):
    cluster.sacctmgr("add account physics", "add user alice account=physics")
    entry = {"id": "c", "user": "alice", "account": "physics", "charge": {"raw_usage": 100}, "reason": "test"}
    assert "slurmctld also runs on gpu2" in cluster.settle([entry])["msg"]

    site.declare_policy({**LOGGED_RESTART, "ledger": [entry]})
    site.apply()
    site.apply()
    assert cluster.read("/tmp/order").splitlines() == ["stop gpu2", "stop ctl", "start ctl", "start gpu2"]
    cluster.wait("the backup", BOTH_UP)
    assert round(cluster.usage()["alice"]) == 100


@pytest.mark.one_version
def test_it_takes_over_with_the_features_and_without_them(cluster, site):
    original = cluster.read(CONF, "gpu2")
    policy = limited(protected(), partitions=["gpu"])
    site.declare_policy(policy)
    assert "Restart this backup's slurmctld" in site.play("apply")
    assert cluster.installed("gpu2") == cluster.installed() != []
    site.declare_policy({**policy, **LOGGED_RESTART})
    assert "+process: restarted" in site.play("apply", "--diff")
    cluster.wait("the backup", BOTH_UP)
    first = cluster.submit("alice", "-G3")
    cluster.await_job(first, f"RUNNING gpu@gpu1 {TOP}", "%T %P %Q")

    cluster.run("scontrol takeover")
    cluster.await_job(cluster.submit("alice", "-G3"), f"RUNNING gpu@gpu2 {TOP}", "%T %P %Q")
    assert cluster.job(first, "%T %P %Q") == f"RUNNING gpu@gpu1 {TOP}"
    # Accounting is not waited for: on 26.05.5, a backup that has taken over sends slurmdbd no records of jobs.
    cluster.run("scancel -u alice")
    cluster.await_queue([], "%i")
    cluster.start("slurmctld")
    cluster.wait("the primary", BOTH_UP)
    assert "changed: [" not in site.play("apply")

    site.declare_policy({**protected(), "protected_gpus": None, **LOGGED_RESTART})
    site.play("apply")
    assert (cluster.read(CONF, "gpu2"), cluster.installed("gpu2")) == (original, [])
    assert cluster.read("/tmp/order").splitlines() == ["stop gpu2", "start gpu2"] * 2
    cluster.wait("the backup", BOTH_UP)
    cluster.run("scontrol takeover")
    cluster.await_job(cluster.submit("alice", "-G4"), "RUNNING gpu", "%T %P")

"""A cluster that the first release has set up, with jobs running, goes on under the working tree."""

import re
import subprocess
import sys
from dataclasses import dataclass

import pytest
from slurm_sandbox.config import OWN_FILES
from support.checkout import released
from support.cluster import CONF, RESTART, ROOT, STATE
from support.gpus import BALANCER, PREEMPTION, TOP
from support.playbooks import Site
from support.random_policy import BY_HAND as RESERVED_BY_HAND
from support.reconfigure import LIMITS
from support.scratch import running_guest
from support.scratch_hooks import NODES, leave_out_xfs, start_with_hooks

from plugins.module_utils._host.store import Store
from plugins.module_utils._model.errors import StoreError

SETTINGS = [*PREEMPTION, "PriorityDecayHalfLife=0", "PriorityUsageResetPeriod=NONE"]
BY_HAND = (
    "add account lab",
    "add user bob,carol account=lab",
    "add qos old priority=3",
    "modify user carol set maxjobs=9",
)
POLICY = {
    "qos": {"shared": {"max_wall": "1-00:00:00"}, "old": {"state": "absent"}},
    "accounts": {
        "lab": {"grp_tres_mins": {"cpu": 100000}, "users": {"carol": {"max_jobs": 2}}},
        "gpus": {"qos": ["shared"], "default_qos": "shared", "users": ["alice", "dave"], "coordinators": ["alice"]},
    },
    "users": {"alice": {"default_account": "gpus"}},
    "partitions": {"gpu1": {"deny_qos": ["normal"]}},
    **LIMITS,
    "protected_gpus": {"qos": "shared", "default": 6},
}


@dataclass(frozen=True)
class LongJob:
    """The jobs that run through the upgrade. The script must end by touching /tmp/began.JOBID."""

    options: str
    script: str
    needs: dict  # more policy


def ledger(job):
    return [
        {"id": "charge", "user": "bob", "account": "lab", "charge": {"raw_usage": 100000}, "reason": "test"},
        {"id": "refund", "job": job, "refund": "all", "reason": "test"},
        {"id": "limit", "account": "lab", "method": "limit", "refund": {"tres_minutes": {"cpu": 60}}, "reason": "test"},
    ]


def usage(cluster):
    return {name: round(raw) for name, raw in cluster.usage().items() if name in ("bob", "carol")}


def queue(cluster):
    return sorted(
        cluster.run("squeue -h -O JobID,State,Partition:40,RestartCnt,StartTime -t RUNNING").stdout.splitlines()
    )


def upgrade_and_revert(cluster, folder, settings, long_job, adapt=lambda site: None):
    cluster.sacctmgr(*BY_HAND)
    job = cluster.finished("carol", "-c4", "sleep 1")
    found, usage_found = cluster.policy(), usage(cluster)
    assert usage_found["carol"] > 0

    site = Site(folder / "site", cluster.inventory.read_text())
    site.use(released(folder / "released"))
    adapt(site)
    site.declare_policy({**POLICY, **long_job.needs, **settings, "ledger": ledger(job)})
    site.play("apply")
    assert '"format": 1' in cluster.read(f"{STATE}/journal.json")
    running = [cluster.submit("alice", f"-G3 {long_job.options}", f"{long_job.script}; sleep 3000") for _ in range(2)]
    for number in running:
        cluster.await_job(number, f"RUNNING {TOP}", "%T %Q")
        cluster.wait("its script", f"test -e /tmp/began.{number}")
    waiting = cluster.submit("alice", "-G1")  # beyond her limit on both nodes
    before = cluster.policy(), queue(cluster), {"bob": 100000, "carol": 0}
    assert usage(cluster) == before[2]

    site.use(ROOT)
    adapt(site)
    _, report = site.apply()
    assert (report["commands"], {change["kind"] for change in report["changes"]} <= {"file"}) == ([], True)
    assert ({entry["status"] for entry in report["ledger"]["entries"]}, report["ledger"]["restarts"]) == (
        {"applied"},
        False,
    )
    assert (cluster.policy(), queue(cluster), usage(cluster)) == before
    assert set(re.findall(r"changed=(\d+)", site.play("drift"))) == {"0"}

    # The new programs carry on with the old jobs.
    assert cluster.run([BALANCER, "status"]).stdout.splitlines()[1].split()[:3] == ["alice", "6", "6"]
    assert [cluster.job(number, "%Q") for number in running] == [TOP] * 2
    assert cluster.job(waiting) == "PENDING"
    cluster.cancel(running[0])
    cluster.await_job(waiting, f"RUNNING {TOP}", "%T %Q")
    assert cluster.job(waiting, "%P").startswith("gpu@")
    cluster.cancel(running[1], waiting)

    site.declare_policy({**settings, "qos": {"old": {}}})  # only the old record knows its priority
    site.play("apply")
    assert (cluster.policy(), usage(cluster)) == (found, usage_found)
    assert [cluster.installed(host) for host in ("ctl", "gpu1", "gpu2")] == [[]] * 3
    assert cluster.read(CONF, "gpu2") == cluster.read(CONF)
    cluster.finished("bob", "-G4", "true")
    return site


IN_SCRATCH = LongJob(
    "--gres=local:1",
    "echo data >$TMPDIR/file && [ $TMPDIR != /tmp ] && touch /tmp/began.$SLURM_JOB_ID",
    needs={"scratch": {"path": "/scratch"}},
)


@pytest.mark.one_version
def test_with_every_feature(start, tmp_path):
    cluster = start_with_hooks(start, *SETTINGS)
    cluster.run(OWN_FILES, host="gpu2")
    upgrade_and_revert(cluster, tmp_path, RESTART, IN_SCRATCH, adapt=leave_out_xfs)
    assert [cluster.run("ls -A /scratch", host=node).stdout for node in NODES] == [""] * 2


@pytest.mark.long
@pytest.mark.only_on("24.11")
def test_with_every_feature_on_real_xfs(version, tmp_path):
    with running_guest(version, settings=SETTINGS) as guest:
        upgrade_and_revert(guest, tmp_path, RESTART, IN_SCRATCH)
        quotas = "ls -A /scratch; xfs_quota -x -c 'report -pbnN' /scratch | grep -vE '^(#0 |$)'"
        assert [guest.run(quotas, host=node, check=False).stdout for node in NODES] == [""] * 2


@pytest.mark.usually_on("22.05", "newest")
def test_under_systemd_without_scratch_quotas(start, tmp_path):
    cluster = start(settings=SETTINGS, systemd=True, separate_conf=True)
    long_job = LongJob("", "touch /tmp/began.$SLURM_JOB_ID", needs={})
    site = upgrade_and_revert(cluster, tmp_path, {"allow_restart": True}, long_job)

    # The snapshot of the first run still describes the cluster as it was found.
    (site.variables / "policy.yml").unlink()
    site.declare(cluster.run(f"cat $(ls {STATE}/snapshots/* | head -n 1)").stdout, "snapshot.json")
    assert site.apply("--check")[1]["commands"] == []


def test_a_paused_run_of_the_first_release_keeps_others_out(tmp_path):
    pause = (
        f"from module_utils._run.store import Store; Store({str(tmp_path)!r}, 'phoebe').pause({{'remainder': {{}}}})"
    )
    subprocess.run([sys.executable, "-c", pause], cwd=released(tmp_path / "released") / "plugins", check=True)
    with pytest.raises(StoreError, match="Another run has held"), Store(str(tmp_path), "phoebe").locked(0, write=True):
        pass


@pytest.mark.usually_on("22.05", "newest")
def test_the_released_words_of_exclusive_do_not_grow(cluster):
    cluster.reconfigure(cluster.read(CONF) + "Licenses=matlab:20\n")
    cluster.run(RESERVED_BY_HAND)
    before = cluster.everything()
    policy = {"qos": {}, "accounts": {"lab": {"users": ["bob"]}}, "partitions": {"gpu1": {"deny_qos": ["normal"]}}}
    cluster.converge(policy, exclusive=["qos", "accounts", "partitions"])
    assert [cluster.partition(name)["MaxTime"] for name in ("gpu1", "gpu_int")] == ["7-00:00:00", "08:00:00"]
    assert (list(cluster.reservations()), cluster.licenses()) == (["by_hand"], {"matlab": 20, "hand@made": 4})
    cluster.converge({})
    assert cluster.everything() == before

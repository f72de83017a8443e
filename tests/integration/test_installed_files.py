"""Only files that the collection installed are ever removed from a host."""

import pytest
from support.checkout import released_engine
from support.cluster import CONF, RESTART
from support.gpus import PREEMPTION, protected
from support.scratch import await_idle, submit
from support.scratch_hooks import WITHOUT_XFS, by_hand, node_settings, play, start_with_hooks

pytestmark = pytest.mark.one_version

FOLDERS = ("/var/lib/slurm-policy", "/etc/slurm-policy", "/usr/local/lib/slurm-policy")
STATE, SETTINGS, LIBRARY = FOLDERS
FOREIGN = {
    f"{STATE}/notes.txt": "the site's",
    f"{STATE}/scratch/snapshots/20260101T000000.000000Z.json": "{}",
    f"{STATE}/scratch/gpu1/site.json": "not even JSON",
    f"{SETTINGS}/site.json": '{"format": 1}',
    f"{SETTINGS}/scratch.json": '{"quota": 5}',
    f"{SETTINGS}/nodes/rack.json": '{"format": 1, "rack": 7}',
    f"{SETTINGS}/more/deep.json": "{}",
    f"{LIBRARY}/PrologSlurmctld.site": "#!/bin/sh",
    f"{LIBRARY}/slurm_policy/site.py": "",
    f"{LIBRARY}/slurm_policy/__pycache__/site.cpython-313.pyc": "",
}


def files_in(cluster, *folders):
    return set(cluster.run(["find", *folders, "-type", "f"], check=False).stdout.splitlines())


def test_the_state_may_lie_in_any_folder_of_the_features(start):
    cluster = start(settings=PREEMPTION)
    charge = {"id": "c", "user": "alice", "account": "lab", "charge": {"raw_usage": 100000}, "reason": "test"}
    off = {name: section for name, section in protected().items() if name != "protected_gpus"}
    limits = [{"partitions": ["gpu"], "max_tres_per_user": {"gres/gpu": 3}}]
    cluster.apply(off, state_dir=STATE)
    cluster.settled([charge], state_dir=STATE)
    cluster.apply({**off, "node_limits": limits, "ledger": [charge]}, state_dir=STATE, **RESTART)
    assert {f"{STATE}/record.json", f"{STATE}/journal.json"} <= files_in(cluster, STATE)

    for previous, folder in zip(FOLDERS[:1] + FOLDERS, FOLDERS):
        cluster.run(f"[ -d {folder} ] || mv {previous} {folder}; chmod 700 {folder}")
        before = files_in(cluster, folder)
        cluster.apply(protected(), state_dir=folder)
        cluster.run(f"cat {SETTINGS}/protected-gpus.json {LIBRARY}/PrologSlurmctld; ls {LIBRARY}", user="slurm")
        assert cluster.run(f"cat {folder}/record.json", user="alice", check=False).returncode
        cluster.apply(off, state_dir=folder)
        added = files_in(cluster, folder) - before - {f"{folder}/balancer.lock"}  # that is part of the state
        assert before <= files_in(cluster, folder)
        assert [path for path in added if not path.startswith(f"{folder}/snapshots/")] == []
        assert cluster.installed() == [folder]
        assert cluster.preview(off, state_dir=folder)["changes"] == []
    assert not cluster.settled([charge], state_dir=LIBRARY)["changed"]
    assert 99000 < cluster.usage()["alice"] <= 100000


def add_engine(cluster, folder, archive):
    """Another release, with the same stand-in for XFS."""
    cluster.run(f"mkdir {folder}; tar -xC {folder}", stdin=archive)
    cluster.run(f"cat >>$(find {folder} -name xfs.py)", stdin=WITHOUT_XFS)


def run_hook(cluster, name, job):
    """As slurmd would, if slurm.conf named it."""
    env = f"SLURMD_NODENAME=gpu1 SLURM_JOB_UID=20001 SLURM_JOB_GID=20001 SLURM_JOB_ID={job}"
    cluster.run(f"{env} {LIBRARY}/{name}", host="gpu1")


def cleans_up_after_the_first_release(cluster):
    archive = released_engine()
    add_engine(cluster, "/first", archive)
    assert by_hand(cluster, node_settings(), engine="/first")["changed"]
    job = submit(cluster, "-w gpu1 --gres=local:1", "sleep 600")
    cluster.await_job(job, "RUNNING")
    run_hook(cluster, "Prolog", job)
    cluster.run(f"touch {STATE}/scratch/gpu1/7.3000000009.json.new {LIBRARY}/.Epilog.gpu1.staged")
    before = cluster.run(f"find {' '.join(FOLDERS)} -type f | sort | xargs md5sum").stdout
    assert all(name in before for name in (".pyc", "gpu1.janitor.lock", "records.lock", f"gpu1/{job}.3000000000.json"))

    for check in (True, False):
        assert f"/scratch/slurm-jobs/{job} are still in use" in by_hand(cluster, None, check=check)["msg"]
    assert cluster.run(f"find {' '.join(FOLDERS)} -type f | sort | xargs md5sum").stdout == before

    cluster.cancel(job)  # no epilog runs, so its note and its directory are left
    assert by_hand(cluster, None)["changed"]
    assert (cluster.installed(), cluster.run("ls -A /scratch", host="gpu1").stdout) == ([], "")
    await_idle(cluster)  # its janitor, which takes every JSON file for its own, may still be asleep


def removes_what_a_release_no_longer_ships(cluster):
    add_engine(cluster, "/other", cluster.run("tar -cC /engine module_utils").stdout)
    more = f'\nPROGRAMS.sources["{LIBRARY}/slurm_policy/more/gone.py"] = ""\n'
    cluster.run("cat >>/other/module_utils/_features/installers.py", stdin=more)
    for afterwards in (node_settings(), None):
        by_hand(cluster, node_settings(), engine="/other")
        cluster.run(f"python3 -m compileall -q {LIBRARY}; ls {LIBRARY}/slurm_policy/more/__pycache__/gone.*")
        assert f"{LIBRARY}/slurm_policy" in by_hand(cluster, afterwards)["files"]
        cluster.run(f"[ ! -e {LIBRARY}/slurm_policy/more ]")
        assert not by_hand(cluster, afterwards)["changed"]
    assert cluster.installed() == []


def leaves_the_sites_files(cluster):
    original = cluster.read(CONF)
    for path, text in FOREIGN.items():
        cluster.write(path, text)
    assert by_hand(cluster, node_settings())["changed"]
    run_hook(cluster, "Epilog", "7")
    assert by_hand(cluster, None)["changed"]
    assert not by_hand(cluster, None)["changed"]
    cluster.apply({"node_limits": [{"partitions": ["gpu"], "max_tres_per_user": {"gres/gpu": 3}}]})
    cluster.apply({})
    assert f"{SETTINGS}/scratch.json was not written by hpc_policy.slurm" in play(cluster, node_settings())["msg"]
    assert cluster.read(CONF) == original
    assert {path: cluster.read(path) for path in files_in(cluster, *FOLDERS)} == FOREIGN


def test_removal_is_by_a_list(start):
    cluster = start_with_hooks(start)
    cleans_up_after_the_first_release(cluster)
    removes_what_a_release_no_longer_ships(cluster)
    leaves_the_sites_files(cluster)

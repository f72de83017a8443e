"""The restart of slurmctld, and the journal: exactly once, whatever happens."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.cluster import RESTART, STATE, SYSTEMD, notices
from support.examples import blocks
from support.ledger import SAVED, add_physics, charge, in_an_hour, raw_usage

FILES = f"find {SAVED} -name '*usage*' -o -name 'journal*' | xargs -r stat -c '%n %y'"


@pytest.fixture
def cluster(start):
    return add_physics(start(), "alice,bob")


def alice(cluster):
    return raw_usage(cluster, "alice")[0]


@pytest.mark.one_version
def test_a_preview_and_a_refusal_change_nothing(cluster):
    cluster.settled([charge("old", 40)])
    pid, files = cluster.pid(), cluster.run(FILES).stdout
    result = cluster.settled([charge()], check=True)
    assert [(entry["id"], entry["status"]) for entry in result["ledger"]["entries"]] == [
        ("c", "to_apply"),
        ("old", "to_reverse"),
    ]
    (row,) = result["ledger"]["usage"]
    assert (row["user"], row["after"] - row["before"], result["changed"]) == ("alice", 60, True)
    assert row["before"] in (39, 40)  # sshare rounds down, and a decay may have come between
    for check in (True, False):
        assert "allow_restart" in cluster.settle([charge()], allow_restart=False, check=check)["msg"]
        assert "1 removal, and max_removals is 0" in cluster.settle([charge()], max_removals=0, check=check)["msg"]
        assert "not the reviewed" in cluster.settle([charge(raw=101)], plan_id=result["plan_id"], check=check)["msg"]
    policy = {"qos": {"q": {}}, "ledger": [charge()]}
    assert "allow_restart" in cluster.refused(policy)
    assert (cluster.pid(), cluster.run(FILES).stdout) == (pid, files)
    cluster.settled([charge()], plan_id=result["plan_id"], max_removals=0)
    assert alice(cluster) == 100


@pytest.mark.one_version
def test_an_edit_is_an_error_and_closed_entries_may_be_dropped(cluster):
    cluster.settled([charge(), charge("d", 20)])
    for edited in (charge(raw=101), charge(user="bob"), charge(reason="other")):
        assert "has since been edited" in cluster.settle([edited, charge("d", 20)])["msg"]
    assert "has the id C too" in cluster.settle([charge(), charge("C")])["msg"]
    assert "Did you mean association alice in physics?" in cluster.settle([charge("e", user="alcie")])["msg"]
    closed = {"ledger_closed_before": in_an_hour(cluster)}
    assert not cluster.settled([], closed)["changed"]
    assert not cluster.settled([charge()], closed)["changed"]
    assert alice(cluster) == 120
    # They stay final without the date, and a later entry is not.
    cluster.settled([charge("later", 5)], {"ledger_closed_before": "2020-01-01"})
    assert alice(cluster) == 125
    cluster.settled([])
    assert not cluster.settled([charge(), charge("d", 20)])["changed"]
    assert alice(cluster) == 120


@pytest.mark.one_version
def test_the_files_keep_their_owner_and_the_manuals_commands_restore_them(start):
    cluster = start(systemd=True)
    add_physics(cluster, "alice")
    cluster.settled([charge("first", 40)], **SYSTEMD)
    owners = f"stat -c '%U %G %a' {SAVED}/assoc_usage {SAVED}/qos_usage"
    before, entries = cluster.run(owners).stdout, [charge("first", 40), charge()]
    cluster.settled(entries, stop_command=None, start_command=f"{owners} >/tmp/owners; systemctl start slurmctld")
    assert (cluster.read("/tmp/owners"), alice(cluster)) == (before, 140)
    cluster.run(["sh", "-ec", blocks("docs/ledger.md", "sh")[1]])
    cluster.wait("slurmctld", "scontrol ping | grep -q UP")
    assert alice(cluster) == 40
    cluster.settled(entries, **SYSTEMD)
    assert alice(cluster) == 140


@pytest.mark.one_version
def test_slurmctld_runs_again_whatever_fails(cluster):
    cluster.settled([charge("first", 40)])
    entries, stop = [charge("first", 40), charge()], RESTART["stop_command"]
    gone = f"pid=$(cat /run/slurm/slurmctld.pid); {stop}; while [ -e /proc/$pid ]; do sleep 0.05; done"
    for settings, message in [
        ({"stop_command": "echo no >&2; exit 3"}, "exited with 3: no"),
        ({"stop_command": "true", "restart_timeout": 1}, "still runs"),
        ({"stop_command": None}, "does not run systemd"),
        ({"stop_command": f"{gone}; mkdir {SAVED}/qos_usage.slurm-policy-staged"}, "No new qos_usage"),
    ]:
        assert message in cluster.settle(entries, **settings)["msg"]
        cluster.run(f"rmdir {SAVED}/qos_usage.slurm-policy-staged", check=False)
        assert alice(cluster) == 40
    assert "slurmctld is DOWN" in cluster.settle(entries, start_command="false")["msg"]
    assert "left slurmctld stopped" in cluster.settle(entries, check=True)["msg"]
    assert (cluster.settled(entries)["changed"], alice(cluster)) == (False, 140)


@pytest.mark.usually_on("24.11", "newest")
def test_usage_that_slurmctld_did_not_load_fails_the_run(cluster):
    start = f"chown root {SAVED}/assoc_usage; {RESTART['start_command']}"
    message = cluster.settle([charge()], start_command=start, restart_timeout=8)["msg"]
    # From 25.05, slurmctld does not start without the file.
    assert ("alice in physics has 0, not 100" if cluster.version < "25.05" else "slurmctld is DOWN") in message
    assert f"{STATE}/usage-backups/" in message


@pytest.mark.one_version
def test_a_layout_that_is_not_known_is_refused_before_the_restart(cluster):
    cluster.restart()
    pid = cluster.pid()
    for damage in (f"printf x >>{SAVED}/qos_usage", f"printf '\\177' | dd of={SAVED}/assoc_usage conv=notrunc"):
        cluster.run(damage)
        assert "has a layout that this collection does not know" in cluster.settle([charge()])["msg"]
    assert cluster.pid() == pid


@pytest.mark.one_version
def test_runs_at_the_same_time(cluster):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(cluster.settled, [[charge()]] * 4))
    assert (sorted(result["changed"] for result in results), alice(cluster)) == ([False, False, False, True], 100)


@pytest.mark.parametrize("between", ["slurmctld runs", "slurmctld stays down"])
@pytest.mark.one_version
def test_a_run_that_is_killed_at_any_step(cluster, between):
    job = cluster.finished("alice")
    cost, stays_down, was_down = cluster.usage()["alice"], between == "slurmctld stays down", 0

    def killed(entries, step):
        return cluster.is_killed(step, {"ledger": entries}, stays_down, {"usage_only": True}, **RESTART)

    for step in itertools.count(1):
        # Each round reverses the last round's entry and applies its own, in both files.
        entries = [{"id": f"e{step}", "job": job, "charge": f"0:{step:02}:00", "reason": "test"}]
        died = killed(entries, step)
        if stays_down:
            was_down += cluster.run("test -e /run/slurm/slurmctld.pid", check=False).returncode
        else:
            cluster.wait("the watchdog", f"flock -n {STATE}/lock scontrol ping | grep -q UP")
        # The recovery is killed at each of its steps too.
        for recovery_step in range(1, 8):
            if cluster.run(f"ls {SAVED}/*-staged", check=False).returncode == 0:
                assert killed(entries, recovery_step)
        cluster.settled(entries)
        usage = cluster.usage()
        assert (usage["alice"], usage["normal"]) == pytest.approx((cost + 60 * step,) * 2, abs=0.5), step
        cluster.run(f"rm -r {STATE}/usage-backups")  # or pruning them would add steps
        if not died:
            break
    # The journal's three writes and its copy's two, the stop of slurmctld, staging and renaming two files, and
    # opening and closing the run's entry in the history.
    assert (step - 1, was_down) == (12, 6 if stays_down else 0)


def test_the_warning_about_jobs_with_several_qos_is_true(cluster):
    cluster.sacctmgr(
        "add qos small MaxTRES=cpu=1 Priority=9", "add qos big", "modify account physics set qos=small,big"
    )
    job = cluster.submit("alice", f"-c 2 -q {'big' if cluster.version == '22.05' else 'big,small'}")
    cluster.await_job(job, "RUNNING big", "%T %q")
    cluster.wait("accounting", f"sacct -nX -j {job} | grep -q RUNNING")
    warned = f"several QOS: {job}." in notices(cluster.settled([charge()]))
    assert (warned, cluster.job(job, "%q")) == ((True, "small") if cluster.version == "24.11" else (False, "big"))

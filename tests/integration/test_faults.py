"""A bad day in the middle of a run. The error says how far it got, and a revert still restores the start."""

import itertools
import time

import pytest
from support.cluster import CONF, STATE
from support.gpus import PREEMPTION, protected
from support.kills import BACKWARDS, FORWARDS, STRIDE, kills
from support.node_limits import limited
from support.playbooks import Site

A = {
    "qos": {"old": {"priority": 1}},
    "accounts": {"physics": {"qos": ["old"], "users": ["alice"]}, "gone": {"users": ["dave"]}},
}
B = {
    "qos": {"new": {"priority": 2}},
    "accounts": {"physics": {"qos": ["new"], "users": ["alice", "bob"]}},
    "partitions": {"gpu1": {"deny_qos": ["new"]}},
}
FILES = "find /etc/slurm /etc/slurm-policy /usr/local/lib/slurm-policy /usr/local/sbin /etc/systemd/system/slurm-p*"
FILES += " ! -path '*__pycache__*' | sort"


def once(condition, action):
    """A hook for the spy."""
    return f'case "$*" in {condition}) mkdir /tmp/struck 2>/dev/null && {{ {action}; }} >/dev/null ;; esac'


def assert_a_revert_restores(cluster, before):
    cluster.converge(A)
    assert cluster.policy() == before


@pytest.fixture
def before(cluster):
    cluster.apply(A)
    return cluster.policy()


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
@pytest.mark.parametrize("daemon", ["slurmdbd", "mariadbd"])
@pytest.mark.one_version
def test_accounting_stops_or_hangs(cluster, before, daemon, signal):
    began = time.monotonic()
    result = cluster.attempt(B, command_timeout=4, **cluster.spy(once("'-i add user'*", f"pkill -{signal} {daemon}")))
    assert time.monotonic() - began < 60
    assert "`sacctmgr -i add user name=bob" in result["msg"]
    assert "stopped halfway. Some additions and changes may have been made. slurm.conf is unchanged" in result["msg"]
    assert (result["changed"], result["commands"][-1].split()[2:4]) == (True, ["add", "user"])
    if signal == "STOP":
        cluster.run(["pkill", "-CONT", daemon])
    else:
        cluster.start(daemon)
    cluster.wait("slurmdbd", "sacctmgr -nP show qos | grep -q normal")
    cluster.restart()
    assert_a_revert_restores(cluster, before)


@pytest.mark.one_version
def test_the_disk_of_slurm_conf_is_full(cluster, before):
    cluster.run("cp -a /etc/slurm /tmp/etc; mount -t tmpfs -o size=64k full /etc/slurm; cp -a /tmp/etc/. /etc/slurm")
    cluster.run("cat /dev/zero >/etc/slurm/filler", check=False)
    files, conf = cluster.run("ls -A /etc/slurm").stdout, cluster.read(CONF)
    said = cluster.attempt(B)["msg"]
    assert ("could not be replaced, and is as it was" in said, "No space left" in said) == (True, True)
    assert "nothing was removed" in said
    assert (cluster.run("ls -A /etc/slurm").stdout, cluster.read(CONF)) == (files, conf)
    cluster.restart()
    assert_a_revert_restores(cluster, before)


@pytest.mark.one_version
def test_the_state_directory_fills_up_during_the_run(cluster, before):
    cluster.run(f"cp -a {STATE} /tmp/state; mount -t tmpfs -o size=256k small {STATE}; cp -a /tmp/state/. {STATE}")
    said = cluster.attempt(B, **cluster.spy(once("'-i delete'*", f"cat /dev/zero >{STATE}/filler 2>&1")))["msg"]
    assert ("No space left" in said, "All is done but" in said) == (True, True)
    cluster.run(f"rm {STATE}/filler")
    assert_a_revert_restores(cluster, before)


@pytest.mark.one_version
def test_slurm_conf_is_edited_during_the_run(cluster, before):
    result = cluster.attempt(B, **cluster.spy(once("'-i add'*", f"echo '# mine' >>{CONF}")))
    assert f"Somebody changed {CONF} during this run" in result["msg"]
    cluster.converge(B)
    cluster.converge(A)
    assert cluster.policy() == [*before, "# mine\n"]


@pytest.mark.parametrize(
    ("edit", "needs"),
    [
        ("add user carol account=gone", "association carol in gone needs account gone"),
        ("add account below parent=gone", "account below needs account gone"),
        ("add user dave account=root", "association dave in root needs user dave"),
        ("add account other qos=old", "account other needs QOS old"),
    ],
    ids=["a member", "a child", "an association", "a list"],
)
@pytest.mark.one_version
def test_what_is_added_by_hand_during_the_run_is_not_removed_with_its_base(cluster, before, edit, needs):
    result = cluster.attempt({**B, "partitions": {}}, **cluster.spy(once("'-i add'*", f"/usr/bin/sacctmgr -i {edit}")))
    assert f"Somebody changed Slurm during this run: {needs}" in result["msg"]
    cluster.converge(A)
    added = set(cluster.policy()) - set(before)
    assert (set(before) <= set(cluster.policy()), any(edit.split()[2] in row for row in added)) == (True, True)


@pytest.mark.one_version
def test_what_is_added_by_hand_during_the_reconfigure_is_not_removed_either(cluster, before):
    hook = once("reconfigure", "/usr/bin/sacctmgr -i add user carol account=gone")
    assert "association carol in gone needs account gone" in cluster.attempt(B, **cluster.spy(hook))["msg"]


@pytest.mark.one_version
def test_a_read_back_serves_as_the_check_before_a_removal_that_follows_at_once(cluster, before):
    cluster.apply({**B, "partitions": {}}, **cluster.spy())
    calls = ["write" if "-i" in argv else "read" for argv in cluster.spied() if {"-i", "OnlyDefaults"} & set(argv)]
    assert [len(list(row)) for call, row in itertools.groupby(calls) if call == "read"] == [1, 1, 1, 1]


@pytest.mark.one_version
def test_a_node_that_is_out_of_reach_catches_up(start, tmp_path):
    cluster = start(separate_conf=True)
    site, original = Site(tmp_path, cluster.inventory.read_text()), cluster.read(CONF)
    site.declare("{slurm_policy_cluster: phoebe, slurm_policy_partitions: {gpu1: {deny_qos: [normal]}}}")
    (cluster.folder / "gpu1.stat").rename(tmp_path / "away")
    output, report = site.apply(fails=True)
    (tmp_path / "away").rename(cluster.folder / "gpu1.stat")
    assert ("[gpu1]: UNREACHABLE" in output, report["status"]) == (True, "applied")
    line = "Not reached, or failed: gpu1. These may lack the changes to slurm.conf, until the next run reaches them."
    assert (" ".join(output.split()).count(line), report["warnings"].count(line)) == (1, 1)
    assert [cluster.read(CONF, host) == original for host in ("ctl", "gpu1", "gpu2")] == [False, True, False]
    assert site.apply()[1]["commands"] == []
    assert cluster.read(CONF, "gpu1") == cluster.read(CONF)


@pytest.mark.parametrize("switch", ["on", "off"])
@pytest.mark.usually_on("newest")
def test_a_run_with_features_is_killed_at_any_write(start, version, switch):
    cluster = start(settings=PREEMPTION)
    plain = {**protected(), "qos": {"shared": {}}, "protected_gpus": None}
    full = {**limited(protected()), "partitions": {"gpu": {"deny_qos": ["normal"]}}}
    first, second = (plain, full) if switch == "on" else (full, plain)

    def state():
        return [*cluster.policy(), *cluster.run(FILES, check=False).stdout.split()]

    cluster.apply(second)
    states = {FORWARDS: state()}
    cluster.apply(first)
    states[BACKWARDS] = state()
    first_step = 1 if version == "24.11" else 1 + STRIDE // 2  # so that the versions are killed at different writes
    for step, way in kills(itertools.count(first_step, STRIDE)):
        if not cluster.is_killed(step, second):
            assert step > 15
            return
        cluster.restart()
        with cluster.time_limit(60):
            ran = cluster.run("srun -D/ -G1 echo ran", user="alice")
        assert ran.stdout == "ran\n", (step, ran)
        cluster.await_queue([], "%i")
        cluster.apply(second if way == FORWARDS else first)
        assert state() == states[way], (step, way)
        cluster.apply(first)

"""What holds for every run: a true preview, fixed reads, one at a time, and safe to kill."""

import json
import random
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.cluster import CONF, STATE
from support.kills import BACKWARDS, FORWARDS, kill_before_command, kills
from support.random_policy import BY_HAND, SEEDS, applicable, with_reservations_and_more

A = {
    "qos": {"old": {"priority": 1}},
    "accounts": {
        "physics": {"qos": ["old"], "default_qos": "old", "users": {"alice": {}, "carol": {"max_jobs": 1}}},
        "gone": {"users": ["alice", "dave"]},
    },
    "partitions": {"gpu1": {"deny_qos": ["old"]}},
}
B = {
    "qos": {"new": {"preempt": ["normal"]}, "normal": {"priority": 2}},
    "accounts": {
        "science": {"qos": ["new"]},
        "physics": {"parent": "science", "default_qos": "new", "users": {"alice": {"partitions": ["gpu1"]}, "bob": {}}},
    },
    "users": {"bob": {"admin_level": "operator", "wckeys": ["k"]}},
    "partitions": {"gpu": {"qos": "new"}},
}
FILES = f"find /etc/slurm {STATE} -printf '%p %s %T@\\n' 2>&1 | sort"


def writes(log):
    return [argv for argv in log if argv[1] in ("-i", "reconfigure", "update") or argv[0] == "sbatch"]


@pytest.mark.usually_on("24.11", "newest")
def test_check_mode_writes_nothing_and_lists_what_the_real_run_executes(cluster):
    probes = [{"user": "root", "expect": "accepted"}]
    for policy in (A, B, {}):
        before = cluster.policy(), cluster.run(FILES).stdout, cluster.show("transactions")
        preview = cluster.preview({**policy, "probes": probes}, **cluster.spy())
        assert writes(cluster.spied()) == []
        assert (cluster.policy(), cluster.run(FILES).stdout, cluster.show("transactions")) == before
        assert (preview["changed"], preview["probes"][0]["outcome"]) == (True, "not_run")
        cluster.apply(policy, **cluster.spy())
        assert [shlex.join(argv) for argv in writes(cluster.spied())] == preview["commands"]


@pytest.mark.usually_on("24.11", "newest")
def test_the_listed_commands_do_the_same_in_a_shell(start):
    ours, theirs = start(), start()
    accounts = {f"a{n}": {"description": f"$(no) `{n}`", "users": {f"u{n}": {"max_jobs": n}}} for n in range(25)}
    theirs.run(["sh", "-e"], stdin="\n".join(ours.apply({**A, "accounts": accounts, "partitions": {}})["commands"]))
    assert theirs.policy() == ours.policy()


@pytest.mark.usually_on("24.11")
def test_the_number_of_commands_does_not_grow_with_the_cluster(cluster):
    def policy(count, jobs):
        users = [
            {f"u{n}": {"max_jobs": jobs} for n in range(start, count, count // 20)} for start in range(count // 20)
        ]
        return {"accounts": {f"a{n}": {"users": members} for n, members in enumerate(users)}, "max_removals": 5000}

    counts = []
    for count in (20, 2000):
        assert len(cluster.apply(policy(count, 1))["commands"]) < 45
        assert len(cluster.show("assoc format=User")) == count + count // 20 + 2
        assert not cluster.apply(policy(count, 1), **cluster.spy())["changed"]
        counts.append(len(cluster.spied()))
    assert counts[0] == counts[1] < 15
    assert len(cluster.apply(policy(2000, 2))["commands"]) == 4
    assert cluster.show("assoc format=MaxJobs").count("2") == 2000


@pytest.mark.usually_on("22.05", "newest")
def test_a_run_that_is_killed_after_any_command_is_completed_or_reverted(cluster):
    cluster.sacctmgr("add account physics fairshare=3", "add user alice account=physics")
    found = cluster.policy()
    cluster.apply(A)
    states = {BACKWARDS: cluster.policy()}
    commands = cluster.apply(B)["commands"]
    states[FORWARDS] = cluster.policy()
    cluster.apply(A)
    assert len(commands) > 12
    # Where the ways take turns, two versions together cover both ways after each command.
    ways = (FORWARDS, BACKWARDS) if cluster.version == "22.05" else (BACKWARDS, FORWARDS)
    for survivors, way in kills(range(len(commands) + 1), ways):
        hook = f"""case "$1" in -i | reconfigure)
            [ {survivors} != 0 ] && "/usr/bin/$name" "$@" && echo >>/spy/done
            [ "$(wc -l </spy/done)" != {survivors} ] || kill -9 $PPID
            exit 0
        esac"""
        cluster.write("/spy/done", "")
        assert cluster.attempt(B, **cluster.spy(hook)) is None
        cluster.apply(B if way == FORWARDS else A)
        assert cluster.policy() == states[way], commands[:survivors]
        cluster.apply(A)
    cluster.apply({})
    assert cluster.policy() == found


def test_a_default_account_that_is_lost_in_a_killed_run_comes_back(cluster):
    cluster.sacctmgr("add account a,physics", "add user alice account=physics", "add user alice account=a")
    cluster.sacctmgr("add user alice account=physics partition=gpu1")
    policy = {"accounts": {"physics": {"users": {"alice": {"partitions": {"*": {"state": "absent"}, "gpu1": {}}}}}}}
    hook = '[ "$2" != delete ] || { /usr/bin/sacctmgr "$@"; kill -9 $PPID; exit; }'
    assert cluster.attempt(policy, **cluster.spy(hook)) is None
    assert cluster.show("user alice format=DefaultAccount") != ["physics"]
    cluster.converge(policy)
    assert (cluster.show("user alice format=DefaultAccount"), len(cluster.show("account"))) == (["physics"], 3)


@pytest.mark.one_version
def test_a_default_wckey_that_a_killed_run_was_to_remove_stays(cluster):
    without = {"accounts": {"physics": {"users": ["alice"]}}}
    policy = {**without, "users": {"alice": {"wckeys": ["k1"]}}}
    cluster.converge(policy)
    assert cluster.attempt(without, **cluster.spy('[ "$1" != -i ] || { kill -9 $PPID; exit; }')) is None
    assert cluster.preview(policy)["changes"] == []
    cluster.converge({**policy, "qos": {"q": {}}})
    assert cluster.show("user alice format=DefaultWCKey") == ["k1"]
    cluster.converge(without)
    assert cluster.show("wckey format=WCKey") == []


@pytest.mark.usually_on("24.11")
@pytest.mark.parametrize(
    "ends",
    [
        [("ab", ["k1", "k2"], "a|k1"), ("b", ["k2"], "b|k2")],
        [("a", ["k2"], "a|k2"), ("a", ["k1", "k2", "k3"], "a|k2")],
    ],
    ids=["handed over", "kept"],
)
def test_undeclared_defaults_follow_the_inventory_that_comes_after_a_killed_run(cluster, ends):
    def policy(accounts, wckeys, __):
        return {"accounts": {name: {"users": ["alice"]} for name in accounts}, "users": {"alice": {"wckeys": wckeys}}}

    for start, goal in (ends, ends[::-1]):
        cluster.apply(policy(*start))
        for victim in range(len(cluster.preview(policy(*goal))["commands"])):
            for then in (start, goal):
                kill_before_command(cluster, victim, policy(*goal))
                cluster.apply(policy(*then))
                assert cluster.show("user alice format=DefaultAccount,DefaultWCKey") == [then[-1]], victim
                if then is goal:
                    cluster.apply(policy(*start))


@pytest.mark.one_version
def test_a_lock_keeps_two_runs_apart(cluster):
    cluster.apply({})
    hook = '[ "$1" != -i ] || { touch /tmp/inside; while [ ! -e /tmp/go ]; do sleep 0.05; done; }'
    with ThreadPoolExecutor() as pool:
        first = pool.submit(cluster.apply, A, **cluster.spy(hook))
        cluster.wait("the first run to write", "test -e /tmp/inside")
        refusals = [cluster.attempt(A, check=check, lock_timeout=0) for check in (True, False)]
        second = pool.submit(cluster.apply, A)
        cluster.run("touch /tmp/go")
    assert ["Another run has held" in result["msg"] for result in refusals] == [True, True]
    assert (first.result()["changed"], second.result()["changed"]) == (True, False)


WITH_A_NODE = {"play": {"hosts": ["ctl", "gpu1"]}}


@pytest.mark.one_version
def test_a_paused_run_keeps_others_out_until_it_resumes_or_is_given_up(cluster):
    cluster.run("rm /run/slurm/slurmctld.pid")  # as on a host that only has Slurm's commands
    token = cluster.apply(A, request=WITH_A_NODE)["paused"]
    assert (cluster.show("qos old format=Name"), "DenyQos" in cluster.read(CONF)) == (["old"], False)
    assert "Another run has held" in cluster.attempt(B, lock_timeout=0)["msg"]
    assert cluster.apply({}, request={"resume": token})["commands"] == ["scontrol reconfigure"]

    token = cluster.apply(B, request=WITH_A_NODE)["paused"]
    cluster.write(f"{STATE}/paused.json", json.dumps({**json.loads(cluster.read(f"{STATE}/paused.json")), "until": 0}))
    cluster.converge(A)
    assert "Another run took over" in cluster.attempt({}, request={"resume": token})["msg"]


@pytest.mark.one_version
def test_a_record_that_cannot_be_trusted_stops_the_run(cluster):
    cluster.apply(A)
    good = cluster.read(f"{STATE}/record.json")
    for text, message in [
        (good[:-40], "is damaged"),
        ('{"format": 1}', "is damaged"),
        ("[]", "is damaged"),
        (good.replace('"format": 1', '"format": 3'), "from a newer hpc_policy.slurm"),
        (good.replace('"phoebe"', '"other"'), "is of cluster other"),
    ]:
        cluster.write(f"{STATE}/record.json", text)
        assert message in cluster.refused(B)
        assert cluster.read(f"{STATE}/record.json") == text
    cluster.run(["rm", f"{STATE}/record.json"])
    assert "is missing, though earlier runs" in cluster.refused(B)


@pytest.mark.one_version
def test_a_full_state_directory_stops_the_run_before_it_writes(cluster):
    cluster.run("mkdir /small; mount -t tmpfs -o size=4k small /small; head -c 4096 /dev/zero >/small/filler")
    before = cluster.policy()
    assert "No space left" in cluster.attempt(A, state_dir="/small/state")["msg"]
    assert cluster.policy() == before


@pytest.mark.parametrize("daemon", ["slurmdbd", "mariadbd", "slurmctld"])
@pytest.mark.usually_on("24.11", "newest")
def test_a_daemon_that_is_down_is_an_error_and_never_an_empty_cluster(cluster, daemon):
    cluster.apply(A)
    cluster.stop(daemon)
    result = cluster.attempt(A, check=True, command_timeout=20)
    assert (result["failed"], "changes" in result) == (True, False)
    assert ("slurmctld" if daemon == "slurmctld" else "slurmdbd") in result["msg"]


def test_a_cluster_with_slurms_own_defaults_and_names_that_keep_their_case(start):
    cluster = start(settings=["PriorityType=priority/basic", "AccountingStorageEnforce=associations"])
    cluster.stop("slurmdbd")
    cluster.run("sed -i s/TrackWCKey=yes/Parameters=PreserveCaseUser/ /etc/slurm/slurmdbd.conf")
    cluster.start("slurmdbd")
    before = cluster.policy()
    for policy in (A, B, {"accounts": {"Lab": {"users": {"Erin": {"max_jobs": 1}}, "coordinators": ["Erin"]}}}):
        cluster.converge(policy)
    assert cluster.show("assoc account=lab format=User,MaxJobs") == ["|", "Erin|1"]
    assert "would take ERIN for its user Erin" in cluster.refused({"accounts": {"lab": {"users": ["ERIN"]}}})
    cluster.converge({})
    assert cluster.policy() == before
    entry = {"id": "c", "account": "root", "charge": {"raw_usage": 1}, "reason": "test"}
    assert "counts no usage" in cluster.settle([entry])["msg"]


@pytest.mark.one_version
def test_a_run_in_slices_does_what_one_in_a_piece_does(cluster):
    cluster.apply(A)
    planned, request = cluster.preview(B)["commands"], {"slice_seconds": 0.001}
    results = [cluster.apply(B, request=request)]
    while "paused" in results[-1]:
        results.append(cluster.apply({}, request={**request, "resume": results[-1]["paused"]}))
    assert [command for result in results for command in result.get("commands", ())] == planned
    left = [result["progress"]["left"] for result in results[:-1]]
    assert (len(left) > 8, left, cluster.preview(B)["changes"]) == (True, sorted(set(left), reverse=True), [])


def assert_that_every_kill_is_survived(cluster, first, second):
    """Kills the run from one inventory to the other before each command."""
    cluster.apply(first)
    states = {BACKWARDS: cluster.everything()}
    commands = cluster.apply(second)["commands"]
    states[FORWARDS] = cluster.everything()
    cluster.apply(first)
    assert len(commands) > 8
    ways = (FORWARDS, BACKWARDS) if cluster.version == "22.05" else (BACKWARDS, FORWARDS)
    for victim, way in kills(range(len(commands)), ways):
        kill_before_command(cluster, victim, second)
        cluster.apply(second if way == FORWARDS else first)
        assert cluster.everything() == states[way], (way, commands[victim])
        cluster.apply(first)


@pytest.mark.usually_on("22.05", "newest")
def test_a_run_with_reservations_and_licenses_is_killed_after_any_command(cluster):
    def policy(cores, day, licenses):
        course = {"start": f"2090-01-0{day}", "duration": "1:00:00", "repeat": "daily", "until": f"2090-02-0{day}"}
        course.update(nodes="gpu1", users=["root"], licenses=dict.fromkeys(licenses, 1))
        return {
            "partitions": {"gpu2": {"max_time": f"{day}-0"}},
            "licenses": {name: {"count": 10 * day} for name in licenses},
            "reservations": {"course": course, f"day{day}": {**course, "start": "2090-01-09T12:00", "licenses": {}}}
            | ({"adopted": {"core_count": cores}} if cores else {}),
        }

    cluster.run(BY_HAND)
    cluster.run(
        "scontrol create ReservationName=adopted StartTime=2080-01-01 Duration=9 Nodes=gpu1 CoreCnt=1 Users=root"
    )
    first, second = policy(0, 1, ["matlab", "vcs@flex", "old@flex"]), policy(4, 2, ["stata", "vcs@flex"])
    found = cluster.everything()
    assert_that_every_kill_is_survived(cluster, first, second)
    cluster.apply({})
    assert cluster.everything() == found


@pytest.mark.usually_on("newest")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_run_between_random_inventories_is_killed_after_any_command(cluster, version, seed):
    def with_both(rng, policy):
        while True:
            more = with_reservations_and_more(rng, policy)
            if more["licenses"] and any(one["start"] > "2089" for one in more["reservations"].values()):
                return more

    rng = random.Random(f"kills {version} {seed}")
    cluster.run(BY_HAND)
    found = cluster.everything()
    first, second = (applicable(cluster, rng, more=with_both) for _ in range(2))
    assert_that_every_kill_is_survived(cluster, first, second)
    cluster.apply({"max_removals": 1000})
    assert cluster.everything() == found


@pytest.mark.one_version
def test_an_inventory_without_reservations_and_licenses_does_not_read_them(cluster):
    cluster.run(BY_HAND)
    cluster.converge(A, exclusive=["qos", "accounts", "partitions"], **cluster.spy())
    assert [call for call in cluster.spied() if {"resource", "reservation", "licenses"} & set(call)] == []
    assert '"format": 1' in cluster.read(f"{STATE}/record.json")
    cluster.converge({**A, "licenses": {"matlab": {"count": 1}}})
    assert '"format": 2' in cluster.read(f"{STATE}/record.json")

"""Replays of real jobs, against what Slurm then does with the same jobs under the proposed policy."""

import copy
import os
import random
import re
import time

import pytest
from support.past_jobs import insert, made_up
from support.queues import apply_and_await, settled_queue, submit_all
from support.random_limits import (
    GRES,
    SETTINGS,
    random_limits,
    random_request,
    without_limits,
    without_what_depends_on_time_or_nodes,
)
from support.replays import ago, jobs_of, past_runs, replayed, waits_of

from plugins.module_utils._model.past_jobs import unpacked_rows

SEEDS, ROUNDS = int(os.environ.get("SEEDS", "1")), int(os.environ.get("REPLAY_ROUNDS", "2"))


def await_records(cluster, count):
    """Until accounting has so many runs, and all have ended."""
    cluster.wait("an empty queue", '[ -z "$(squeue -h)" ]')
    cluster.wait("accounting", f"[ $(sacct -aXDnP -S now-1hour -o end,qosraw | grep -c ':.*|[1-9]') = {count} ]")


def workload(rng, policy, version):
    requests = []
    while len(requests) < 30:
        one = random_request(rng)._replace(tasks=rng.choice([0, 0, 0, 0, 2, 3]))
        account = one.account or policy["users"][one.user]["default_account"]
        is_open = one.user in policy["accounts"][account]["users"] and (account != "top" or one.partition == "p1")
        is_told_apart = one.qos != "normal" or version != "22.05"
        if is_open and is_told_apart and (one.partition != "p3" or account in ("mid", "other")):
            requests.append(one)
    return requests


def ids_of(request, answer):
    number = answer.split()[-1]
    return [f"{number}_{task}" for task in range(request.tasks)] or [number]


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.usually_on("22.05", "newest")
def test_slurm_refuses_and_holds_the_jobs_that_the_replay_names(start, seed):
    cluster, rng = start(settings=SETTINGS, gres=GRES), random.Random(seed)
    cluster.sacctmgr("add qos marker")
    present = without_limits(random_limits(rng))
    apply_and_await(cluster, present, 100)
    requests = workload(rng, present, cluster.version)
    ids = [ids_of(one, answer) for one, answer in zip(requests, submit_all(cluster, requests))]
    cluster.await_queue(["RUNNING"] * sum(map(len, ids)), "%T")
    settled_queue(cluster)
    cluster.run("scancel --state=RUNNING")
    await_records(cluster, sum(map(len, ids)))

    past = past_runs(cluster, ago(cluster, "1 hour"))
    same = replayed(cluster, present, past)
    assert [same[part] for part in ("jobs", "refused", "delayed")] == [sum(map(len, ids)), [], []]
    policies = [random_limits(rng) for _ in range(ROUNDS)]
    policies[::2] = map(without_what_depends_on_time_or_nodes, policies[::2])
    replays = [replayed(cluster, policy, past) for policy in policies]
    for number, (policy, replay) in enumerate(zip(policies, replays)):
        apply_and_await(cluster, policy, number)
        answers = submit_all(cluster, requests)
        settled_queue(cluster)
        states = dict(row.split() for row in cluster.queue())
        fates = {
            old: states.get(new, "refused")
            for request, own, answer in zip(requests, ids, answers)
            for old, new in zip(own, ids_of(request, answer))
        }
        assert jobs_of(replay, "refused") == {job for job in fates if fates[job] == "refused"}, policy
        if number % 2 == 0:
            assert jobs_of(replay, "delayed") == {job for job in fates if fates[job] == "PENDING"}, policy
        cluster.run("scancel --state=PENDING; scancel --state=RUNNING")
        cluster.wait("an empty queue", '[ -z "$(squeue -h)" ]')
    assert all(any(replay[fate] for replay in replays) for fate in ("refused", "delayed"))


def submit_the_known_ones(cluster):
    """Alice has three GPUs in use at once, and bob runs three tasks at once."""
    singles = [cluster.submit("alice", "-t5 --gres=gpu:1", f"sleep {seconds}") for seconds in (5, 8, 1)]
    array = cluster.submit("bob", "-t5 --array=1-3", "sleep 5")
    return [*singles, *(f"{array}_{task}" for task in (1, 2, 3))]


def times_of(cluster):
    rows = cluster.run("SLURM_TIME_FORMAT=%s sacct -aXnP -S now-1hour -o jobid,start,end").stdout.split()
    return {job: (int(start), int(end)) for job, start, end in (row.split("|") for row in rows)}


@pytest.mark.usually_on("newest")
def test_known_delays(cluster):
    present = {"qos": {"normal": {}}, "accounts": {"lab": {"users": {"alice": {}, "bob": {}}}}}
    cluster.apply(present)
    first, _, third, *tasks = submit_the_known_ones(cluster)
    await_records(cluster, 6)
    proposed = copy.deepcopy(present)
    proposed["qos"]["normal"] = {"max_tres_per_user": {"gres/gpu": 2}}
    proposed["accounts"]["lab"]["users"]["bob"] = {"max_jobs": 2}

    replay, times = replayed(cluster, proposed, past_runs(cluster, ago(cluster, "1 hour"))), times_of(cluster)
    assert waits_of(replay) == {
        third: times[first][1] - times[third][0],
        tasks[2]: min(times[task][1] for task in tasks[:2]) - times[tasks[2]][0],
    }
    assert {row["user"]: row["reasons"][0]["reason"] for row in replay["delayed"]} == {
        "alice": "max_tres_per_user of QOS normal is gres/gpu=2",
        "bob": "max_jobs of association bob in lab is 2",
    }
    assert {(row["who"], row["most"], row["after"]) for chart in replay["limits"] for row in chart["rows"]} == {
        ("alice", 3, 2),
        ("bob in lab", 3, 2),
    }

    cluster.apply(proposed)
    cluster.wait("the policy", "scontrol -o show assoc_mgr flags=assoc users=bob | grep -q 'MaxJobs=2('")
    again = submit_the_known_ones(cluster)
    await_records(cluster, 12)
    times = times_of(cluster)
    assert [times[job][0] >= min(times[one][1] for one in again[:2]) for job in again[:3]] == [False, False, True]
    assert [times[job][0] >= min(times[one][1] for one in again[3:5]) for job in again[3:]] == [False, False, True]


def test_requeues_heterogeneous_jobs_defaults_and_what_is_gone(cluster):
    lab = {"qos": ["normal", "old", "new"], "default_qos": "normal", "users": ["alice", "bob", "carol", "dave"]}
    cluster.apply({"qos": {"old": {}, "new": {}}, "accounts": {"lab": lab}})
    requeued = cluster.submit("alice", "-t5 -c3 --requeue", '[ -n "$SLURM_RESTART_COUNT" ] || sleep 600')
    both = cluster.submit("bob", "-t5 -c2 : -t5 -c1", "true # a|b\n99|1|1|2|bob|lab|gpu|normal")
    of_gone = [cluster.submit("carol", "-t5 -c4", "true"), cluster.submit("bob", "-t5 -c4 -q old", "true")]
    untimed, timed = (cluster.submit("dave", option, "true") for option in ("", "-t 7-00:00:00"))
    cluster.await_job(requeued, "RUNNING")
    cluster.run(["scontrol", "requeue", requeued])
    cluster.start_again(requeued)
    await_records(cluster, 8)
    lab.update(qos=["normal", "new"], users=["alice", "bob", "dave"])
    cluster.apply({"qos": {"new": {}}, "accounts": {"lab": lab}})

    strict = {"flags": ["DenyOnLimit"], "max_tres_per_user": {"cpu": 2}, "max_wall": "01:00:00"}
    proposed = {"qos": {"new": strict}, "accounts": {"lab": {**lab, "default_qos": "new"}}}
    replay = replayed(cluster, proposed, past_runs(cluster, ago(cluster, "1 hour")))
    assert replay["jobs"] == 7
    assert {row["user"]: row["jobs"] for row in replay["refused"]} == {
        "alice": [requeued],
        "bob": [f"{both}+0", f"{both}+1"],
        "dave": [timed],
    }
    assert jobs_of(replay, "delayed").isdisjoint([*of_gone, untimed])
    notes = "\n".join(replay["notes"])
    assert "Not judged: 2 jobs" in notes
    assert "1 job that had the default limit" in notes
    assert ("5 jobs that ran under the default QOS" in notes) == (cluster.version == "22.05")

    cluster.apply(proposed)
    cluster.await_job(cluster.submit("dave", "-H"), "new 1:00:00", "%q %l")
    for user, options in (("alice", "-t5 -c3"), ("bob", "-t5 -c2 : -t5 -c1"), ("dave", "-t 7-00:00:00")):
        assert cluster.run(f"sbatch -D/ {options} --wrap=true", user=user, check=False).returncode == 1


@pytest.mark.usually_on("22.05", "newest")
def test_slices_keep_the_limit_of_slurmdbd_and_have_each_job_once(cluster):
    cluster.apply({"accounts": {"lab": {"users": ["alice", "bob"]}}})
    now = int(time.time())
    jobs = made_up(3000, [("lab", "alice"), ("lab", "bob")], now - 3 * 86400, now - 60)
    insert(cluster, jobs)
    cluster.run("echo MaxQueryTimeRange=06:00:00 >>/etc/slurm/slurmdbd.conf; sacctmgr -i reconfigure")
    cluster.wait("slurmdbd", "sacctmgr show config | grep -q 'MaxQueryTimeRange.*06:00:00'")
    # slurmdbd refuses a result of some gigabytes. Here, that happens once to a small one.
    once = '[ "$name" != sacct ] || ! mkdir /spy/once 2>&- || { echo "Query result exceeds size limit" >&2; exit 1; }'

    past = past_runs(cluster, ago(cluster, "2 days"), **cluster.spy(once))
    rows, _ = unpacked_rows(past.slices)
    expected = [(job.number, -1 if job.task is None else job.task) for job in jobs if job.end >= past.since]
    assert sorted(row[:2] for row in rows) == expected
    calls = [" ".join(argv) for argv in cluster.spied() if argv[0] == "sacct"]
    windows = [[int(moment) for moment in re.findall(r"time=uts(\d+)", call)] for call in calls]
    assert max(end - start for start, end in windows) <= 6 * 3600
    assert len(windows) < 16

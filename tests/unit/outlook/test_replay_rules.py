"""The replay, against a slow one that asks for each job's verdict in each second, and on cases worked out by hand."""

import random
from dataclasses import replace

import pytest
from support.policies import FACTS, effective
from support.random_limits import random_limits, random_request, without_limits, without_what_depends_on_time_or_nodes
from support.replays import jobs_of, waits_of

from plugins.module_utils._limits.effective import Place
from plugins.module_utils._limits.replay.replay import replay
from plugins.module_utils._limits.replay.sides import Sides
from plugins.module_utils._limits.usage import Usage
from plugins.module_utils._limits.verdict import REFUSED, STARTS, at_submission, in_queue, may_be_at_fault
from plugins.module_utils._model.cluster import Job
from plugins.module_utils._model.objects import Key
from plugins.module_utils._model.past_jobs import Shape, packed_slice, unpacked_rows
from plugins.module_utils._model.tres import canonical

HOUR = 3600
USUAL = Shape("", 1, "alice", "lab", "p1", "normal", 60, "cpu=4,node=1", "cpu=4,node=1", False, False, True)


def run(number, start, end, part=-1, submitted=None, **shape):
    return number, part, start if submitted is None else submitted, start, end, USUAL._replace(**shape)


def replayed(old, new, runs, facts=FACTS, names=()):
    word = packed_slice([(*one[:-1], index) for index, one in enumerate(runs)], [one[-1] for one in runs])
    sides = Sides(effective(old).state, effective(new).state, facts, dict(names), {}, None, False)
    return replay(sides, *unpacked_rows([word] if runs else []))


def lab(normal=(), **fields):
    return {"qos": {"normal": dict(normal)}, "accounts": {"lab": {"users": ["alice", "bob"], **fields}}}


def job_at(policy, request):
    association = policy.association(request.user, request.account, request.partition)
    place = Place(association, request.partition, request.qos or "normal")
    where = request.user, association.name, (request.partition,), (place.qos,)
    return Job("", "", *where, pending=True, minutes=request.minutes, tres=request.tres), place


def second_by_second(policy, past):
    """The start of each job, None if it never starts, or REFUSED. `past` has requests with their three times."""
    jobs, fates, queue = [job_at(policy, one[0]) for one in past], {}, {}

    def usage():
        return Usage(policy, [(replace(jobs[n][0], pending=n not in fates), jobs[n][1].association) for n in queue])

    for now in range(sum(end - start for _, _, start, end in past) + 100):
        queue = {number: end for number, end in queue.items() if end is None or end > now}
        for number in (number for number, one in enumerate(past) if one[1] == now):
            verdict = at_submission(policy, usage(), *jobs[number])
            if verdict.outcome == REFUSED:
                fates[number] = REFUSED
            else:
                is_hopeless = in_queue(policy, Usage(policy), *jobs[number]).outcome != STARTS
                queue[number] = past[number][3] if is_hopeless else None
        waiting = [number for number in queue if number not in fates and past[number][2] <= now]
        for number in sorted(waiting, key=lambda number: (past[number][2], number)):
            if in_queue(policy, usage(), *jobs[number]).outcome == STARTS:
                fates[number], queue[number] = now, now + past[number][3] - past[number][2]
    return [fates.get(number) for number in range(len(past))]


@pytest.mark.parametrize("seed", range(30))
def test_it_is_what_the_verdicts_give_second_by_second(seed):
    rng = random.Random(seed)
    new = without_what_depends_on_time_or_nodes(random_limits(rng))
    old = without_what_depends_on_time_or_nodes(random_limits(rng)) if seed % 3 == 0 else without_limits(new)
    before, after, past = effective(old), effective(new), []
    while len(past) < 40:
        request, submitted = random_request(rng), rng.randrange(30)
        start = submitted + rng.randrange(5)
        if job_at(before, request)[1].association in before.state:
            past.append((request._replace(qos=request.qos or "normal"), submitted, start, start + rng.randint(1, 15)))
    runs = []
    for number, (request, submitted, start, end) in enumerate(past):
        job, tres = job_at(before, request)[0], canonical(request.tres)
        place = {"user": job.user, "account": job.account, "partition": request.partition, "qos": request.qos}
        size = {"minutes": job.minutes, "requested": tres, "allocated": tres}
        runs.append(run(number, start, end, submitted=submitted, names_qos=True, **place, **size))

    found = replayed(old, new, runs)
    fates = enumerate(zip(second_by_second(before, past), second_by_second(after, past)))
    worse = {str(number): (was, now) for number, (was, now) in fates if was not in (None, REFUSED)}
    assert jobs_of(found, "refused") == {job for job, (_, now) in worse.items() if now == REFUSED}
    assert waits_of(found) == {
        job: now and now - was for job, (was, now) in worse.items() if now is None or (now != REFUSED and now > was)
    }
    same = replayed(new, new, runs)
    assert [same[part] for part in ("refused", "delayed", "cut_short", "limits")] == [[], [], [], []]


@pytest.mark.parametrize("seed", range(20))
def test_the_short_cut_passes_only_jobs_that_start(seed):
    rng = random.Random(seed)
    policy = effective(random_limits(rng))
    for job, place in (job_at(policy, random_request(rng)) for _ in range(200)):
        assert may_be_at_fault(policy, job, place) or at_submission(policy, Usage(policy), job, place).outcome == STARTS


def test_without_jobs():
    assert replayed(lab(), lab(max_jobs=1), [])["jobs"] == 0


def test_a_wait_is_passed_on_and_its_hours_are_counted():
    gpu = {"allocated": "cpu=4,gres/gpu:a100=2,node=1"}
    (row,) = replayed(lab(), lab(max_jobs=1), [run(number, 0, HOUR, **gpu) for number in (1, 2, 3)])["delayed"]
    assert row == {
        "user": "alice",
        "jobs": ["2", "3"],
        "waits": [HOUR, 2 * HOUR],
        "cpu_hours": 8,
        "gpu_hours": 4,
        "reasons": [{"reason": "max_jobs of account lab is 1", "jobs": 2}],
    }


def test_an_array_is_refused_as_a_whole_and_tasks_that_never_started_count():
    tasks = [run(7, 0, 10, part=task, form="_") for task in (1, 2)]
    cancelled = run(7, 10, 10, submitted=0, form="_", tasks=2, allocated="")
    assert jobs_of(replayed(lab(), lab(max_submit_jobs=3), tasks), "refused") == set()
    found = replayed(lab(), lab(max_submit_jobs=3), [*tasks, cancelled])
    assert (found["jobs"], jobs_of(found, "refused")) == (2, {"7_1", "7_2"})


def test_a_requeued_job_is_submitted_once_and_its_runs_stay_in_order():
    runs = [run(1, 0, 100), run(2, 0, 10), run(2, 20, 30, submitted=10), run(3, 50, 60)]
    found = replayed(lab(), lab(max_jobs=1, max_submit_jobs=2), runs)
    assert (found["jobs"], waits_of(found), jobs_of(found, "refused")) == (3, {"2": 90}, {"3"})


def test_an_id_that_is_given_out_again_is_another_job():
    runs = [run(1, 0, 10), run(2, HOUR, 2 * HOUR), run(1, 9 * HOUR, 10 * HOUR)]
    found = replayed(lab(), lab(max_submit_jobs=1), runs)
    assert (found["jobs"], found["refused"]) == (3, [])


@pytest.mark.parametrize(
    ("version", "normal", "fate"),
    [
        ((24, 11), {"max_tres_per_user": {"cpu": 6}}, "delayed"),
        ((26, 5), {"max_tres_per_user": {"cpu": 6}}, "refused"),
        ((24, 11), {"max_tres_per_job": {"cpu": 6}, "flags": ["DenyOnLimit"]}, "refused"),
        ((26, 5), {"max_tres_per_job": {"cpu": 6}, "flags": ["DenyOnLimit"]}, None),
        ((24, 11), {"max_submit_jobs_per_user": 1}, "refused"),
        ((26, 5), {"max_submit_jobs_per_user": 1}, None),
    ],
)
def test_components_that_are_too_much_together(version, normal, fate):
    runs = [run(5, 0, 10, part=part, form="+") for part in (0, 1)]
    found = replayed(lab(), lab(normal), runs, replace(FACTS, version=version))
    assert {name: jobs_of(found, name) for name in ("refused", "delayed") if found[name]} == (
        {fate: {"5+0", "5+1"}} if fate else {}
    )


def test_components_start_together():
    runs = [run(1, 0, 100), *(run(5, 10, 20, part=part, form="+") for part in (0, 1))]
    assert waits_of(replayed(lab(), lab(grp_tres={"cpu": 8}), runs)) == {"5+0": 90, "5+1": 90}


def test_run_minutes_are_given_back_as_a_job_runs():
    """Each job needs 240 CPU minutes, so 300 leave room for the second after 45 minutes."""
    found = replayed(lab(), lab(grp_tres_run_mins={"cpu": 300}), [run(1, 0, HOUR), run(2, 0, HOUR)])
    assert waits_of(found) == {"2": 45 * 60}
    assert found["limits"][0]["rows"] == [{"who": "account lab", "most": 480, "before": None, "after": 300}]


@pytest.mark.parametrize(("enforced", "held"), [("limits,safe", ["3", "4", "5"]), ("limits", ["5"])])
def test_a_budget_runs_out(enforced, held):
    """Each job asks for 240 CPU minutes, and uses 120."""
    facts = replace(FACTS, config={"accountingstorageenforce": enforced, "prioritydecayhalflife": "7-00:00:00"})
    runs, budget = [run(n, n * HOUR, n * HOUR + 1800) for n in range(1, 6)], {"grp_tres_mins": {"cpu": 400}}
    found = replayed(lab(), lab({**budget, "flags": ["NoDecay"]}), runs, facts)
    assert waits_of(found) == dict.fromkeys(held)
    assert found["limits"][0]["rows"][0]["most"] == 600
    decaying = replayed(lab(), lab(budget), runs, facts)
    assert decaying["delayed"] == []
    assert "Not replayed, as its usage decays: grp_tres_mins of QOS normal." in decaying["notes"]


def test_a_limit_on_nodes_holds_only_the_job_that_is_too_wide_by_itself():
    wide = {"requested": "cpu=4,node=3", "allocated": "cpu=4,node=3"}
    found = replayed(lab(), lab(grp_tres={"node": 2}), [*(run(n, 0, 10) for n in (1, 2, 3)), run(4, 0, 10, **wide)])
    assert waits_of(found) == {"4": None}
    assert any("share a node" in note for note in found["notes"])


def test_a_job_with_the_default_time_limit_gets_the_new_one():
    old, new = (lab({"max_wall": time, "flags": ["DenyOnLimit"]}) for time in ("01:00:00", "00:30:00"))
    runs = [run(1, 0, 600, names_time=False), run(2, 0, 2000, names_time=False), run(3, 0, 600)]
    found = replayed(old, new, runs)
    assert [jobs_of(found, fate) for fate in ("cut_short", "refused", "delayed")] == [{"2"}, {"3"}, set()]


def test_jobs_of_those_who_are_gone_take_room_and_are_not_judged():
    runs = [run(1, 0, 100, user="carol"), run(2, 0, 100, qos="old"), run(3, 10, 20, account="closed"), run(4, 10, 20)]
    found = replayed(lab(), lab(grp_jobs=1), runs)
    assert (waits_of(found), found["refused"]) == ({"4": 90}, [])


def test_jobs_follow_a_rename_and_are_refused_after_a_removal():
    new = {"accounts": {"physics": {"users": ["alice"]}}}
    found = replayed(lab(), new, [run(1, 0, 9), run(2, 0, 9, user="bob")], names={Key("account", "lab"): "physics"})
    assert [row["reasons"] for row in found["refused"]] == [
        [{"reason": "there is no association bob in physics", "jobs": 1}]
    ]


def test_a_job_in_a_reservation_and_one_in_a_generated_partition():
    new = {**lab({"flags": ["RequiresReservation"]}), "partitions": {"p2": {"deny_qos": ["normal"]}}}
    runs = [run(1, 0, 9), run(2, 0, 9, in_reservation=True), run(3, 0, 9, in_reservation=True, partition="p2@n1")]
    assert jobs_of(replayed(lab(), new, runs), "refused") == {"1", "3"}

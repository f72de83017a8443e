"""Real jobs under seeded policies: Slurm refuses, holds and starts the ones that we say, for the limit that we name.

VERDICT_SEEDS is the number of clusters, and VERDICT_ROUNDS that of the policies on each.
"""

import os
import random
import re
from collections import Counter

import pytest
from support.queues import apply_and_await, settled_queue, submit_all
from support.random_limits import GRES, SETTINGS, random_limits, random_request

from plugins.module_utils._limits.effective import Place, as_running
from plugins.module_utils._limits.usage import Usage, with_associations
from plugins.module_utils._limits.verdict import REFUSED, STARTS, WAITS, at_submission, in_queue
from plugins.module_utils._model.cluster import Job
from plugins.module_utils._model.view import JOBS, SPENT

SEEDS, ROUNDS = int(os.environ.get("VERDICT_SEEDS", "1")), int(os.environ.get("VERDICT_ROUNDS", "2"))
JOBS_PER_ROUND = 40
# By seed: AccountingStorageEnforce and EnforcePartLimits.
ENFORCED = [
    ("limits,qos,safe", "ANY"),
    ("limits,qos", "NO"),
    ("limits,safe", "ALL"),
    ("limits,qos", "ANY"),
    ("qos", "NO"),
]

# Slurm's reasons, without their first word, their TRES and their last word.
FIELDS = {
    "Grp": "grp_tres",
    "GrpJobs": "grp_jobs",
    "GrpMinutes": "grp_tres_mins",
    "GrpRunMinutes": "grp_tres_run_mins",
    "GrpSubmitJobs": "grp_submit_jobs",
    "GrpWall": "grp_wall",
    "MaxJobs": "max_jobs",
    "MaxJobsPerAccount": "max_jobs_per_account",
    "MaxJobsPerUser": "max_jobs_per_user",
    "MaxMinutesPerJob": "max_tres_mins_per_job",
    "MaxPerAccount": "max_tres_per_account",
    "MaxPerJob": "max_tres_per_job",
    "MaxPerNode": "max_tres_per_node",
    "MaxPerUser": "max_tres_per_user",
    "MaxRunMinsPerAccount": "max_tres_run_mins_per_account",
    "MaxRunMinsPerUser": "max_tres_run_mins_per_user",
    "MaxSubmitJob": "max_submit_jobs",
    "MaxSubmitJobPerUser": "max_submit_jobs_per_user",
    "MaxSubmitJobsPerAccount": "max_submit_jobs_per_account",
    "MaxWallDurationPerJob": "max_wall",
    "Min": "min_tres_per_job",
}
TRES = {"": "", "cpu": "cpu", "mem": "mem", "memory": "mem", "gres": "gres/card", "node": "node"}
CLOSED = re.compile(r"Invalid (qos|account)|not permitted to use this partition|(QOS|Account)NotAllowed")


def cause_by_slurm(text):
    if CLOSED.search(text):
        return "closed"
    match = re.search(r"\b(Assoc|QOS|)(Grp|Max|Min)(?i:(cpu|memory|mem|gres|node|))(\w*?)(Limit|NotSatisfied)?\b", text)
    if not match:
        return text
    whose, verb, tres, rest, _ = match.groups()
    return "association" if whose == "Assoc" else "qos", FIELDS[verb + rest], TRES[tres.lower()]


def cause_by_us(verdict, said):
    """A job in a closed place may be over a limit as well. Slurm then names whichever it has looked at last."""
    if not verdict.breaches or (verdict.closed and said == "closed"):
        return "closed" if verdict.closed else None
    limit = verdict.breaches[0].limit
    return "qos" if limit.holder.kind == "qos" else "association", limit.field, limit.tres


def predictions(view, requests, nodes):
    """What becomes of each request, if they are submitted in this order to an empty cluster.

    `nodes` has those that Slurm has picked for each. They only count for the requests after it.
    """
    policy = as_running(view)
    usage = Usage(policy, spent=lambda: view.ask(SPENT))
    for one, picked in zip(requests, nodes):
        association = policy.association(one.user, one.account, one.partition)
        place = Place(association, one.partition, one.qos or policy.default_qos(association))
        size = {"minutes": one.minutes, "minutes_left": one.minutes, "tres": one.tres}
        job = ("", "", one.user, association.name, (one.partition,), (place.qos,))
        verdict = at_submission(policy, usage, Job(*job, pending=True, **size), place)
        if verdict.outcome != REFUSED:
            usage.add(Job(*job, pending=verdict.outcome == WAITS, nodes=picked, **size), association)
        yield verdict


def verdicts_in_queue(view):
    """Of the pending jobs as we read them. Later jobs may have filled a limit that Slurm looks at earlier."""
    policy, queue = as_running(view), with_associations(view.ask(JOBS), view.live)
    usage = Usage(policy, queue, lambda: view.ask(SPENT))
    pending = [(job, Place(association, *job.partitions, *job.qos)) for job, association in queue if job.pending]
    return {job.id: in_queue(policy, usage, job, place) for job, place in pending}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_slurm_does_what_we_say(start, seed):
    enforced, part_limits = ENFORCED[seed % len(ENFORCED)]
    settings = [*SETTINGS, f"AccountingStorageEnforce={enforced}", f"EnforcePartLimits={part_limits}"]
    cluster = start(settings=settings, gres=GRES)
    cluster.sacctmgr("add qos marker")
    rng, seen = random.Random(f"{cluster.version} {seed}"), Counter()
    for number in range(ROUNDS):
        policy, requests = random_limits(rng), [random_request(rng) for _ in range(JOBS_PER_ROUND)]
        apply_and_await(cluster, policy, number)
        empty = cluster.view(SPENT)
        answers, queue = submit_all(cluster, requests), settled_queue(cluster)
        nodes = dict(row.split("|") for row in cluster.queue("%i|%N"))
        predicted = predictions(empty, requests, [nodes.get(answer.split()[-1], "") for answer in answers])
        waiting = verdicts_in_queue(cluster.view(JOBS, SPENT))
        assert len(answers) == len(requests)
        for request, verdict, answer in zip(requests, predicted, answers):
            state, reason = queue.get(answer.split()[-1], (None, answer))
            outcome = {None: REFUSED, "PENDING": WAITS, "RUNNING": STARTS}[state]
            by_slurm = outcome, None if outcome == STARTS else cause_by_slurm(reason)
            now = waiting.get(answer.split()[-1], verdict)
            assert (verdict.outcome, cause_by_us(now, by_slurm[1])) == by_slurm, (
                f"{number} {request} {reason}; {now}\n{queue}\n{policy}"
            )
            seen[by_slurm] += 1
        cluster.run("scancel --partition=p1; scancel --partition=p2; scancel --partition=p3")
        cluster.wait("an empty queue", '[ -z "$(squeue -h)" ]')
    outcomes = Counter(outcome for outcome, _ in seen.elements())
    print(f"Slurm {cluster.version}, seed {seed}: {seen.total()} jobs, {dict(outcomes)}, {len(seen)} sorts of verdict")
    assert outcomes.keys() == {REFUSED, WAITS, STARTS}

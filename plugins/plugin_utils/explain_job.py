"""Why a job waits, in a sentence that can be pasted into a ticket."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..module_utils._kinds.registry import ON_DEMAND_KINDS
from ..module_utils._limits.admission import verdicts_on
from ..module_utils._limits.effective import Place
from ..module_utils._limits.verdict import STARTS, Breach, Verdict
from ..module_utils._model.cluster import Job
from ..module_utils._model.errors import PolicyError, listed, suggestion
from ..module_utils._model.notation import task_numbers, whole_job
from ..module_utils._model.objects import ACCOUNT, PARTITION, QOS, Key
from .explain_people import Explanation, Situation

_LIMIT_REASON = re.compile(r"(Assoc|QOS|Max|Account)")
_OTHER_REASONS = {
    "Resources": "it is next, and waits for nodes to come free",
    "Priority": "jobs with a higher priority wait for the same nodes",
    "Dependency": "it depends on another job",
    "DependencyNeverSatisfied": "it depends on a job that has failed",
    "JobHeldUser": "its owner has held it",
    "JobHeldAdmin": "an administrator has held it",
    "BeginTime": "its start time has not come",
    "PartitionTimeLimit": "it asks for more time than the partition's MaxTime in slurm.conf",
    "None": "the scheduler has not looked at it yet",
}


def explain_job(situation: Situation, number: str) -> Explanation:
    job, association = _find(situation, number.strip())
    about = {"id": job.id, "user": job.user, "account": job.account, "slurm_reason": job.reason}
    subject = f"Job {job.id} of {job.user}"
    if not job.pending:
        sentence = f"{subject} does not wait: it has started, in partition {job.partitions[0]}."
        return {**about, "waits": False, "because_of_policy": False, "sentence": sentence, "causes": []}
    verdicts = verdicts_on(situation.policy, job, association, situation.usage)
    causes = []
    if all(verdict.outcome != STARTS for verdict in verdicts.values()):
        causes = [cause for place, verdict in verdicts.items() for cause in _causes(situation, job, place, verdict)]
    causes += _other_causes(situation, job)
    if not causes:
        sentence = f"{subject} {_without_a_limit(job.reason)}"
        return {**about, "waits": True, "because_of_policy": False, "sentence": sentence, "causes": []}
    return {
        **about,
        "waits": True,
        "because_of_policy": True,
        "sentence": _sentence(subject, job, causes),
        "causes": causes,
    }


def _find(situation: Situation, number: str) -> tuple[Job, Key]:
    """For a whole array, its pending part."""
    whole, __, task = number.partition("_")
    found = []
    for job, association in situation.queue:
        is_part = whole_job(job.id) == whole
        if job.id == number or (is_part and (not task or task in map(str, task_numbers(job.id)))):
            found.append((job, association))
    if not found:
        near = suggestion(number, [job.id for job, __ in situation.queue], most=3)
        raise PolicyError(f"The queue has no job {number}.{near} If it has ended, `sacct -j {number}` shows it.")
    return max(found, key=lambda pair: pair[0].pending)


def _without_a_limit(reason: str) -> str:
    if _LIMIT_REASON.match(reason):
        return (
            f"waits with Slurm's reason {reason}, but no limit that can be worked out here holds it back. The reason "
            "may be out of date, or the limit a percentage (the flag Relative), or one on nodes that Slurm picks."
        )
    meaning = f": {_OTHER_REASONS[reason]}" if reason in _OTHER_REASONS else ""
    return f"waits, but policy is not the cause. Slurm's reason is {reason}{meaning}."


def _other_causes(situation: Situation, job: Job) -> Iterator[Explanation]:
    """Those that hold in all of its places."""
    where = {"partition": job.partitions[0], "qos": next(iter(job.qos), "")}
    for kind in ON_DEMAND_KINDS.values():
        for key, field, text, jobs in kind.holds_back(job, situation.view):
            origin = situation.origins.of_object(key)
            about = {"field": field, "holder": str(key), "origin": origin, "jobs": list(jobs)}
            yield {**where, **about, "text": f"{text} ({key}: {origin})"}


def _causes(situation: Situation, job: Job, place: Place, verdict: Verdict) -> list[Explanation]:
    where = {"partition": place.partition, "qos": place.qos}
    causes = [{**where, **_breach(situation, place, breach)} for breach in verdict.breaches]
    if verdict.closed:
        key, field = _what_closes(situation, job, place)
        origin = situation.origins.of_field(key, field) if key in situation.policy.state and field else ""
        text = f"{verdict.closed} ({field} of {key}, {origin})" if origin else verdict.closed
        causes.insert(0, {**where, "field": field, "holder": str(key), "origin": origin, "jobs": [], "text": text})
    return causes


def _what_closes(situation: Situation, job: Job, place: Place) -> tuple[Key, str]:
    """The object, and the field if it is one that an inventory has."""
    policy, partition = situation.policy, Key(PARTITION, place.partition)
    if Key(QOS, place.qos) not in policy.state:
        return Key(QOS, place.qos), ""
    if policy.withheld(place):
        setters = [key for key in policy.chain(place.association) if policy.state.get(key, {}).get("qos")]
        return next(iter(setters), Key(ACCOUNT, place.association.name)), "qos"
    return partition, policy.excluding_field(place) or policy.misfit(job, place)[0]


def _breach(situation: Situation, place: Place, breach: Breach) -> Explanation:
    limit = breach.limit
    described = situation.described(limit)
    jobs = situation.usage.jobs(limit, place.association) if breach.held else ()
    parts = [f"{limit} ({described['origin']})"]
    if breach.spent:
        parts.append(f"past jobs have used {limit.shown(breach.spent)}")
    if breach.held:
        names = listed(f"{job.id} of {job.user}" for job in jobs)
        parts.append(f"{limit.shown(breach.held)} of that is in use (by {'job' if len(jobs) == 1 else 'jobs'} {names})")
    if limit.tres or limit.rule.name == "max_wall":
        parts.append(f"and this job asks for {limit.shown(breach.asked)}")
    text = ", ".join(parts)
    if breach.is_for_ever:
        text += ", so it cannot start unless the job or the limit changes"
    return {**described, "jobs": [job.id for job in jobs], "text": text}


def _sentence(subject: str, job: Job, causes: Sequence[Explanation]) -> str:
    """It has the first cause in each place, which is the one that Slurm names."""
    first: dict[tuple[str, str], str] = {}
    for cause in causes:
        first.setdefault((cause["partition"], cause["qos"]), cause["text"])
    texts = list(dict.fromkeys(first.values()))
    if len(texts) > 1:
        texts = [f"in {partition} under QOS {qos}, {text}" for (partition, qos), text in first.items()]
    more = f"; and likewise in {len(texts) - 3} more places" if len(texts) > 3 else ""
    sentence = f"{subject} waits because {'; '.join(texts[:3])}{more}."
    if job.reason in _OTHER_REASONS and job.reason not in ("None", "Priority", "Resources"):
        sentence += f" Besides, {_OTHER_REASONS[job.reason]}."
    return sentence

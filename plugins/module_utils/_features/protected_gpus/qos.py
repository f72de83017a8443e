"""Protected GPUs as fields of an ordinary QOS, and what they need of the cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..._model.cluster import Facts
from ..._model.declared import Declared
from ..._model.errors import Problem, listed, suggestion
from ..._model.generated import is_generated_qos
from ..._model.notices import Notice
from ..._model.objects import ASSOCIATION, QOS, ROOT, USER, Key, State, Values
from ..._model.tree import all_access
from ..._model.tres import amounts
from ..._model.values import clock, items, seconds
from .settings import PATH, Protection

MODE, EXEMPT = "preempt_mode", "preempt_exempt_time"
# The exempt time covers the moment between a job's start and the hook that lifts it.
_FIELDS = {MODE: "within,requeue", EXEMPT: clock(5)}


def qos_values(declared: Declared, key: Key) -> Values:
    """What the inventory itself declares of the QOS comes first."""
    return {**_FIELDS, **declared.present.get(key, {})}


def qos_problems(declared: Declared, key: Key) -> Iterator[Problem]:
    if key in declared.absent:
        yield Problem((*PATH, "qos"), f"{key} is also declared absent. Keep one or the other.")
        return
    if key in declared.models:
        message = f"{key} protects GPUs, and a copy of it would preempt without any order. Name another QOS as `like`."
        yield Problem(declared.models[key], message)
    values = qos_values(declared, key)
    if values[MODE] not in ("within,requeue", "within,cancel"):
        message = "protected GPUs need `within` with `requeue` or `cancel`. Leave the field out."
        yield Problem(declared.path(key, MODE), message)
    if not values[EXEMPT] or not seconds(values[EXEMPT]):
        message = "protected GPUs need a few seconds here, to cover a job's start. Leave the field out."
        yield Problem(declared.path(key, EXEMPT), message)


def missing_settings(facts: Facts) -> Iterator[Problem]:
    needs = {
        "PreemptType=preempt/qos": "preempt/qos" in facts.words("PreemptType"),
        "PreemptMode=REQUEUE (or CANCEL)": bool(facts.words("PreemptMode") - {"off", "gang", "within"}),
        "SelectType=select/cons_tres": "select/cons_tres" in facts.words("SelectType"),
        "AccountingStorageTRES=gres/gpu": "gres/gpu" in facts.words("AccountingStorageTRES"),
    }
    for line in (line for line, met in needs.items() if not met):
        yield Problem(PATH, f"this needs {line} in slurm.conf. Set that, and restart slurmctld.")
    if "min_exempt_priority" in facts.config.get("preemptparameters", ""):
        yield Problem(PATH, "victims have a high priority, so take min_exempt_priority out of PreemptParameters.")


def crowding_warnings(values: Mapping[str, str], name: str) -> Iterator[Notice]:
    """Only GPUs are counted, so a job that is never preempted can take all else that a node has."""
    capped = {
        resource
        for field in ("max_tres_per_job", "max_tres_per_node", "max_tres_per_user")
        for resource in amounts(values.get(field, ""))
    }
    causes, cures = [], []
    if not amounts(values.get("min_tres_per_job", "")).get("gres/gpu"):
        causes.append("jobs without GPUs")
        cures.append("min_tres_per_job: {gres/gpu: 1}")
    if not {"cpu", "mem"} <= capped:
        causes.append("protected jobs of any size, such as with --mem=0")
        cures.append("max_tres_per_node for cpu and mem")
    if causes:
        yield Notice(
            "gpus_crowded_out",
            (*PATH, "qos"),
            f"QOS {name} allows {' and '.join(causes)}. They are never preempted, and can take all CPUs or memory of "
            f"a node, so that its GPUs idle while a job within the allowance waits. Unless your partitions prevent "
            f"that, give the QOS {' and '.join(cures)}.",
            (name,),
        )


def warnings_of(protection: Protection, state: State) -> Iterator[Notice]:
    name = protection.qos
    qos = {key.name: values for key, values in state.items() if key.kind == QOS and not is_generated_qos(key.name)}
    without_gpus = {
        other
        for other, values in qos.items()
        for field in ("max_tres_per_job", "max_tres_per_user", "grp_tres")
        if amounts(values.get(field, "")).get("gres/gpu") == 0
    }
    fenced = {name, *without_gpus, *items(qos[name].get("preempt", ""))}
    elsewhere: set[str] = set()
    others: set[str] = set()
    for key, access in all_access(state, ROOT):
        if key.kind == ASSOCIATION and key.user != "root" and access.allowed - fenced:
            elsewhere.add(key.user)
            others |= access.allowed - fenced
    if elsewhere:
        yield Notice(
            "gpus_in_other_qos",
            (*PATH, "qos"),
            f"{listed(sorted(elsewhere))} may also use QOS {listed(sorted(others))}. GPUs under another QOS use up the "
            f"allowance, but are never preempted. Give users {name} alone, or limit the others to gres/gpu: 0.",
        )
    yield from crowding_warnings(qos[name], name)
    above = sorted(other for other, values in qos.items() if name in items(values.get("preempt", "")))
    if above:
        message = f"Jobs of QOS {listed(above)} preempt {name}, protected jobs too."
        yield Notice("gpus_preempted_from_above", (*PATH, "qos"), message)
    users = [key.name for key in state if key.kind == USER]
    for user in protection.users:
        if user not in users and user.lower() not in users:
            message = f"Slurm has no user {user}.{suggestion(user, users)}"
            yield Notice("gpus_unknown_user", (*PATH, "users", user), message, (user,))

"""A QOS. slurmdbd has one list of them for all of its clusters."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from .._model.cluster import Facts, Live
from .._model.command import Command
from .._model.declared import Declared
from .._model.errors import Problem
from .._model.fields import Field, by_name
from .._model.names import parse_qos_name
from .._model.objects import NORMAL, QOS, Key, State, Values
from .._model.releases import PREEMPT_MODE_CAN_BE_PRIORITY, QOS_CAN_BE_RELATIVE, SUPPORTED
from .._model.steps import Create, Delete, Modify
from .._model.tres import amounts
from .._model.values import Count, Duration, Factor, items
from .._model.vocabulary import NAMELESS, Flags, PreemptMode
from .kind import Backend, Checks, Kind, Module, Section
from .limits import COUNT, LIMITS, QOS_LIST, TEXT, TRES
from .reading import Database, Query, supported
from .writing import Assignments, Destination, add_by_name, assignments_for, delete_by_name, modify_by_name

_FLAGS = {
    "DenyOnLimit": SUPPORTED,
    "EnforceUsageThreshold": SUPPORTED,
    "NoDecay": SUPPORTED,
    "NoReserve": SUPPORTED,
    "OverPartQOS": SUPPORTED,
    "PartitionMaxNodes": SUPPORTED,
    "PartitionMinNodes": SUPPORTED,
    "PartitionTimeLimit": SUPPORTED,
    "Relative": QOS_CAN_BE_RELATIVE,
    "RequiresReservation": SUPPORTED,
    "UsageFactorSafe": SUPPORTED,
}
_PREEMPT_MODES = {
    "cancel": SUPPORTED,
    "requeue": SUPPORTED,
    "suspend": SUPPORTED,
    "gang": SUPPORTED,
    "within": SUPPORTED,
    "priority": PREEMPT_MODE_CAN_BE_PRIORITY,
}

# fmt: off
_FIELDS = by_name(
    Field("description", "Description", TEXT, "What the QOS is for. A new QOS gets its name."),
    Field("priority", "Priority", Count(blank="0"), "The QOS factor of job priority."),
    Field("flags", "Flags", Flags("a QOS flag", _FLAGS), "The exact set of flags. Relative needs Slurm 23.11."),
    *LIMITS,
    Field("max_jobs_per_user", "MaxJobsPerUser MaxJobsPU MaxJobs", COUNT, "Most running jobs of one user."),
    Field("max_jobs_per_account", "MaxJobsPerAccount MaxJobsPA", COUNT, "Most running jobs of one account."),
    Field("max_jobs_accrue_per_user", "MaxJobsAccruePerUser MaxJobsAccruePU", COUNT,
          "Most pending jobs of one user that gain age priority."),
    Field("max_jobs_accrue_per_account", "MaxJobsAccruePerAccount MaxJobsAccruePA", COUNT,
          "Most pending jobs of one account that gain age priority."),
    Field("max_submit_jobs_per_user", "MaxSubmitJobsPerUser MaxSubmitJobsPU MaxSubmitPU MaxSubmitJobs", COUNT,
          "Most pending and running jobs of one user."),
    Field("max_submit_jobs_per_account", "MaxSubmitJobsPerAccount MaxSubmitJobsPA MaxSubmitPA", COUNT,
          "Most pending and running jobs of one account."),
    Field("max_tres_per_user", "MaxTRESPerUser MaxTRESPU", TRES, "Most TRES in use by one user."),
    Field("max_tres_per_account", "MaxTRESPerAccount MaxTRESPA", TRES, "Most TRES in use by one account."),
    Field("max_tres_run_mins_per_user", "MaxTRESRunMinsPU MaxTRESRunMinsPerUser", TRES,
          "Most TRES minutes that one user's running jobs have left."),
    Field("max_tres_run_mins_per_account", "MaxTRESRunMinsPA MaxTRESRunMinsPerAccount", TRES,
          "Most TRES minutes that one account's running jobs have left."),
    Field("min_tres_per_job", "MinTRESPerJob MinTRES", TRES, "Fewest TRES for one job."),
    Field("preempt", "Preempt", QOS_LIST, "The QOS whose jobs this one may preempt.", refers=QOS),
    Field("preempt_mode", "PreemptMode", PreemptMode("a preempt mode", _PREEMPT_MODES),
          "What happens to this QOS's jobs when preempted. `priority` needs Slurm 25.05."),
    Field("preempt_exempt_time", "PreemptExemptTime", Duration(step=1),
          "How long a job runs before it may be preempted."),
    Field("grace_time", "GraceTime", Duration(bare=1, step=1, blank="00:00:00"),
          "How long a job goes on after it is chosen for preemption."),
    Field("usage_factor", "UsageFactor", Factor(blank="1"), "Multiplies the usage that jobs are charged."),
    Field("usage_threshold", "UsageThreshold UsageThres", Factor(),
          "Lowest fairshare at which an association may start jobs."),
    Field("limit_factor", "LimitFactor", Factor(positive=True),
          "Multiplies the TRES limits of the job's association."),
)
# fmt: on

# Old releases mix the TRES of the first of these two fields into the second, when the second is written.
RUN_MINUTES_PER_USER, RUN_MINUTES_PER_ACCOUNT = "max_tres_run_mins_per_user", "max_tres_run_mins_per_account"


def _parse_name(name: object, keep_user_case: bool) -> str:
    return parse_qos_name(name)


def _initial(key: Key, parent: str) -> Values:
    return {"description": "normal qos default" if key == NORMAL else key.name}


# Checks


def _new_cycles(declared: Declared, state: State, before: State) -> Iterator[Problem]:
    for key, values in state.items():
        if key.kind == QOS and values.get("preempt") != before.get(key, {}).get("preempt"):
            cycle = " > ".join(shortest_cycle(state, key.name))
            if cycle:
                yield Problem(declared.path(key, "preempt"), f"preemption forms a cycle: {cycle}. Break it.")


def shortest_cycle(state: State, start: str) -> list[str]:
    paths = deque([[start]])
    seen = set()
    while paths:
        path = paths.popleft()
        for name in items(state.get(Key(QOS, path[-1]), {}).get("preempt", "")):
            if name == start:
                return [*path, name]
            if name not in seen:
                seen.add(name)
                paths.append([*path, name])
    return []


# Reading


def _queries(facts: Facts) -> list[Query]:
    return [Query(("qos",), ("Name",), supported(_FIELDS.values(), facts))]


def _read(database: Database) -> Live:
    (query,) = _queries(database.facts)
    objects = {Key(QOS, row["Name"]): query.values_in(row) for row in database.rows(query)}
    if PREEMPT_MODE_CAN_BE_PRIORITY.holds_on(database.facts.version):
        for key, values in objects.items():
            if values.get("preempt_mode") == f"within,{NAMELESS}":
                values["preempt_mode"] = _spelled_out_preempt_mode(database, key.name)
    return Live(objects)


def _spelled_out_preempt_mode(database: Database, name: str) -> str:
    """Slurm stores within together with priority, but prints that as `within,unknown`. Its filter can tell."""
    modes = []
    for mode in ("priority", *PreemptMode.ACTIONS):
        having_mode = database.rows(Query(("qos", "where", f"PreemptMode={mode}"), ("Name",)))
        if any(row["Name"] == name for row in having_mode):
            modes.append(mode)
    return ",".join(["within", *modes]) if "priority" in modes else f"within,{NAMELESS}"


# Writing


def _assignments(key: Key, patch: Values, before: Values) -> Assignments:
    if RUN_MINUTES_PER_ACCOUNT in patch:
        # Counting the other field's TRES as old ones of this field has them cleared, so that they are not mixed in.
        held = [*amounts(before.get(RUN_MINUTES_PER_ACCOUNT, "")), *amounts(before.get(RUN_MINUTES_PER_USER, ""))]
        before = {**before, RUN_MINUTES_PER_ACCOUNT: ",".join(f"{tres}=0" for tres in held)}
    if patch.get("preempt") == "" and not before.get("preempt"):
        # Taking something out of an empty list is the one way to have slurmdbd rebuild it with no member.
        patch = {**patch, "preempt": f"-{key.name}"}
    return assignments_for(_FIELDS, patch, before)


def _create(step: Create, destination: Destination) -> Iterator[Command]:
    return add_by_name("qos", {key: _assignments(key, values, {}) for key, values in step.objects.items()})


def _modify(step: Modify, destination: Destination) -> Iterator[Command]:
    changes = {key: _assignments(key, patch, step.before[key]) for key, patch in step.patches.items()}
    return modify_by_name("qos", changes)


def _delete(step: Delete, destination: Destination) -> Iterator[Command]:
    return delete_by_name("qos", step.keys)


KIND = Kind(
    name=QOS,
    fields=_FIELDS,
    reference_title="Fields of a QOS",
    section=Section("qos", "QOS by name.", "A map of QOS names to their fields."),
    backend=Backend(_queries, _read, _create, _modify, _delete),
    exclusive_word="qos",
    ignore_word="qos",
    modules={
        "qos": Module(
            names={"name": {"type": "str", "required": True, "description": "The name of the QOS."}},
            state_doc="Whether the QOS exists.",
            settings=("allow_qos_in_use", "edit_conf", "reconfigure_timeout"),
        )
    },
    parse_name=_parse_name,
    initial=_initial,
    checks=Checks(cycles=_new_cycles),
)

"""The kinds of object."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from .._model import values
from .._model.fields import DELTAS, USERS_ARE_COORDS, Field
from .._model.names import parse_name, parse_qos_name
from .._model.objects import ACCOUNT, GENERATED_KINDS, NORMAL, PARTITION, QOS, ROOT, USER, Key, State, Values, is_delta
from .._model.releases import ACCOUNTS_HAVE_FLAGS, OLDEST, Version
from .._model.tres import Tres
from .._model.values import items
from .._model.vocabulary import AccountFlags, AdminLevel, Flags, PreemptMode, Vocabulary

# Flag: the first version that has it.
QOS_FLAGS: dict[str, Version] = {
    "DenyOnLimit": OLDEST,
    "EnforceUsageThreshold": OLDEST,
    "NoDecay": OLDEST,
    "NoReserve": OLDEST,
    "OverPartQOS": OLDEST,
    "PartitionMaxNodes": OLDEST,
    "PartitionMinNodes": OLDEST,
    "PartitionTimeLimit": OLDEST,
    "Relative": (23, 11),
    "RequiresReservation": OLDEST,
    "UsageFactorSafe": OLDEST,
}
_ACCOUNT_FLAGS: dict[str, Version] = {USERS_ARE_COORDS: ACCOUNTS_HAVE_FLAGS.since}
PREEMPT_MODES: dict[str, Version] = {
    "cancel": OLDEST,
    "requeue": OLDEST,
    "suspend": OLDEST,
    "gang": OLDEST,
    "within": OLDEST,
    "priority": (25, 5),
}
_ADMIN_LEVELS: dict[str, Version] = {"operator": OLDEST, "administrator": OLDEST}


_COUNT = values.Count()
_TRES = Tres()
_TIME = values.Duration()
_TEXT = values.Text()
_QOS_LIST = values.QosNames()
_QOS_NAME = values.Name("a QOS", parse_qos_name)

# fmt: off
_LIMITS = (
    Field("grp_jobs", "GrpJobs", _COUNT, "Most running jobs, all together."),
    Field("grp_jobs_accrue", "GrpJobsAccrue", _COUNT, "Most pending jobs that gain age priority, all together."),
    Field("grp_submit_jobs", "GrpSubmitJobs GrpSubmit", _COUNT, "Most pending and running jobs, all together."),
    Field("grp_tres", "GrpTRES", _TRES, "Most TRES in use, all together."),
    Field("grp_tres_mins", "GrpTRESMins", _TRES, "Most TRES minutes of past and running jobs, all together."),
    Field("grp_tres_run_mins", "GrpTRESRunMins", _TRES, "Most TRES minutes that running jobs have left, all together."),
    Field("grp_wall", "GrpWall", _TIME, "Most wall time of past and running jobs, all together."),
    Field("max_tres_per_job", "MaxTRESPerJob MaxTRES MaxTRESPJ", _TRES, "Most TRES for one job."),
    Field("max_tres_per_node", "MaxTRESPerNode MaxTRESPN", _TRES, "Most TRES for one job on each of its nodes."),
    Field("max_tres_mins_per_job", "MaxTRESMinsPerJob MaxTRESMins MaxTRESMinsPJ max_tres_mins", _TRES,
          "Most TRES minutes for one job."),
    Field("max_wall", "MaxWall MaxWallDurationPerJob max_wall_duration_per_job", _TIME,
          "Longest time limit for one job. Slurm rounds it up to a minute."),
    Field("min_prio_threshold", "MinPrioThresh MinPrioThreshold min_prio_thresh", _COUNT,
          "Lowest job priority for which the scheduler reserves resources.", column="MinPrioThreshold"),
)

_QOS = (
    Field("description", "Description", _TEXT, "What the QOS is for. A new QOS gets its name."),
    Field("priority", "Priority", values.Count(blank="0"), "The QOS factor of job priority."),
    Field("flags", "Flags", Flags("a QOS flag", QOS_FLAGS), "The exact set of flags. Relative needs Slurm 23.11."),
    *_LIMITS,
    Field("max_jobs_per_user", "MaxJobsPerUser MaxJobsPU MaxJobs", _COUNT, "Most running jobs of one user."),
    Field("max_jobs_per_account", "MaxJobsPerAccount MaxJobsPA", _COUNT, "Most running jobs of one account."),
    Field("max_jobs_accrue_per_user", "MaxJobsAccruePerUser MaxJobsAccruePU", _COUNT,
          "Most pending jobs of one user that gain age priority."),
    Field("max_jobs_accrue_per_account", "MaxJobsAccruePerAccount MaxJobsAccruePA", _COUNT,
          "Most pending jobs of one account that gain age priority."),
    Field("max_submit_jobs_per_user", "MaxSubmitJobsPerUser MaxSubmitJobsPU MaxSubmitPU MaxSubmitJobs", _COUNT,
          "Most pending and running jobs of one user."),
    Field("max_submit_jobs_per_account", "MaxSubmitJobsPerAccount MaxSubmitJobsPA MaxSubmitPA", _COUNT,
          "Most pending and running jobs of one account."),
    Field("max_tres_per_user", "MaxTRESPerUser MaxTRESPU", _TRES, "Most TRES in use by one user."),
    Field("max_tres_per_account", "MaxTRESPerAccount MaxTRESPA", _TRES, "Most TRES in use by one account."),
    Field("max_tres_run_mins_per_user", "MaxTRESRunMinsPU MaxTRESRunMinsPerUser", _TRES,
          "Most TRES minutes that one user's running jobs have left."),
    Field("max_tres_run_mins_per_account", "MaxTRESRunMinsPA MaxTRESRunMinsPerAccount", _TRES,
          "Most TRES minutes that one account's running jobs have left.", merges_with="max_tres_run_mins_per_user"),
    Field("min_tres_per_job", "MinTRESPerJob MinTRES", _TRES, "Fewest TRES for one job."),
    Field("preempt", "Preempt", _QOS_LIST, "The QOS whose jobs this one may preempt.", refers="qos"),
    Field("preempt_mode", "PreemptMode", PreemptMode("a preempt mode", PREEMPT_MODES),
          "What happens to this QOS's jobs when preempted. `priority` needs Slurm 25.05."),
    Field("preempt_exempt_time", "PreemptExemptTime", values.Duration(step=1),
          "How long a job runs before it may be preempted."),
    Field("grace_time", "GraceTime", values.Duration(bare=1, step=1, blank="00:00:00"),
          "How long a job goes on after it is chosen for preemption."),
    Field("usage_factor", "UsageFactor", values.Factor(blank="1"), "Multiplies the usage that jobs are charged."),
    Field("usage_threshold", "UsageThreshold UsageThres", values.Factor(),
          "Lowest fairshare at which an association may start jobs."),
    Field("limit_factor", "LimitFactor", values.Factor(positive=True),
          "Multiplies the TRES limits of the job's association."),
)

_ASSOCIATION = (
    Field("fairshare", "Fairshare Share Shares", values.Fairshare(blank="1"), "Shares of the parent's fairshare."),
    Field("priority", "Priority", _COUNT, "The association factor of job priority."),
    Field("qos", "QOS QosLevel", _QOS_LIST,
          "The exact list of QOS that jobs may use. Without one, the parent's list applies.", refers="qos"),
    Field("default_qos", "DefaultQOS DefQOS", _QOS_NAME, "The QOS of jobs that ask for none.", refers="qos"),
    *_LIMITS,
    Field("max_jobs", "MaxJobs", _COUNT, "Most running jobs of one association."),
    Field("max_jobs_accrue", "MaxJobsAccrue", _COUNT, "Most pending jobs of one association that gain age priority."),
    Field("max_submit_jobs", "MaxSubmitJobs MaxSubmit", _COUNT, "Most pending and running jobs of one association."),
    Field("max_tres_run_mins", "MaxTRESRunMins", _TRES,
          "Most TRES minutes that one association's running jobs have left. Slurm stores it but does not enforce it."),
    Field("comment", "Comment", _TEXT, "A note on the association.", since=(23, 2)),
)

_ACCOUNT = (
    Field("parent", "Parent ParentName", values.Name("an account"),
          "The account above. A new account gets root.", column="ParentName", refers="account"),
    Field("description", "Description", _TEXT, "What the account is for. A new account gets its name.", shared=True),
    Field("organization", "Organization", _TEXT,
          "Whom the account belongs to. A new account gets its parent's name, or its own under root.", shared=True),
    Field("coordinators", "Coordinators", values.Names("user names", partial(parse_name, keep_case=True)),
          "The exact list of users who manage this account and those below it.", refers="user", shared=True),
    Field("flags", "Flags", AccountFlags("an account flag", _ACCOUNT_FLAGS),
          "The exact set of flags. With UsersAreCoords, each of the account's users is a coordinator of it.",
          since=ACCOUNTS_HAVE_FLAGS.since, shared=True, exclusive=False),
    *_ASSOCIATION,
)

_USER = (
    Field("default_account", "DefaultAccount", values.Name("an account"),
          "The account of jobs that ask for none. A new user gets their first by name.", refers="account"),
    Field("admin_level", "AdminLevel", AdminLevel("an admin level", _ADMIN_LEVELS),
          "The user's rights in Slurm.", shared=True),
    Field("wckeys", "WCKeys", values.Names("WCKeys"), "The exact list of the user's workload keys."),
    Field("default_wckey", "DefaultWCKey", values.Name("a WCKey"),
          "The WCKey of jobs that ask for none. Without one, the user gets their first by name."),
)

_PARTITION = (
    Field("allow_qos", "AllowQos", values.AllowedQos(), "The only QOS that may run here.", refers="qos"),
    Field("deny_qos", "DenyQos", _QOS_LIST, "QOS that may not run here. AllowQos overrides it.", refers="qos"),
    Field("qos", "QOS", _QOS_NAME, "A QOS whose limits apply to every job here.", refers="qos"),
)
# fmt: on

FIELDS: dict[str, dict[str, Field]] = {
    kind: {field.name: field for field in table}
    for kind, table in (
        ("qos", _QOS),
        ("account", _ACCOUNT),
        ("association", _ASSOCIATION),
        ("user", _USER),
        ("partition", _PARTITION),
    )
}

_DELTA_FIELDS = (
    Field("qos_add", "", _QOS_LIST, "QOS that jobs may use beyond the parent's list. Not together with qos."),
    Field("qos_remove", "", _QOS_LIST, "QOS of the parent's list that jobs may not use. Not together with qos."),
)


def unknown_words(kind: str, given: Mapping[str, str]) -> list[tuple[str, str]]:
    """The flags, preempt modes and admin levels among an object's values that are not listed here, with their field."""
    found = []
    for name, value in given.items():
        vocabulary = FIELDS[kind][name].type
        if isinstance(vocabulary, Vocabulary):
            found += [(name, word) for word in vocabulary.unknown(value)]
    return found


def declarable(kind: str) -> list[Field]:
    """The fields that can be written for a kind of object."""
    return [*FIELDS[kind].values(), *(_DELTA_FIELDS if kind in ("account", "association") else ())]


# For each kind: every accepted spelling, in lower case, with its field.
SPELLINGS: dict[str, dict[str, Field]] = {
    kind: {spelling.lower(): field for field in declarable(kind) for spelling in (field.name, *field.spellings)}
    for kind in FIELDS
}


_INSTALLED: State = {
    ROOT: {"description": "default root account", "organization": "root", "qos": "normal"},
    NORMAL: {"description": "normal qos default"},
    Key(USER, "root"): {"admin_level": "administrator"},
}


def initial(key: Key, parent: str = "root") -> dict[str, str]:
    """What Slurm gives an object that is created without any field."""
    if key in _INSTALLED:
        return dict(_INSTALLED[key])
    if key.kind == ACCOUNT:
        return {"parent": parent, "description": key.name, "organization": key.name if parent == "root" else parent}
    return {"description": key.name} if key.kind == QOS else {}


def named_by(kind: str, field: str, value: str) -> Iterator[tuple[str, Key]]:
    """Each member of a value that names another object, with that object."""
    refers = FIELDS[kind][field].refers
    for member in items(value) if refers else ():
        yield member, Key(refers, member.lstrip("+-") if refers == QOS else member)


def references(key: Key, values: Values) -> Iterator[tuple[str, str, Key]]:
    """Field, member and object, for everything that an object names."""
    for field, value in values.items():
        for member, other in named_by(key.kind, field, value):
            yield field, member, other


def shown(kind: str, values: Values) -> dict[str, Any]:
    """Canonical values as a person would declare them, in the table's order."""
    if kind in GENERATED_KINDS:
        return dict(values)
    result: dict[str, Any] = {}
    for name, field in FIELDS[kind].items():
        value = values.get(name)
        if value is None:
            continue
        if name == "qos" and kind != PARTITION and is_delta(value):
            deltas = {key: [member[1:] for member in items(value) if member[0] == sign] for key, sign in DELTAS.items()}
            result.update({key: members for key, members in deltas.items() if members})
        else:
            result[name] = field.type.show(value) if value or field.refers != QOS else "unset"
    return result

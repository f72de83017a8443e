"""A partition's policy. It stands in slurm.conf, where _slurm/conf reads and writes it by these fields."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from .._model.conf_values import (
    ExactName,
    Hosts,
    Megabytes,
    Members,
    Number,
    OverSubscribe,
    OverTime,
    PartitionPreemptMode,
    Switch,
    Time,
    Weights,
)
from .._model.errors import Problem, listed, suggestion
from .._model.fields import Field, by_name
from .._model.names import parse_name
from .._model.objects import ACCOUNT, PARTITION, QOS, Values
from .._model.releases import PARTITIONS_LIMIT_CPUS_PER_SOCKET
from .._model.values import UNSET, AllowedQos, items, seconds
from .._model.view import GROUP_MEMBERS
from .kind import Checks, Kind, Module, Proposal, Review, Section
from .limits import QOS_LIST, QOS_NAME

_SWITCH, _NUMBER, _MEMORY, _TIME = Switch(), Number(), Megabytes(), Time()
_PRIORITY = Number(blank="1", most=65533)

# fmt: off
QOS_RULES = by_name(
    Field("allow_qos", "AllowQos", AllowedQos(), "The only QOS that may run here.",
          refers=QOS, when_empty="every QOS is allowed"),
    Field("deny_qos", "DenyQos", QOS_LIST, "QOS that may not run here. AllowQos overrides it.", refers=QOS),
    Field("qos", "QOS", QOS_NAME, "A QOS whose limits apply to every job here.", refers=QOS),
)
_SETTINGS = (
    Field("allow_accounts", "AllowAccounts", Members("accounts", has_all=True),
          "The only accounts that may run here. From Slurm 23.02, those below them may too.",
          refers=ACCOUNT, loose=True, when_empty="every account is allowed"),
    Field("deny_accounts", "DenyAccounts", Members("accounts"),
          "Accounts that may not run here. AllowAccounts overrides it.", refers=ACCOUNT, loose=True),
    Field("allow_groups", "AllowGroups", Members("Unix groups", keep_case=True, has_all=True),
          "The only Unix groups whose members may submit here.", names_groups=True,
          when_empty="every group is allowed"),
    Field("alloc_nodes", "AllocNodes", Hosts(everything=""), "The only hosts from which jobs may be submitted here."),
    Field("root_only", "RootOnly", _SWITCH, "Only root may submit here, for whichever user."),
    Field("disable_root_jobs", "DisableRootJobs", Switch(blank=UNSET),
          "Root may not run jobs here. With `unset`, the cluster's setting holds."),
    Field("req_resv", "ReqResv", _SWITCH, "A job must name a reservation."),
    Field("hidden", "Hidden", _SWITCH, "sinfo and squeue leave the partition out, unless they get --all."),
    Field("default", "Default", _SWITCH, "Jobs that name no partition come here. Only one partition can have this."),
    Field("alternate", "Alternate", ExactName("a partition"), "Where new jobs go while this one is drained.",
          refers=PARTITION, loose=True),
    Field("default_time", "DefaultTime", _TIME, "The time limit of a job that names none. Without it, max_time is."),
    Field("max_time", "MaxTime", _TIME, "Longest time limit for one job."),
    Field("over_time_limit", "OverTimeLimit", OverTime(), "How long a job may go on after its time limit."),
    Field("min_nodes", "MinNodes", Number(blank="0"), "Fewest nodes for one job."),
    Field("max_nodes", "MaxNodes", _NUMBER, "Most nodes for one job."),
    Field("max_cpus_per_node", "MaxCPUsPerNode", _NUMBER, "Most CPUs of one node that the jobs here use together."),
    Field("max_cpus_per_socket", "MaxCPUsPerSocket", _NUMBER,
          "Most CPUs of one socket that the jobs here use together.", needs=PARTITIONS_LIMIT_CPUS_PER_SOCKET),
    Field("def_cpu_per_gpu", "DefCpuPerGPU", _NUMBER, "CPUs for each GPU of a job that names none."),
    Field("def_mem_per_cpu", "DefMemPerCPU", _MEMORY, "Memory for each CPU of a job that names none."),
    Field("def_mem_per_gpu", "DefMemPerGPU", _MEMORY, "Memory for each GPU of a job that names none."),
    Field("def_mem_per_node", "DefMemPerNode", _MEMORY, "Memory on each node of a job that names none."),
    Field("max_mem_per_cpu", "MaxMemPerCPU", _MEMORY, "Most memory for each CPU. A job that wants more gets CPUs."),
    Field("max_mem_per_node", "MaxMemPerNode", _MEMORY, "Most memory for one job on each of its nodes."),
    Field("priority_tier", "PriorityTier", _PRIORITY, "Jobs in a higher tier are scheduled first, and may preempt."),
    Field("priority_job_factor", "PriorityJobFactor", _PRIORITY, "The partition factor of job priority."),
    Field("preempt_mode", "PreemptMode", PartitionPreemptMode(), "What happens to the jobs here when preempted."),
    Field("grace_time", "GraceTime", Time(bare=1, step=1, blank="00:00:00"),
          "How long a job goes on after it is chosen for preemption."),
    Field("tres_billing_weights", "TRESBillingWeights", Weights(), "What each TRES costs."),
    Field("over_subscribe", "OverSubscribe oversubscribe", OverSubscribe(),
          "Whether jobs share CPUs, or get whole nodes."),
    Field("exclusive_user", "ExclusiveUser", _SWITCH, "A node runs the jobs of only one user at a time."),
    Field("lln", "LLN", _SWITCH, "Jobs go to the least loaded nodes."),
)
# fmt: on
SETTINGS = by_name(*(replace(field, exclusive_word="partition_settings") for field in _SETTINGS))
_FIELDS = {**QOS_RULES, **SETTINGS}

# Of two keys on one line, Slurm ignores the second, and prints an error at every user's every command.
RIVALS = {
    "allow_qos": "deny_qos",
    "allow_accounts": "deny_accounts",
    "def_mem_per_node": "def_mem_per_cpu",
    "max_mem_per_node": "max_mem_per_cpu",
}


def visible(values: Values) -> dict[str, str]:
    """A partition's values without those that slurmctld ignores, or does not show."""
    hidden = {loser for winner, loser in RIVALS.items() if winner in values}
    if _is_default_too_long(values):
        hidden.add("default_time")
    if values.get("over_subscribe") == "exclusive":
        hidden.add("exclusive_user")
    return {name: value for name, value in values.items() if name not in hidden}


def _is_default_too_long(values: Values) -> bool:
    default, most = values.get("default_time", ""), values.get("max_time", "")
    are_times = all(re.fullmatch(r"([0-9]{1,9}-)?[0-9]{2}:[0-9]{2}:[0-9]{2}", text) for text in (default, most))
    return are_times and seconds(default) > seconds(most)


def _parse_name(name: object, keep_user_case: bool) -> str:
    return parse_name(name, keep_case=True)


def _check_structure(proposal: Proposal) -> Iterator[Problem]:
    for key in proposal.declared.present:
        if key.kind != PARTITION or key in proposal.objects:
            continue
        if key in proposal.live.running:
            message = f"{key} exists only in the running slurmctld, so a reconfigure drops it. Add it to slurm.conf."
        else:
            hint = suggestion(key.name, proposal.names_of(PARTITION)) or " Add it there first."
            message = f"slurm.conf has no {key}.{hint}"
        yield proposal.problem(key, "", message)


def _check_values(proposal: Proposal) -> Iterator[Problem]:
    """A fault counts only if the plan changes one of the fields that have a part in it."""
    defaults = [key for key, values in proposal.objects.items() if key.kind == PARTITION and "default" in values]
    for key, patch in proposal.patches(PARTITION).items():
        values = proposal.objects[key]
        if patch.get("default") and len(defaults) > 1:
            message = f"{listed(defaults)} would each be the default. Write `default: false` for all but one."
            yield proposal.problem(key, "default", message)
        if (field := next(filter(patch.get, ("default_time", "max_time")), "")) and _is_default_too_long(values):
            times = f"default_time {values['default_time']} is above max_time {values['max_time']}"
            yield proposal.problem(key, field, f"{times}, so Slurm would ignore it. Declare a lower default_time.")
        least, most = values.get("min_nodes", "0"), values.get("max_nodes", "")
        if (field := next(filter(patch.get, ("min_nodes", "max_nodes")), "")) and most and int(least) > int(most):
            message = f"min_nodes {least} is above max_nodes {most}, so no job could run. Change one of the two."
            yield proposal.problem(key, field, message)


def _review(review: Review) -> Iterator[Problem]:
    proposal = review.proposal
    for key, patch in proposal.patches(PARTITION).items():
        if "allow_groups" not in patch or "allow_groups" not in proposal.declared.present.get(key, {}):
            continue
        had = items(proposal.live.objects[key].get("allow_groups", ""))
        for group in items(patch["allow_groups"]):
            if group not in had and review.view.ask(GROUP_MEMBERS, group) is None:
                message = f"the controller has no Unix group {group}, so it would admit nobody. Check the spelling."
                yield proposal.problem(key, "allow_groups", message)


_NAMES = {
    "name": {"type": "str", "required": True, "aliases": ["partition"], "description": "A partition in slurm.conf."}
}

KIND = Kind(
    name=PARTITION,
    fields=_FIELDS,
    reference_title="Fields of a partition",
    section=Section(
        "partitions",
        "The QOS rules and the settings of partitions that are in slurm.conf.",
        "A map of partition names to their QOS rules and settings.",
    ),
    backend=None,
    exclusive_word="partitions",
    ignore_word="partitions",
    modules={
        "partition_qos": Module(
            names=_NAMES,
            state_doc="With V(absent), all three QOS rules are taken off the partition. The partition itself stays.",
            settings=("reconfigure_timeout",),
            only=tuple(QOS_RULES),
        ),
        "partition": Module(names=_NAMES, state_doc="", settings=("reconfigure_timeout",)),
    },
    standalone=False,
    parse_name=_parse_name,
    checks=Checks(structure=_check_structure, values=_check_values, review=_review),
)

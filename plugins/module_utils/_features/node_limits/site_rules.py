"""What else at a site depends on a shared partition's name or size, and so does not hold as before for routed jobs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..._model.cluster import Facts
from ..._model.errors import listed
from ..._model.generated import generated_name
from ..._model.values import items

Shown = Mapping[str, str]  # a partition's settings, as scontrol shows them

# The keys of slurm.conf that name a program or a plugin which is told a job's partition.
PARTITION_READERS = (
    *("Prolog", "Epilog", "TaskProlog", "TaskEpilog", "PrologSlurmctld", "EpilogSlurmctld", "SrunProlog", "SrunEpilog"),
    *("CliFilterPlugins", "JobCompType", "BurstBufferType", "PrioritySiteFactorPlugin"),
)
# Slurm's own job_submit plugins: those to which a job's partition means nothing, and those that choose one.
_INDIFFERENT_PLUGINS = ("defaults", "logging", "pbs", "require_timelimit", "throttle")
_CHOOSING_PLUGINS = ("all_partitions", "partition")
_COUNTED_BY_PARTITION = ("bf_job_part_count_reserve", "bf_max_job_part", "bf_max_job_user_part", "partition_job_depth")
# What job_submit.lua compares, by scontrol's names.
_ADMISSION = (
    *("State", "AllowAccounts", "DenyAccounts", "AllowQos", "DenyQos", "AllocNodes", "MaxTime", "MinNodes"),
    *("MaxCPUsPerNode", "MaxCPUsPerSocket", "MaxMemPerCPU", "MaxMemPerNode", "ReqResv"),
)
# What a generated partition has of its own.
_NEVER_ALIKE = ("PartitionName", "Default", "QoS", "Nodes", "NodeSets", "TotalCPUs", "TotalNodes", "TRES")


def plugin_names(value: str) -> list[str]:
    """Those in a value of JobSubmitPlugins, in the order in which they run."""
    return [name.rpartition("/")[2] for name in items(value)]


def commands_by_name(shared: str) -> str:
    """docs/node-limits.md has the same commands."""
    return (
        f"Commands that name partition {shared} will exit with 0 and miss the routed jobs, which are in {shared}@NODE. "
        f"Set P=$(sinfo --local -aho %R | awk -F@ '$1 == \"{shared}\"' | paste -sd,) and use these instead. "
        f"For scancel -p {shared}: `squeue -hrp $P -o %i | xargs -r scancel`. "
        f"For sacct -r {shared}: `sacct -r $P`. "
        f"For scontrol update PartitionName={shared}: "
        "`echo $P | tr , '\\n' | xargs -I{} scontrol update PartitionName={} State=DOWN`. "
        f"After you add an association on {shared} with sacctmgr, run the playbook: routed jobs ignore it until then."
    )


def of_programs(programs: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """A warning about what is told a job's partition. `programs` has the site's own values of PARTITION_READERS."""
    named = [
        f"{key}={value}"
        for key, values in programs.items()
        for value in values
        if value not in ("", "(null)") and not value.endswith("/none")
    ]
    if named:
        yield (
            f"{listed(named, len(named))} can get a job's partition as SHARED@NODE. Where one tests for a shared "
            'partition, cut the name at the @ first: in a shell, "${SLURM_JOB_PARTITION%%@*}".'
        )


def of_plugins(value: str) -> Iterator[str]:
    """`value` is the site's own JobSubmitPlugins. Where it lacks lua, that is added at the end."""
    names = plugin_names(value)
    after_lua = names[names.index("lua") + 1 :] if "lua" in names else []
    for name in names:
        if name == "lua" or name in _INDIFFERENT_PLUGINS:
            continue
        if name in after_lua and name in _CHOOSING_PLUGINS:
            yield (
                f"The job_submit plugin {name} runs after lua. It no longer chooses for a job that lua has routed from "
                "the default partition, and a job for which it chooses has no node limit. Put it before lua."
            )
        elif name in after_lua:
            yield (
                f"The job_submit plugin {name} runs after lua, so it sees SHARED@NODE in place of a shared partition. "
                "If it has a rule for that partition, put it before lua in JobSubmitPlugins."
            )
        elif name == "partition":
            yield "The job_submit plugin partition may choose a generated partition, which ties the job to one node."
        elif name not in _CHOOSING_PLUGINS:
            yield (
                f"The job_submit plugin {name} sees SHARED@NODE if a user types that, and in the records of jobs. "
                "If it has a rule for a shared partition, make it cut the name at the @."
            )


def of_scheduling(facts: Facts) -> Iterator[str]:
    """Warnings about the scheduler's settings that go by partition."""
    parameters = {word.partition("=")[0] for word in facts.words("SchedulerParameters")}
    counts = [name for name in _COUNTED_BY_PARTITION if name in parameters]
    if counts:
        yield f"SchedulerParameters has {listed(counts)}, which Slurm counts in each generated partition on its own."
    has_weights = facts.config.get("priorityweighttres", "") not in ("", "(null)")
    if has_weights and "no_normal_tres" not in facts.words("PriorityFlags"):
        yield (
            "PriorityWeightTRES weighs a job's share of its partition, which for a routed job is one node. So routed "
            "jobs get more priority from it than before."
        )


def of_partition(shared: str, partitions: Mapping[str, Shown], facts: Facts) -> Iterator[str]:
    """Warnings about a shared partition's own settings, and about those of others that name it."""
    own = partitions[shared]
    caps = [key for key in ("MaxCPUsPerNode", "MaxCPUsPerSocket") if own.get(key, "UNLIMITED") != "UNLIMITED"]
    if caps:
        yield f"Slurm counts {listed(caps)} of {shared} separately for routed jobs and for jobs that run in {shared}."
    if own.get("LLN") == "YES" or "cr_lln" in facts.words("SelectTypeParameters"):
        yield f"A job routed from {shared} starts on any node that has room, not on the least loaded (LLN)."
    senders = [name for name, shown in partitions.items() if shown.get("Alternate") == shared and "@" not in name]
    if senders:
        yield f"Jobs that Slurm sends from {listed(senders)} to the Alternate {shared} have no node limit."


def of_reservations(allowed: Mapping[str, Sequence[str]], shared: str, nodes: Sequence[str]) -> Iterator[str]:
    """`allowed` has each reservation's AllowedPartitions, which job_submit.lua cannot see. A - shuts one out."""
    for reservation, names in allowed.items():
        for sign, effect in (("", "cannot use it"), ("-", "can use it all the same")):
            if sign + shared not in names:
                continue
            needed = [sign + generated_name(shared, node) for node in nodes]
            missing = [name for name in needed if name not in names]
            if missing:
                yield (
                    f"Reservation {reservation} has {sign}{shared} in AllowedPartitions, but routed jobs {effect}. "
                    f"Once the generated partitions are there, run `scontrol update ReservationName={reservation} "
                    f"AllowedPartitions={','.join([*names, *missing])}`."
                )


@dataclass(frozen=True)
class Mirror:
    """A shared partition and its generated ones, as slurmctld has them. It follows is_mirrored in job_submit.lua."""

    own: Shown
    copies: Sequence[Shown]

    @property
    def differing(self) -> list[str]:
        """The settings in which the shared partition was changed alone."""
        if not self.copies:
            return []
        keys = {key for shown in (self.own, *self.copies) for key in shown} - set(_NEVER_ALIKE)
        found = {key for key in keys if all(copy.get(key) != self.own.get(key) for copy in self.copies)}
        if self.own["State"] != "UP" and any(copy["State"] == "UP" for copy in self.copies):
            found.add("State")
        return sorted(found)

    @property
    def admits_alike(self) -> bool:
        return set(self.differing).isdisjoint(_ADMISSION)

    def warning(self) -> str:
        shared = self.own["PartitionName"]
        if self.admits_alike:
            effect = "Routed jobs follow the generated ones."
        else:
            effect = f"So new jobs stay in {shared}, without the node limit, and jobs routed earlier ignore the change."
        return (
            f"In slurmctld, partition {shared} differs from its generated partitions in {listed(self.differing)}. "
            f"{effect} Make the same change to every {shared}@NODE, or make it in slurm.conf and run again."
        )

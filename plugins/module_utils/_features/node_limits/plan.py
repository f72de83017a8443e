"""Node limits in a run: the generated objects, those that jobs still need, and the costs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._model import serial
from ..._model.errors import Problem, listed, suggestion
from ..._model.features import NodeLimit
from ..._model.generated import GeneratedPartition, generated_qos
from ..._model.notation import hosts
from ..._model.objects import PARTITION, QOS, Key, State
from ..._plan.guards import NODE_LIMITS, Refusal
from ..._plan.ownership import ownership_of
from ..._plan.remit import Remit
from ..._plan.target import target_of
from ..._programs.dispatch import HOOKS
from ..._run.features.setup import Setup
from ..._slurm.conf.edit import ConfEdit
from ..._slurm.conf.generated import PLUGINS, is_hooked
from ..._slurm.reservations import read_reserved_partitions
from . import site_rules
from .costs import Costs, node_objects, old_jobs, stranded_jobs
from .install.submit_script import unreadable_site_script
from .routing import Routing, holders, holds_of

# Stands for a time that is not yet known, so that every job counts as submitted before it.
NOT_YET = 2**40
_CLOSED = ("DRAIN", "INACTIVE")  # the states in which a partition takes no jobs


class NodeLimits:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._conf = setup, setup.reading.conf
        self._entries = [entry for entry in setup.declared.features.node_limits if self._is_possible(entry)]
        self._present = self._conf.present_clones()
        # A node that slurm.conf lacks would stop slurmctld if a partition's line named it.
        live = {name: hosts(settings.get("Nodes", "")) for name, settings in setup.reading.partitions.items()}
        self._members = {
            name: [node for node in live.get(name, ()) if node in self._conf.nodes]
            for name in (self._conf.partitions if self._entries else ())
        }
        for entry in self._entries:
            others = sorted({node for name in entry.partitions for node in live[name]} - self._conf.nodes)
            if others:
                message = f"slurm.conf does not define {listed(others)}, so jobs for these partitions cannot use them."
                setup.warnings.append(Problem(entry.path, message))

    def _is_possible(self, entry: NodeLimit) -> bool:
        facts, conf, running = self._setup.cluster.facts, self._conf, self._setup.reading.partitions
        problems = []
        for index, name in enumerate(entry.partitions):
            at = (*entry.path, "partitions", index)
            taken = [other for other in conf.partitions if other.startswith(f"{name}@")]
            if name not in conf.partitions or name not in running:
                hint = suggestion(name, set(conf.partitions) - {name}) or " Add it there, and reconfigure."
                problems.append(Problem(at, f"slurm.conf or slurmctld has no partition {name}.{hint}"))
            elif int(running[name].get("MinNodes", 0)) > 1:
                problems.append(Problem(at, f"{name} has MinNodes above 1, so no job could run. Leave it out."))
            elif taken or "@" in name:
                problems.append(
                    Problem(at, f"generated partitions have an @, as has {(taken or [name])[0]}. Rename it.")
                )
        for tres in sorted(entry.tres.keys() - facts.tres):
            hint = suggestion(tres, facts.tres) or " Add it to AccountingStorageTRES and restart slurmctld."
            problems.append(Problem((*entry.path, "max_tres_per_user"), f"Slurm does not track the TRES {tres}.{hint}"))
        if "limits" not in facts.words("AccountingStorageEnforce"):
            problems.append(Problem(entry.path, "Slurm would not apply it. Add `limits` to AccountingStorageEnforce."))
        if "keeppartinfo" in facts.words("ReconfigFlags"):
            message = (
                "under ReconfigFlags=KeepPartInfo, generated partitions would not follow slurm.conf. Take that out."
            )
            problems.append(Problem(entry.path, message))
        self._setup.declared.problems += problems
        return not problems

    def declare(self) -> None:
        setup, declared = self._setup, self._setup.declared
        for key, (values, path) in node_objects(
            self._entries, self._members, self._shared_qos(), declared.problems
        ).items():
            declared.present[key], declared.paths[key] = values, path
        wanted = [
            GeneratedPartition(name, node)
            for entry in self._entries
            for name in entry.partitions
            for node in self._members[name]
        ]
        names = {clone.name for clone in wanted}
        going = [clone for clone in self._present if clone.name not in names]
        work = setup.work
        work.present, work.going = [clone.name for clone in self._present], [clone.name for clone in going]
        work.coming = sorted(names - {clone.name for clone in self._present if not clone.retired})
        if going:
            work.retired_at = setup.record.features.retired_at if all(one.retired for one in going) else NOT_YET
        staying = self._still_needed(going)
        work.dropped = [] if staying else work.going
        for clone in staying:
            key = Key(QOS, generated_qos(clone.node))
            declared.present.setdefault(key, dict(setup.reading.live.objects.get(key, {})))
        setup.clones = [*wanted, *(clone._replace(retired=True) for clone in staying)]
        work.hooks[PLUGINS] = bool(wanted)

    def _shared_qos(self) -> State:
        """The state with what the shared partitions' own QOS are to become."""
        setup, live = self._setup, self._setup.reading.live
        keys = [Key(PARTITION, name) for entry in self._entries for name in entry.partitions]
        record, settings = setup.record.settled(live.objects), setup.cluster.settings
        claimed = record.owners.get(settings.owner, {})
        if not any(live.objects[key].get("qos") or key in setup.declared.present or key in claimed for key in keys):
            return {}
        ownership = ownership_of(setup.declared, live, record, Remit(settings, settings.owner))
        return target_of(setup.declared, live, ownership).objects

    def _still_needed(self, going: list[GeneratedPartition]) -> list[GeneratedPartition]:
        setup, work = self._setup, self._setup.work
        jobs = holders(setup.jobs, work.present, work.going, work.retired_at) if going else []
        if jobs:
            message = (
                f"{listed(work.going)} take no new jobs, but stay for the jobs {listed(job.id for job in jobs)}: Slurm "
                "kills a job when a partition that it was sent to goes. Run again when they have ended. "
                "Until then, your job_submit.lua can see these names."
            )
            if "keeppartstate" in setup.cluster.facts.words("ReconfigFlags"):
                message += " Under ReconfigFlags=KeepPartState they stay UP: set State=DRAIN on each with scontrol."
            setup.warnings.append(Problem((), message))
            return going
        reserved = read_reserved_partitions(setup.cluster.runner) if going else {}
        naming = [name for name, one in reserved.items() if not one.named.isdisjoint(work.going)]
        if naming:
            message = (
                f"{listed(work.going)} take no new jobs, but stay for the reservations {listed(naming)}, which Slurm "
                "would purge. Take these partitions out of their PartitionName and AllowedPartitions, and run again."
            )
            setup.warnings.append(Problem((), message))
            return going
        ended = [
            job.id
            for job in (setup.jobs if going else ())
            if not job.active and not job.pending and not set(job.partitions).isdisjoint(work.going)
        ]
        if ended:
            message = (
                f"Slurm logs the end of the jobs {listed(ended)} again as their partitions go, which can repeat their "
                "mail and set their exit code to 1. To avoid that, wait until MinJobAge has passed."
            )
            setup.warnings.append(Problem((), message))
        return []

    def judge(self, state: State, changes_anything: bool) -> None:
        setup, work = self._setup, self._setup.work
        routing = Routing.of(self._entries, self._members, setup.nodes if self._entries else {}, state)
        held = [name for entry in self._entries if entry.hold_back for name in entry.partitions]
        routing = replace(routing, holds=holds_of(routing, setup.jobs, held) if held else {})
        work.routing, work.files["routing"] = serial.dumps(routing), routing.for_lua()
        plugins = site_rules.plugin_names("".join(setup.site(PLUGINS)))
        work.files["lua_in_use"] = "lua" in plugins or is_hooked(self._conf, PLUGINS)
        if not self._entries:
            return
        self._check_site_script()
        costs, limited = Costs(state, setup.cluster.facts, self._members, routing), self._limited_now()
        for entry in self._entries:
            new = [name for name in entry.partitions if name not in limited and self._members[name]]
            for cost in [*costs.of_policy(entry), *(costs.of_switching_on(entry, new, setup.jobs) if new else ())]:
                if cost.name and cost.name not in entry.accept:
                    todo = (
                        f"If that is meant, add {cost.name} to `accept` in {setup.prefix}node_limits[{entry.path[1]}]."
                    )
                    setup.refusals.append(Refusal(NODE_LIMITS, f"{cost.message} {todo}"))
                elif changes_anything or work.coming:
                    setup.warnings.append(Problem(entry.path, cost.message))
            setup.warnings += [Problem(entry.path, site_rules.commands_by_name(name)) for name in new]
        messages = list(self._reservation_warnings(routing))
        if changes_anything or work.coming:
            messages += self._site_warnings(routing)
        setup.warnings += [Problem(("node_limits",), message) for message in messages]
        setup.impact += old_jobs(routing, setup.jobs)
        setup.impact += stranded_jobs(routing, setup.reading.live.objects, state, setup.jobs)
        # job_submit.lua keeps all routes, but would send back a job that is moved along one that is not in use.
        in_use = {name: route for name, route in routing.routes.items() if self._takes_routed_jobs(name, state)}
        routing = replace(routing, routes=in_use)
        work.routing = serial.dumps(routing)
        self._warn_of_unrouted(routing)

    def _check_site_script(self) -> None:
        user, __, uid = self._setup.cluster.facts.config["slurmuser"].rstrip(")").rpartition("(")
        path = unreadable_site_script(self._conf.path, int(uid))
        if path:
            message = f"SlurmUser {user} cannot read {path}, so slurmctld could not load your rules. Make it readable."
            self._setup.refusals.append(Refusal(NODE_LIMITS, message))

    def _reservation_warnings(self, routing: Routing) -> Iterator[str]:
        allowed = {name: one.allowed for name, one in read_reserved_partitions(self._setup.cluster.runner).items()}
        for shared in routing.routes:
            yield from site_rules.of_reservations(allowed, shared, self._members[shared])

    def _site_warnings(self, routing: Routing) -> Iterator[str]:
        setup, facts = self._setup, self._setup.cluster.facts
        programs = {
            key: setup.site(key) if key in HOOKS else facts.config.get(key.lower(), "").split("\n")
            for key in site_rules.PARTITION_READERS
        }
        yield from site_rules.of_programs(programs)
        yield from site_rules.of_plugins("".join(setup.site(PLUGINS)))
        yield from site_rules.of_scheduling(facts)
        for shared in routing.routes:
            yield from site_rules.of_partition(shared, setup.reading.partitions, facts)

    def _takes_routed_jobs(self, shared: str, state: State) -> bool:
        """Whether job_submit.lua will route a shared partition's jobs after this run. Warns of a change to it alone."""
        setup, running = self._setup, self._setup.reading.partitions
        names = [clone.name for clone in self._present if clone.shared == shared and not clone.retired]
        mirror = site_rules.Mirror(running[shared], [running[name] for name in names if name in running])
        is_closed = running[shared]["State"] in _CLOSED
        if not mirror.differing and not is_closed:
            return True
        if self._reloads(state):
            return self._conf.partitions[shared].settings.get("state", "").upper() not in _CLOSED
        if mirror.differing:
            setup.warnings.append(Problem(("node_limits",), mirror.warning()))
        return mirror.admits_alike and not is_closed

    def _reloads(self, state: State) -> bool:
        """Whether this run's changes to partitions take a reconfigure, which ends all that was set with scontrol."""
        setup = self._setup
        live = setup.reading.live.objects
        edits_shared = any(values != live.get(key) for key, values in state.items() if key.kind == PARTITION)
        edits_generated = bool(ConfEdit(self._conf, {}, {}, setup.clones).changed)
        return setup.cluster.settings.edit_conf and (edits_shared or edits_generated)

    def _limited_now(self) -> Sequence[str]:
        return [clone.shared for clone in self._present if not clone.retired]

    def _warn_of_unrouted(self, routing: Routing) -> None:
        left = [
            f"{job.id} of {job.user}"
            for job in self._setup.jobs
            if job.pending
            and any(name in routing.routes and not routing.is_exempt(job, name) for name in job.partitions)
            if routing.move_of(job, self._setup.work.going, widen=False) is None
        ]
        if left:
            message = (
                f"These pending jobs do not fit a node limit, and will run without it, as submitted: {listed(left)}."
            )
            self._setup.warnings.append(Problem((), message))

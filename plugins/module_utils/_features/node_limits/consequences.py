"""What follows for node limits from the state that a plan leads to: the routing, the jobs that move, and the costs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..._host.plan.controller import ControllerFiles
from ..._host.plan.submit_script import ScriptPaths, SubmitScript
from ..._kinds.registry import is_in_conf
from ..._model.cluster import Placed
from ..._model.errors import listed
from ..._model.findings import Refusal
from ..._model.notices import Notice
from ..._model.view import PLACED_JOBS, RESERVATIONS
from ..._slurm.conf.edit import ConfEdit
from ..._slurm.conf.hook_lines import is_hooked
from ..._slurm.conf.hooks import HOOKS, SUBMIT_PLUGINS
from ..interface import Consequences, Context, Outcome
from . import site_rules
from .costs import Costs, Members, old_jobs, stranded_jobs
from .moves import steps_for
from .partitions import PartitionChange
from .routing import Routing, holds_of
from .settings import VARIABLE, NodeLimit
from .submit_rules import RoutingRules

_GUARD = "node_limits"
_PATH = (VARIABLE.name,)
_CLOSED = ("DRAIN", "INACTIVE")  # the states in which a partition takes no jobs


@dataclass(frozen=True)
class PlannedLimits:
    entries: Sequence[NodeLimit]
    members: Members
    change: PartitionChange
    context: Context

    def consequences(self, outcome: Outcome) -> Consequences:
        routing = self._routing(outcome)
        files = ControllerFiles(submit_script=self._script(routing))
        if not self.entries:
            steps, moved = steps_for(routing, self.change, self._jobs if self.change.going else ())
            return Consequences(files, steps=steps, moved_jobs=moved)

        is_changing = outcome.changes_objects or bool(self.change.coming)
        refusals, warnings = self._costs(routing, outcome, is_changing)
        notes = list(self._reservation_warnings(routing))
        if is_changing:
            notes += self._site_warnings(routing)
        # job_submit.lua keeps all routes, but would send back a job that is moved along one that is not in use.
        in_use = {}
        for shared, route in routing.routes.items():
            is_in_use, note = self._takes_routed_jobs(shared, outcome)
            if is_in_use:
                in_use[shared] = route
            if note:
                notes.append(note)
        moving = replace(routing, routes=in_use)
        steps, moved = steps_for(moving, self.change, self._jobs)
        live = self.context.view.live.objects
        return Consequences(
            files,
            steps=steps,
            moved_jobs=moved,
            warnings=[
                *warnings,
                *(Notice("node_limits_site_rule", _PATH, note) for note in notes),
                *self._unrouted_jobs(moving),
            ],
            refusals=[*self._unreadable_site_script(), *refusals],
            impact=[*old_jobs(routing, self._jobs), *stranded_jobs(routing, live, outcome.objects, self._jobs)],
        )

    @property
    def _jobs(self) -> Sequence[Placed]:
        return self.context.view.ask(PLACED_JOBS)

    @property
    def _site_plugins(self) -> str:
        return "".join(self.context.site_values(SUBMIT_PLUGINS))

    def _in_use_now(self, shared: str) -> list[str]:
        """The generated partitions to which a shared partition's jobs are sent before this run."""
        present = self.context.conf.generated_partitions()
        return [partition.name for partition in present if partition.shared == shared and not partition.retired]

    def _routing(self, outcome: Outcome) -> Routing:
        if not self.entries:
            return Routing()
        routing = Routing.of(self.entries, self.members, self.context.nodes(), outcome.objects)
        held = [name for entry in self.entries if entry.hold_back for name in entry.partitions]
        return replace(routing, holds=holds_of(routing, self._jobs, held))

    def _script(self, routing: Routing) -> SubmitScript:
        conf = self.context.conf
        plugin_is_on = "lua" in site_rules.plugin_names(self._site_plugins) or is_hooked(conf, SUBMIT_PLUGINS)
        return SubmitScript(conf.path, plugin_is_on, RoutingRules(routing))

    def _costs(self, routing: Routing, outcome: Outcome, is_changing: bool) -> tuple[list[Refusal], list[Notice]]:
        """A cost that has a name refuses the plan unless its entry accepts it. The others are warnings."""
        costs = Costs(outcome.objects, self.context.view.facts, self.members, routing)
        refusals, warnings = [], []
        for entry in self.entries:
            new = [name for name in entry.partitions if self.members[name] and not self._in_use_now(name)]
            found = list(costs.of_policy(entry))
            if new:
                found += costs.of_switching_on(entry, new, self._jobs)
            for cost in found:
                if cost.name and cost.name not in entry.accept:
                    where = f"{self.context.settings.prefix}node_limits[{entry.path[1]}]"
                    todo = f"If that is meant, add {cost.name} to `accept` in {where}."
                    refusals.append(Refusal(_GUARD, f"{cost.message} {todo}"))
                elif is_changing:
                    warnings.append(Notice("node_limits_cost", entry.path, cost.message, tuple(entry.partitions)))
            for name in new:
                warnings.append(Notice("node_limits_site_rule", entry.path, site_rules.commands_by_name(name), (name,)))
        return refusals, warnings

    def _unreadable_site_script(self) -> Iterator[Refusal]:
        view, path = self.context.view, ScriptPaths.beside(self.context.conf.path).site
        user, uid = view.facts.slurm_user
        if view.host.exists(path) and not view.host.can_read(path, uid):
            message = f"SlurmUser {user} cannot read {path}, so slurmctld could not load your rules. Make it readable."
            yield Refusal(_GUARD, message)

    def _reservation_warnings(self, routing: Routing) -> Iterator[str]:
        allowed = {name: reservation.allowed for name, reservation in self.context.view.ask(RESERVATIONS).items()}
        for shared in routing.routes:
            yield from site_rules.of_reservations(allowed, shared, self.members[shared])

    def _site_warnings(self, routing: Routing) -> Iterator[str]:
        context, facts = self.context, self.context.view.facts
        programs = {
            key: context.site_values(key) if key in HOOKS else facts.config.get(key.lower(), "").split("\n")
            for key in site_rules.PARTITION_READERS
        }
        yield from site_rules.of_programs(programs)
        yield from site_rules.of_plugins(self._site_plugins)
        yield from site_rules.of_scheduling(facts)
        for shared in routing.routes:
            yield from site_rules.of_partition(shared, context.view.partitions, facts)

    def _takes_routed_jobs(self, shared: str, outcome: Outcome) -> tuple[bool, str]:
        """Whether job_submit.lua routes this partition's jobs after the run, and a warning if it was changed alone."""
        running = self.context.view.partitions
        copies = [running[name] for name in self._in_use_now(shared) if name in running]
        mirror = site_rules.Mirror(running[shared], copies)
        is_closed = running[shared]["State"] in _CLOSED
        if not mirror.differing and not is_closed:
            return True, ""
        if self._reconfigures(outcome):
            return self.context.conf.partitions[shared].settings.get("state", "").upper() not in _CLOSED, ""
        return mirror.admits_alike and not is_closed, mirror.warning() if mirror.differing else ""

    def _reconfigures(self, outcome: Outcome) -> bool:
        """Whether this run's changes to partitions take a reconfigure, which ends all that was set with scontrol."""
        live = self.context.view.live.objects
        edits_shared = any(values != live.get(key) for key, values in outcome.objects.items() if is_in_conf(key))
        edits_generated = bool(ConfEdit(self.context.conf, generated=outcome.generated).changed)
        return self.context.settings.edit_conf and (edits_shared or edits_generated)

    def _unrouted_jobs(self, routing: Routing) -> Iterator[Notice]:
        left = []
        for job in self._jobs:
            is_limited = any(name in routing.routes and not routing.is_exempt(job, name) for name in job.partitions)
            if job.pending and is_limited and routing.move_of(job, self.change.going, widen=False) is None:
                left.append(f"{job.id} of {job.user}")
        if left:
            message = "These pending jobs do not fit a node limit, and will run without it, as submitted"
            yield Notice("node_limits_unrouted", (), f"{message}: {listed(left)}.")

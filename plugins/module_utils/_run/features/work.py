"""What features do around the reconfigure. A preview lists the same commands."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..._features.node_limits.routing import Move, Routing, holders
from ..._host.controller import ControllerFiles
from ..._host.programs import BALANCER
from ..._model import serial
from ..._model.cluster import Placed
from ..._model.command import Command
from ..._model.errors import SlurmError, listed
from ..._model.generated import generated_name
from ..._model.notation import job_lists
from ..._model.releases import RECONFIGURE_RESTARTS
from ..._programs.dispatch import HOOKS
from ..._slurm.conf.generated import PLUGINS, is_loaded
from ..._slurm.controller import await_controller, read_config, read_partitions, read_preempt_modes
from ..._slurm.nodes import await_restarts, read_nodes
from ..._slurm.queue import read_placed
from ..cluster import Cluster
from .setup import Work

_NODE_SECONDS = 30
_PROTECT = Command([BALANCER, "protect"])


def _moves(work: Work, jobs: Sequence[Placed], loaded: bool) -> dict[str, Move]:
    """Before slurm.conf is loaded, only the jobs move that name a partition which goes, and to none that is new."""
    if not work.routing or not (loaded or work.dropped):
        return {}
    routing = serial.loads(work.routing, Routing)
    if not loaded:
        jobs = [job for job in jobs if not set(job.partitions).isdisjoint(work.dropped)]
        routes = {
            name: replace(
                route, nodes=tuple(node for node in route.nodes if generated_name(name, node) in work.present)
            )
            for name, route in routing.routes.items()
        }
        routing = replace(routing, routes=routes)
    moves = ((job.id, routing.move_of(job, work.going, loaded and bool(work.coming))) for job in jobs if job.pending)
    return {job: move for job, move in moves if move}


def _commands(moves: dict[str, Move]) -> Iterator[Command]:
    groups: defaultdict[Move, list[str]] = defaultdict(list)
    for job, move in sorted(moves.items()):
        groups[move].append(job)
    for move, jobs in groups.items():
        wait = [f"Dependency=afterany:{':'.join(move.after)}"] if move.after else []
        for ids in job_lists(jobs):
            yield Command(["scontrol", "update", f"JobId={ids}", f"Partition={','.join(move.partitions)}", *wait])


def _release(work: Work) -> list[Command]:
    return [Command([BALANCER, "release", "--qos", work.release])] if work.release else []


def preview(work: Work, jobs: Sequence[Placed]) -> tuple[list[Command], list[Command], list[Command], int]:
    """The commands before the reconfigure, after it and at the end, and the number of jobs that move."""
    first = _moves(work, jobs, loaded=False)
    moved = [job._replace(partitions=first[job.id].partitions) if job.id in first else job for job in jobs]
    second = _moves(work, moved, loaded=True)
    after = [*_commands(second), *[_PROTECT] * work.protect]
    return list(_commands(first)), after, _release(work), len({*first, *second})


class Worker:
    def __init__(
        self, cluster: Cluster, work: Work, note: Callable[[Command], None], warn: Callable[[str], None]
    ) -> None:
        self._cluster, self._runner, self._work = cluster, cluster.runner, work
        self._note, self._warn = note, warn
        self._timeout = cluster.settings.reconfigure_timeout
        self._started: dict[str, str] = {}

    def install(self) -> None:
        if self._work.files:
            ControllerFiles(self._work.files, self._runner).install()

    def before_edit(self) -> None:
        work = self._work
        if work.stops_preempting:
            await_controller(self._still_preempting, self._timeout)
        if work.dropped:
            self._move(loaded=False)
            jobs = read_placed(self._runner)
            left = [job for job in jobs if job.pending and not set(job.partitions).isdisjoint(work.dropped)]
            left += holders(jobs, work.present, work.dropped, work.retired_at)
            if left:
                raise SlurmError(
                    f"The jobs {listed(job.id for job in left)} have started or did not move, and would be killed "
                    f"with {listed(work.dropped)}. slurm.conf is unchanged. Run again; cancel any that stay pending."
                )
        if work.reloads_nodes and RECONFIGURE_RESTARTS.holds_on(self._cluster.facts.version):
            self._started = {name: node.started for name, node in read_nodes(self._runner).items() if node.started}

    def _still_preempting(self) -> list[str]:
        name = self._work.release
        return (
            [f"QOS {name} has PreemptMode=within"] if "within" in read_preempt_modes(self._runner).get(name, "") else []
        )

    def unloaded(self) -> list[str]:
        """What the features have put into slurm.conf, and slurmctld does not show."""
        if not self._work.hooks:
            return []
        work, facts = self._work, replace(self._cluster.facts, config=read_config(self._runner))
        partitions = read_partitions(self._runner)
        return [
            *(
                f"{key} is not as in slurm.conf"
                for key, on in work.hooks.items()
                if key in HOOKS and is_loaded(facts, key) != on
            ),
            *["JobSubmitPlugins lacks lua"]
            * (work.hooks.get(PLUGINS, False) and "lua" not in facts.config["jobsubmitplugins"]),
            *(f"partition {name} is missing" for name in work.coming if name not in partitions),
            *(f"partition {name} is still there" for name in work.dropped if name in partitions),
        ]

    def after_reload(self, reloaded: bool) -> None:
        if reloaded and self._work.hooks:
            late = await_restarts(self._runner, self._started, min(self._timeout, _NODE_SECONDS))
            if late:
                self._warn(f"slurmd on {listed(late)} has not been seen to load slurm.conf. Restart it there.")
        if (self._work.routing and serial.loads(self._work.routing, Routing).routes) or self._work.going:
            self._move(loaded=True)
        if self._work.protect:
            self._run(_PROTECT)

    def _move(self, loaded: bool) -> None:
        """An update that fails may have taken effect in part, so the queue decides, and not scontrol's answer."""
        moves, remarks = _moves(self._work, read_placed(self._runner), loaded), []
        for command in _commands(moves):
            self._note(command)
            remarks.append(self._runner.attempt(command).text)
        stuck = moves.keys() & _moves(self._work, read_placed(self._runner), loaded) if moves else set()
        if stuck:
            said = " ".join(" ".join(remarks).split())[:500]
            self._warn(f"These pending jobs keep their partitions: {listed(sorted(stuck))}. scontrol said: {said}")

    def _run(self, command: Command) -> None:
        self._note(command)
        self._runner.run(command)

    def finish(self) -> None:
        for command in _release(self._work):
            self._run(command)
        if self._work.files:
            ControllerFiles(self._work.files, self._runner).remove()

"""The steps that move pending jobs into generated partitions, and out of those that go."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..._model.cluster import Placed
from ..._model.command import Command
from ..._model.errors import SlurmError, listed
from ..._model.generated import generated_name
from ..._model.notation import job_lists
from ..._model.serial import serializable
from ..steps import AFTER_RECONFIGURE, BEFORE_EDIT, FeatureStep, RunningCluster
from .partitions import NOT_YET, PartitionChange
from .routing import Move, Routing, holders

_MOST_QUOTED = 500


@serializable
@dataclass(frozen=True)
class MoveJobs(FeatureStep):
    """After the reconfigure. `commands` are those for the queue of the view; the step looks at the queue anew."""

    routing: Routing
    change: PartitionChange

    def moves(self, jobs: Sequence[Placed]) -> dict[str, Move]:
        return _moves(self.routing, jobs, self.change.going, widen=bool(self.change.coming))

    def carry_out(self, cluster: RunningCluster) -> None:
        """An update that fails may have taken effect in part, so the queue decides, and not scontrol's answer."""
        moves = self.moves(cluster.placed_jobs())
        if not moves:
            return
        answers = [cluster.attempt(command) for command in _commands(moves)]
        stuck = moves.keys() & self.moves(cluster.placed_jobs())
        if stuck:
            said = " ".join(" ".join(answers).split())[:_MOST_QUOTED]
            message = f"These pending jobs keep their partitions: {listed(sorted(stuck))}. scontrol said: {said}"
            cluster.warn("node_limits_unrouted", message)


@serializable
@dataclass(frozen=True)
class ClearPartitions(MoveJobs):
    """Before the edit. Only the jobs move that name a partition which is dropped, and to none that is new."""

    def moves(self, jobs: Sequence[Placed]) -> dict[str, Move]:
        routes = {}
        for shared, route in self.routing.routes.items():
            nodes = tuple(node for node in route.nodes if generated_name(shared, node) in self.change.present)
            routes[shared] = replace(route, nodes=nodes)
        return _moves(replace(self.routing, routes=routes), self._naming_dropped(jobs), self.change.going, widen=False)

    def carry_out(self, cluster: RunningCluster) -> None:
        super().carry_out(cluster)
        change, jobs = self.change, cluster.placed_jobs()
        left = [job for job in self._naming_dropped(jobs) if job.pending]
        left += holders(jobs, change.present, change.dropped, change.retired_at)
        if left:
            raise SlurmError(
                f"The jobs {listed(job.id for job in left)} have started or did not move, and would be killed "
                f"with {listed(change.dropped)}. slurm.conf is unchanged. Run again; cancel any that stay pending."
            )

    def _naming_dropped(self, jobs: Sequence[Placed]) -> list[Placed]:
        return [job for job in jobs if not set(job.partitions).isdisjoint(self.change.dropped)]


@serializable
@dataclass(frozen=True)
class NoteRetirement(FeatureStep):
    """Before the edit. By now, job_submit.lua sends no job to the partitions that go."""

    def carry_out(self, cluster: RunningCluster) -> None:
        cluster.remember("retired_at", cluster.now())


def steps_for(routing: Routing, change: PartitionChange, jobs: Sequence[Placed]) -> tuple[list[FeatureStep], int]:
    """With the number of the jobs that they move."""
    steps: list[FeatureStep] = []
    early: dict[str, Move] = {}
    late: dict[str, Move] = {}
    if change.dropped:
        clear = ClearPartitions(BEFORE_EDIT, [], routing, change)
        early = clear.moves(jobs)
        steps.append(replace(clear, commands=_commands(early)))
    if change.retired_at == NOT_YET:
        steps.append(NoteRetirement(BEFORE_EDIT, []))
    if routing.routes or change.going:
        move = MoveJobs(AFTER_RECONFIGURE, [], routing, change)
        late = move.moves(
            [job._replace(partitions=early[job.id].partitions) if job.id in early else job for job in jobs]
        )
        steps.append(replace(move, commands=_commands(late)))
    return steps, len({*early, *late})


def _moves(routing: Routing, jobs: Sequence[Placed], going: Sequence[str], widen: bool) -> dict[str, Move]:
    moves = {job.id: routing.move_of(job, going, widen) for job in jobs if job.pending}
    return {job: move for job, move in moves.items() if move}


def _commands(moves: Mapping[str, Move]) -> list[Command]:
    groups: defaultdict[Move, list[str]] = defaultdict(list)
    for job, move in sorted(moves.items()):
        groups[move].append(job)
    commands = []
    for move, jobs in groups.items():
        settings = [f"Partition={','.join(move.partitions)}"]
        if move.after:
            settings.append(f"Dependency=afterany:{':'.join(move.after)}")
        commands += [Command(["scontrol", "update", f"JobId={ids}", *settings]) for ids in job_lists(jobs)]
    return commands

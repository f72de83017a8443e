"""The past runs in the order of their starts, and which of them belong together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ..._model.past_jobs import COMPONENT, PLAIN, Row, Shape

# A requeue sets the time of submission to its own. A later gap means that Slurm has given the id out again.
_MOST_GAP = 3600
Kind = tuple[Shape, ...]  # one, or those of the components of a heterogeneous job
# Its time, the runs that it has led to, the kind of each job's last run, and its number of tasks. Slurm takes all of an
# array or nothing.
Submission = tuple[int, list[int], list[int], int]


class Runs:
    """A run is known by its index. The components of a heterogeneous job are one run, since they start together."""

    def __init__(self, rows: Sequence[tuple[int, ...]], shapes: Sequence[Shape]) -> None:
        """`rows` are like Row."""
        self.kinds: list[Kind] = [(shape,) for shape in shapes]
        of_components = {index for index, shape in enumerate(shapes) if shape.form == COMPONENT}
        whole = [row for row in rows if row[-1] not in of_components]
        whole += self._joined([Row._make(row) for row in rows if row[-1] in of_components])
        whole.sort(key=lambda row: row[3] << 64 | row[0] << 32 | row[1] + 1)
        columns: list[Sequence[int]] = [*zip(*whole)] or [()] * len(Row._fields)
        self.numbers, self.parts, self.submitted, self.starts, self.ends, self.kind_of = columns
        self.lengths = [end - start for start, end in zip(self.starts, self.ends)]
        self.earlier: dict[int, int] = {}  # of a run after a requeue
        self.first: dict[int, int] = {}  # of such a run too
        self._link_requeues()
        self.later = {earlier: run for run, earlier in self.earlier.items()}

    def _joined(self, components: Sequence[Row]) -> Iterator[Row]:
        together: defaultdict[tuple[int, int], list[Row]] = defaultdict(list)
        for row in sorted(components):
            together[row.number, row.start].append(row)
        known: dict[Kind, int] = {}
        for rows in together.values():
            kind = tuple(self.kinds[row.shape][0] for row in rows)
            if kind not in known:
                known[kind] = len(self.kinds)
                self.kinds.append(kind)
            yield rows[0]._replace(end=max(row.end for row in rows), shape=known[kind])

    def _link_requeues(self) -> None:
        latest: dict[int, int] = {}
        for run, job in enumerate([number << 32 | part + 1 for number, part in zip(self.numbers, self.parts)]):
            if job in latest and self._is_requeue(run, latest[job]):
                self.earlier[run] = latest[job]
                self.first[run] = self.first.get(latest[job], latest[job])
            latest[job] = run

    def _is_requeue(self, run: int, earlier: int) -> bool:
        is_soon = self.submitted[run] - self.ends[earlier] <= _MOST_GAP
        return is_soon and self.has_started(earlier) and self.kind(run)[0].user == self.kind(earlier)[0].user

    def kind(self, run: int) -> Kind:
        return self.kinds[self.kind_of[run]]

    def has_started(self, run: int) -> bool:
        return bool(self.kind(run)[0].allocated)

    def ids(self, run: int) -> list[str]:
        """As sacct has them."""
        kind, number, part = self.kind(run), self.numbers[run], self.parts[run]
        form = kind[0].form
        return [str(number) if form == PLAIN else f"{number}{form}{part + index}" for index in range(len(kind))]

    @cached_property
    def submissions(self) -> list[Submission]:
        """The latest first."""
        keys = [time << 32 | number for time, number in zip(self.submitted, self.numbers)]
        for run, first in self.first.items():
            keys[run] = keys[first]
        together: defaultdict[int, list[int]] = defaultdict(list)
        for run, key in enumerate(keys):
            together[key].append(run)
        kind_of, tasks, found = self.kind_of, [kind[0].tasks for kind in self.kinds], []
        for key in sorted(together, reverse=True):
            members = together[key]
            if len(members) == 1:
                kinds, count = [kind_of[members[0]]], tasks[kind_of[members[0]]]
            else:
                kinds = [kind_of[run] for run in members if run not in self.later]
                count = sum(map(tasks.__getitem__, kinds))
            found.append((key >> 32, members, kinds, count))
        return found

"""Playing the past runs against one policy's limits. No run starts before it really did, and nodes play no part."""

from __future__ import annotations

from collections import deque
from collections.abc import Container, Iterable, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from .runs import Runs

_BITS = 32
_MASK = (1 << _BITS) - 1


class Check(NamedTuple):
    meter: int  # what a limit counts, by its index
    room: int  # the most that the meter may show for this job to pass
    reason: str


Amounts = tuple[tuple[int, int], ...]  # meters, each with an amount


class Demand(NamedTuple):
    """What a policy asks of one kind of run."""

    refusal: str = ""  # why it is refused, however empty the queue is
    obstacle: str = ""  # why it is accepted and never starts
    most_seconds: int | None = None  # a new default time limit
    to_submit: tuple[Check, ...] = ()  # for one task
    queued: Amounts = ()  # from its submission until its end
    to_start: tuple[Check, ...] = ()
    held: Amounts = ()  # from its start until its end
    spent: Amounts = ()  # for each second that it has run, once it ends
    drained: Amounts = ()  # of what it holds, given back for each second while it runs

    def narrowed(self, meters: Container[int]) -> Demand:
        """It counts on these alone."""
        amounts = self.queued, self.held, self.spent, self.drained
        queued, held, spent, drained = (tuple(pair for pair in pairs if pair[0] in meters) for pairs in amounts)
        return self._replace(queued=queued, held=held, spent=spent, drained=drained)


def _lengths(runs: Runs, demands: Sequence[Demand]) -> Sequence[int]:
    if all(demand.most_seconds is None for demand in demands):
        return runs.lengths
    return [min(length, demands[kind].most_seconds or length) for length, kind in zip(runs.lengths, runs.kind_of)]


class _Line:
    """Runs that wait under the same checks. If the first cannot start, none can."""

    __slots__ = ("checks", "reason", "runs")

    def __init__(self, checks: Sequence[Check]) -> None:
        self.checks, self.reason = checks, ""
        self.runs: deque[int] = deque()


class Schedule:
    """Making one plays all the runs."""

    def __init__(self, runs: Runs, demands: Sequence[Demand], meters: int) -> None:
        """`demands` are by the index of the kind."""
        self.refused: dict[int, str] = {}  # each run with the reason
        self.waited: dict[int, str] = {}  # likewise
        self.late: dict[int, int] = {}  # those of them that started, with the time
        self.peaks = [0] * meters
        self._runs, self._demands = runs, demands
        lines = {demand.to_start: _Line(demand.to_start) for demand in demands}
        self._lines = [lines[demand.to_start] for demand in demands]
        self._lengths = _lengths(runs, demands)
        self._used = [0] * meters
        self._rates, self._drained_at = [0] * meters, [0] * meters
        # For each meter, the lines that it blocks: by their room, in heaps by their first run.
        self._blocked: list[dict[int, list[tuple[int, _Line]]]] = [{} for __ in range(meters)]
        self._events: list[int] = []  # a heap of times, each with a run that ends or a meter that has drained
        self._alarms: dict[int, int] = {}
        self._later = runs.later
        self._unfinished = set(self._later)
        self._behind: set[int] = set()  # those whose earlier run is late
        if any(demand != Demand() for demand in demands):
            self._play()

    def _play(self) -> None:
        runs, events, earlier, refused = self._runs, self._events, self._runs.earlier, self.refused
        submissions = list(runs.submissions) if any(demand.queued for demand in self._demands) else []
        for run, now in enumerate(runs.starts):
            while submissions and submissions[-1][0] <= now:
                self._submit(*submissions.pop())
            if events and events[0] >> _BITS <= now:
                self._pass_time(now)
            if run in earlier and earlier[run] in refused:
                refused[run] = refused[earlier[run]]
            elif run in earlier and earlier[run] in self._unfinished:
                self._behind.add(run)
                self.waited[run] = self.waited.get(earlier[run], "")
            elif run not in refused:
                self._arrive(run, now)
        while events:
            self._pass_time(events[0] >> _BITS)

    def _submit(self, now: int, members: Sequence[int], kinds: Sequence[int], tasks: int) -> None:
        if self._events and self._events[0] >> _BITS <= now:
            self._pass_time(now)
        used, demands = self._used, self._demands
        reason = demands[kinds[0]].refusal
        for meter, room, why in demands[kinds[0]].to_submit:
            if used[meter] + tasks - 1 > room:
                reason = reason or why
        if reason:
            self.refused.update(dict.fromkeys(members, reason))
            return
        for kind in kinds:
            self._add(demands[kind].queued)

    def _arrive(self, run: int, now: int) -> None:
        kind = self._runs.kind_of[run]
        demand, line = self._demands[kind], self._lines[kind]
        if demand.refusal:
            self.refused[run] = demand.refusal
        elif demand.obstacle:  # its owner is taken to have given up by the time at which it really ended
            self.waited[run] = demand.obstacle
            self._start(run, now, demand)
        elif line.runs:
            line.runs.append(run)
            self.waited[run] = line.reason
        elif line.checks and (check := self._failing(line.checks, now)):
            line.runs.append(run)
            self.waited[run] = check.reason
            self._block(line, check, now)
        else:
            if run in self.waited:
                self.late[run] = now
            self._start(run, now, demand)

    def _failing(self, checks: Sequence[Check], now: int) -> Check | None:
        used = self._used
        for check in checks:
            if used[check[0]] > check[1] and self._level(check[0], now) > check[1]:
                return check
        return None

    def _level(self, meter: int, now: int) -> int:
        self._used[meter] -= self._rates[meter] * (now - self._drained_at[meter])
        self._drained_at[meter] = now
        return self._used[meter]

    def _block(self, line: _Line, check: Check, now: int) -> None:
        line.reason = check.reason
        heappush(self._blocked[check.meter].setdefault(check.room, []), (line.runs[0], line))
        if self._rates[check.meter]:
            self._set_alarm(check.meter, now)

    def _set_alarm(self, meter: int, now: int) -> None:
        """For when the meter will have drained enough for a line, unless more runs start."""
        if self._blocked[meter] and self._rates[meter]:
            excess = self._level(meter, now) - max(self._blocked[meter])
            time = now + max(-(-excess // self._rates[meter]), 1)
            if not now < self._alarms.get(meter, 0) <= time:
                self._alarms[meter] = time
                heappush(self._events, time << _BITS | len(self._runs.starts) + meter)

    def _add(self, amounts: Amounts) -> None:
        used, peaks = self._used, self.peaks
        for meter, amount in amounts:
            used[meter] = level = used[meter] + amount
            if level > peaks[meter]:
                peaks[meter] = level

    def _start(self, run: int, now: int, demand: Demand) -> None:
        for meter, rate in demand.drained:
            self._level(meter, now)
            self._rates[meter] += rate
        if demand.held or demand.queued or demand.spent or run in self._later:
            self._add(demand.held)
            heappush(self._events, now + self._lengths[run] << _BITS | run)

    def _pass_time(self, until: int) -> None:
        events, count = self._events, len(self._runs.starts)
        freed: list[int] = []
        ready: list[int] = []
        while events and events[0] >> _BITS <= until:
            event = heappop(events)
            now, run = event >> _BITS, event & _MASK
            if run < count:
                self._end(run, now, freed, ready)
            else:
                freed.append(run - count)
            if (freed or ready) and not (events and events[0] >> _BITS == now):
                self._wake(set(freed), now)
                for run in sorted(ready):
                    self._arrive(run, now)
                freed, ready = [], []

    def _end(self, run: int, now: int, freed: list[int], ready: list[int]) -> None:
        demand, used, blocked = self._demands[self._runs.kind_of[run]], self._used, self._blocked
        for meter, rate in demand.drained:
            self._level(meter, now)
            self._rates[meter] -= rate
            used[meter] += rate * self._lengths[run]
        for meter, amount in demand.held:
            used[meter] -= amount
            if blocked[meter]:
                freed.append(meter)
        if demand.spent:
            self._add(tuple((meter, rate * self._lengths[run]) for meter, rate in demand.spent))
        if run not in self._later:
            for meter, amount in demand.queued:
                used[meter] -= amount
            return
        self._unfinished.remove(run)
        if self._later[run] in self._behind:
            ready.append(self._later[run])

    def _wake(self, meters: Iterable[int], now: int) -> None:
        """Of the runs that now fit, the one that really started first goes first. A smaller one may pass a larger."""
        while found := self._next_line(meters, now):
            line, meter, room = found
            if check := self._failing(line.checks, now):
                self._block(line, check, now)
                continue
            run = line.runs.popleft()
            self.late[run] = now
            self._start(run, now, self._demands[self._runs.kind_of[run]])
            if line.runs:
                heappush(self._blocked[meter].setdefault(room, []), (line.runs[0], line))
        for meter in meters:
            self._set_alarm(meter, now)

    def _next_line(self, meters: Iterable[int], now: int) -> tuple[_Line, int, int] | None:
        """It is taken off the meter that has blocked it, which is given with the room."""
        best = None
        for meter in meters:
            level = self._level(meter, now)
            for room, heap in self._blocked[meter].items():
                if level <= room and (best is None or heap[0][0] < best[0]):
                    best = heap[0][0], meter, room
        if best is None:
            return None
        __, meter, room = best
        line = heappop(self._blocked[meter][room])[1]
        if not self._blocked[meter][room]:
            del self._blocked[meter][room]
        return line, meter, room

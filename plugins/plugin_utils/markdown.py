"""A report as Markdown: plan.md for a merge request, and plan-full.md with nothing left out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..module_utils._kinds.registry import KINDS
from ..module_utils._model.errors import counted
from ..module_utils._model.objects import GENERATED_KINDS
from . import outlook
from .report_parts import STATUS, ledger_entries, probes, raw_usage, risks
from .wording import ACTIONS, allocation_hours, allocation_period, change_groups, event_text, members, view_age

WHOLE_FILE = "plan-full.md"
MOST_CHARACTERS = 65536  # that GitHub takes in a comment
_MOST_UNFOLDED = 10
_ALL = 10**9


class _Room(NamedTuple):
    risks: int = _ALL  # in each list under Risks
    lines: int = _ALL  # in each other list or table
    names: int = _ALL  # in a line
    characters: int = _ALL  # of a message or a cell


# The first that fits is taken. Risks are cut last.
_ROOMS = (
    _Room(),
    *(_Room(_ALL, lines, names, 2000) for lines, names in ((500, 500), (200, 100), (100, 30), (40, 20), (25, 10))),
    _Room(50, 25, 10, 450),
    _Room(12, 12, 5, 450),
    _Room(5, 3, 3, 220),
)


def whole_markdown(report: Mapping[str, Any]) -> str:
    return _Page(report, _Room()).text()


def as_markdown(report: Mapping[str, Any]) -> str:
    texts = (_Page(report, room).text() for room in _ROOMS)
    return next(text for text in texts if len(text) <= MOST_CHARACTERS)


def _escaped(text: str) -> str:
    """Users' text as Markdown that shows just that, and mentions nobody."""
    line = re.sub(r"[\\`*\[\]<>|~&$#!]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"@(?=\w)|:(?=//)", "\\g<0>&#8203;", line)


def _more(count: int) -> str:
    return f"and {count} more, in {WHOLE_FILE}"


def _folded(lines: Sequence[str], count: int, noun: str) -> list[str]:
    if count <= _MOST_UNFOLDED:
        return [*lines, ""]
    return [f"<details><summary>{counted(count, noun)}</summary>", "", *lines, "", "</details>", ""]


class _Page:
    def __init__(self, report: Mapping[str, Any], room: _Room) -> None:
        self._report, self._room = report, room

    def text(self) -> str:
        report = self._report
        lines = [*self._head(), *self._counts(), "## Risks", "", *self._risks()]
        if report["effects"]:
            lines += ["## Effects on people", "", *self._effects()]
        if report["summary"] not in (None, "no changes"):
            lines += ["## Changes", ""]
        for action in ACTIONS:
            lines += self._changes(action)
        lines += self._list("Ledger", ledger_entries(report)) + self._list("Raw usage", raw_usage(report))
        lines += self._list("Files", report["files"]) + self._list("Probes", probes(report))
        if report["commands"]:
            lines += [f"plan.json lists the {counted(len(report['commands']), 'command')}.", ""]
        return "\n".join([*lines, *self._fairshare(), *self._replay(), *self._dates()])

    def _dates(self) -> list[str]:
        lines = self._list("The next two weeks", [event_text(event) for event in self._report["upcoming"]])
        rows = [
            ([one["name"]], "; ".join([f"account {one['account']}", allocation_period(one), *allocation_hours(one)]))
            for one in self._report["allocations"]
        ]
        if rows:
            lines += ["### Allocations", "", *self._table("| Allocation | Hours |", rows, "allocation")]
        return ["## Dates", "", *lines] if lines else []

    def _head(self) -> list[str]:
        report = self._report
        status = f"**{STATUS[report['status']]}**"
        if report["plan_id"]:
            status += f" Plan `{report['plan_id']}`: {report['summary']}."
        lines = [f"# Slurm policy of {self._cell(report['cluster'] or 'an unnamed cluster')}", "", status, ""]
        if report["view"]:
            lines += [f"It is planned from {view_age(report['view'])}.", ""]
        if self._room != _Room():
            lines += [f"This page is cut to fit a comment. {WHOLE_FILE} and plan.json have everything.", ""]
        return lines

    def _cell(self, text: str) -> str:
        most = self._room.characters
        return _escaped(text) if len(text) <= most else f"{_escaped(text[:most])}..."

    def _names(self, names: Sequence[str], noun: str) -> str:
        """In one line, which may stand in a table."""
        most = self._room.names
        shown = ", ".join(self._cell(name) for name in names[:most])
        if len(names) > most:
            shown += f" {_more(len(names) - most)}"
        if len(names) <= _MOST_UNFOLDED:
            return shown
        return f"<details><summary>{counted(len(names), noun)}</summary>{shown}</details>"

    def _list(self, title: str, items: Sequence[str]) -> list[str]:
        if not items:
            return []
        return [f"### {title}", "", *_folded(self._bullets(items, self._room.lines), len(items), "line")]

    def _bullets(self, items: Sequence[str], most: int) -> list[str]:
        lines = [f"- {self._cell(item)}" for item in items[:most]]
        return lines if len(items) <= most else [*lines, f"- {_more(len(items) - most)}"]

    def _table(self, heads: str, rows: Sequence[tuple[Sequence[str], str]], noun: str) -> list[str]:
        """Each row has names, and what is said of them."""
        most = self._room.lines
        lines = [heads, "|---|---|"]
        lines += [f"| {self._names(names, noun)} | {self._cell(text)} |" for names, text in rows[:most]]
        if rest := sum(len(names) or 1 for names, __ in rows[most:]):
            lines.append(f"| {_more(rest)} | |")
        return _folded(lines, len(rows), "row")

    def _counts(self) -> list[str]:
        """A table with a row for each kind, and a column for each action."""
        counts = Counter((change["kind"], change["action"]) for change in self._report["changes"])
        if not counts:
            return []
        lines = [f"| | {' | '.join(ACTIONS)} |", "|---|" + "--:|" * len(ACTIONS)]
        for kind in (*KINDS, *GENERATED_KINDS):
            cells = [str(counts[kind, action] or "") for action in ACTIONS]
            if any(cells):
                lines.append(f"| {kind.replace('_', ' ')} | {' | '.join(cells)} |")
        return [*lines, ""]

    def _risks(self) -> list[str]:
        """None of these is folded."""
        report = self._report
        lines = []
        for title, items in risks(report).items():
            lines += [f"### {title}", "", *self._bullets(items, self._room.risks), ""]
        return [*(lines or ["None seen.", ""]), *self._list("Not checked", report["not_checked"])]

    def _effects(self) -> list[str]:
        rows = [(members(effect), effect["message"]) for effect in self._report["effects"]]
        return self._table("| Who | Effect |", rows, "user")

    def _changes(self, action: str) -> list[str]:
        rows = change_groups(self._report["changes"], action)
        if not rows:
            return []
        count = sum(len(names) for names, __ in rows)
        return [f"### {action.capitalize()} ({count})", "", *self._table("| What | Fields |", rows, "object")]

    def _fairshare(self) -> list[str]:
        note, moved = self._report["fairshare_note"], outlook.movers(self._report["fairshare"])
        lines = [self._cell(note), ""] if note else []
        if moved:
            most = min(self._room.lines, _MOST_UNFOLDED)
            rows = [([outlook.member(row)], outlook.move(row)) for row in moved[:most]]
            lines += self._table("| Who moves most | FairShare |", rows, "user")
            lines += [f"{len(moved) - most} more are in plan.html and plan.json.", ""] if moved[most:] else []
        return ["## Fairshare", "", *lines] if lines else []

    def _replay(self) -> list[str]:
        replay = self._report["replay"]
        if replay is None:
            return []
        nothing = "" if any(map(replay.get, outlook.FATES)) else " The change would have refused or delayed none."
        lines = ["## Past jobs under this policy", "", f"{outlook.replay_heading(replay)}.{nothing}", ""]
        lines += [*self._bullets(replay["notes"], _ALL), ""]
        for name, fate in outlook.FATES.items():
            if rows := [([row["user"]], outlook.finding_of_user(row, "in plan.json")) for row in replay[name]]:
                lines += [f"### {fate.capitalize()}", "", *self._table("| Who | Jobs |", rows, "user")]
        return lines

"""The forecast and the replay of a result, and those in words."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from statistics import median_low
from typing import Any

from ..module_utils._model.errors import counted, listed
from ..module_utils._model.packing import unpacked_text

Row = Mapping[str, Any]
_LEAST_MOVE = 0.0005
FATES = {
    "refused": "would have been refused",
    "delayed": "would have waited",
    "cut_short": "would have been ended by a new default time limit",
}


@lru_cache(maxsize=2)
def _unpacked(word: str) -> Any:
    return json.loads(unpacked_text(word))


def forecast_of(result: Mapping[str, Any]) -> Row:
    """With `fairshare` as plan.json has it."""
    word = result.get("packed_forecast")
    return _forecast(word) if word else {"fairshare": [], "note": "", "tree": []}


@lru_cache(maxsize=1)
def _forecast(word: str) -> Row:
    forecast = _unpacked(word)
    rows = [
        {"account": account, "user": user, "partition": partition, "before": before, "after": after}
        for __, account, user, partition, __, __, before, after in forecast["tree"]
        if after is not None and (before is None or abs(after - before) >= _LEAST_MOVE)
    ]
    rows.sort(key=lambda row: 0 if row["before"] is None else -int(abs(row["after"] - row["before"]) * 1e5 + 0.5))
    return {**forecast, "fairshare": rows}


def replay_of(result: Mapping[str, Any]) -> Row | None:
    word = result.get("packed_replay")
    return _unpacked(word) if word else None


def movers(fairshare: Sequence[Row]) -> list[Row]:
    """Without the new associations."""
    return [row for row in fairshare if row["before"] is not None]


def member(row: Row) -> str:
    return f"{row['user']} in {row['account']}" + (f" on {row['partition']}" if row["partition"] else "")


def move(row: Row) -> str:
    return f"{row['before']:.3f} -> {row['after']:.3f}"


def span(seconds: int) -> str:
    """Roughly."""
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size):,} {unit}s"
    return counted(seconds, "second")


def many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def hours(rows: Sequence[Row]) -> str:
    cpu, gpu = (sum(row[name] for row in rows) for name in ("cpu_hours", "gpu_hours"))
    return f"{figure(cpu)} CPU hours" + (f" and {figure(gpu)} GPU hours" if gpu else "")


def figure(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 10 else f"{amount:.2g}"


def waits(rows: Sequence[Row]) -> str:
    """Empty for jobs that are not delayed."""
    every = [wait for row in rows for wait in row.get("waits", ())]
    ending = [wait for wait in every if wait is not None]
    parts = []
    if ending:
        middle, most = span(median_low(ending)), span(max(ending))
        parts.append(f"about {most}" if middle == most else f"typically {middle}, at most {most}")
    if endless := len(every) - len(ending):
        parts.append(f"{endless:,} for ever" if ending else "for ever")
    return ", ".join(parts)


def reasons(rows: Sequence[Row]) -> list[str]:
    """The commonest first."""
    counts: Counter[str] = Counter()
    for row in rows:
        counts.update({one["reason"]: one["jobs"] for one in row["reasons"]})
    return [reason for reason, __ in counts.most_common()]


def replay_heading(replay: Row) -> str:
    since, until = (replay[name][:-3].replace("T", " ").removesuffix(" 00:00") for name in ("since", "until"))
    return f"{many(replay['jobs'], 'job')} ran from {since} to {until}"


def replay_findings(replay: Row | None) -> Iterator[str]:
    """A sentence for each fate that any job meets."""
    for name, fate in FATES.items():
        if rows := replay[name] if replay else ():
            jobs = many(sum(len(row["jobs"]) for row in rows), "past job")
            how_long = f" ({waits(rows)})" if name == "delayed" else ""
            yield f"{jobs} of {many(len(rows), 'user')} {fate}{how_long}. That is {hours(rows)}."


def finding_of_user(row: Row, rest: str) -> str:
    parts = [many(len(row["jobs"]), "job"), waits([row]), hours([row])]
    return f"{', '.join(filter(None, parts))}: {listed(reasons([row]), 3, rest)}"

"""Probes: trial submissions, and what each is expected to show."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import Path
from .names import lower
from .tres import amount
from .values import items, seconds

ACCEPTED, REJECTED, NEVER_STARTS = OUTCOMES = ("accepted", "rejected", "never_starts")
NOT_RUN = "not_run"

# Key in a probe: the option of sbatch.
REQUEST_OPTIONS = {
    "account": "--account",
    "partition": "--partition",
    "qos": "--qos",
    "gres": "--gres",
    "cpus": "--cpus-per-task",
    "mem": "--mem",
    "time": "--time",
}


@dataclass(frozen=True)
class Probe:
    user: str
    request: Mapping[str, str]
    expect: str
    reason: str = ""  # text that Slurm's answer must have in it, in any letter case
    path: Path = ()

    @property
    def minutes(self) -> int | None:
        time = self.request.get("time", "")
        return seconds(time) // 60 if ":" in time else None

    @property
    def tres(self) -> dict[str, int]:
        """What the request states outright. Raises BadValue if an amount cannot be read."""
        counts = {"node": 1, "cpu": int(amount("cpu", self.request.get("cpus", "1")))}
        if "mem" in self.request:
            counts["mem"] = int(amount("mem", self.request["mem"]))
        for gres in items(lower(self.request.get("gres", ""))):
            parts = gres.split(":")
            count = int(amount("gres", parts.pop())) if re.fullmatch(r"[0-9]+[kmgtp]?", parts[-1]) else 1
            without_type, with_type = ":".join(parts[:1]), ":".join(parts)
            for name in dict.fromkeys((without_type, with_type)):
                counts[f"gres/{name}"] = counts.get(f"gres/{name}", 0) + count
        return counts

    def __str__(self) -> str:
        return " ".join([self.user, *(f"{key}={value}" for key, value in self.request.items())])


@dataclass(frozen=True)
class ProbeResult:
    probe: str
    expect: str
    outcome: str = NOT_RUN
    passed: bool | None = None
    answer: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def not_run(probes: Sequence[Probe]) -> list[ProbeResult]:
    return [ProbeResult(str(probe), probe.expect) for probe in probes]

"""Probes: trial submissions, and what each is expected to show."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

OUTCOMES = ("accepted", "rejected", "never_starts")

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

    def __str__(self) -> str:
        return " ".join([self.user, *(f"{key}={value}" for key, value in self.request.items())])

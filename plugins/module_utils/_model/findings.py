"""What a plan is held to: reasons to refuse it, and whom it hurts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .cluster import Job
from .errors import counted, listed

STRANDED, MAY_BE_KILLED = "stranded_jobs", "jobs_may_be_killed"
RETIREMENT_BLOCKED, JOBS_MOVED = "retirement_blocked", "jobs_moved"


class Refusal(NamedTuple):
    guard: str
    message: str


@dataclass(frozen=True)
class Impact:
    kind: str
    message: str
    jobs: Sequence[str] = ()
    users: Sequence[str] = ()

    @classmethod
    def on(cls, kind: str, jobs: Sequence[Job], message: str) -> Impact:
        return cls(kind, message, [job.id for job in jobs], sorted({job.user for job in jobs}))

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "message": self.message, "jobs": list(self.jobs), "users": list(self.users)}


def named_jobs(jobs: Sequence[Job], state: str = "") -> str:
    count = counted(len(jobs), f"{state} job".strip())
    names = listed(f"{job.id} of {job.user}" for job in jobs)
    return f"{count} ({names})"

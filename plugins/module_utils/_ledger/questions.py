"""What only the ledger asks the view."""

from __future__ import annotations

from collections.abc import Sequence

from .._model.questions import Question
from .decay import Clock
from .history import JobRun, Rename
from .journal import Journal

# With the intents of an interrupted run settled.
JOURNAL: Question[Journal] = Question("ledger journal")
DECAY_CLOCK: Question[Clock] = Question("decay clock")
# Of a sorted tuple of job ids. A requeued job has several runs.
JOB_RUNS: Question[Sequence[JobRun]] = Question("runs of jobs")
# Of the time since which they are needed. Oldest first.
RENAMES: Question[Sequence[Rename]] = Question("renamed users")

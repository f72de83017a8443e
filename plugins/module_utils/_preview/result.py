"""The result of a run. It fills as the run goes, so that it is true when the run fails, too."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._host.plan.visit import Visit
from .._ledger.report import LedgerReport
from .._model.command import Command
from .._model.errors import InvalidPolicy, PolicyError
from .._model.notices import Notice
from .._model.packing import packed
from .._model.probes import ProbeResult
from .preview import Preview


class Pause(NamedTuple):
    token: str  # with which the run is resumed
    effort: int  # as this call began
    left: int
    for_hosts: bool  # or else to report progress


class Restored(NamedTuple):
    """Which files a failed run has left as they were. The other hosts must put theirs back too."""

    conf: bool = False
    script: bool = False


@dataclass
class Result:
    changed: bool = False
    cluster: str = ""
    warnings: list[Notice] = field(default_factory=list)
    questions: dict[str, object] | None = None  # for the other hosts; the run has done nothing else
    preview: Preview | None = None
    ledger: LedgerReport | None = None
    commands: Sequence[Command] | None = None  # those that were sent, or in check mode would be
    files: Sequence[str] | None = None  # of slurm.conf and its includes, those that change
    visit: Visit | None = None
    snapshot: str | None = None
    probes: Sequence[ProbeResult] | None = None
    pause: Pause | None = None
    restored: Restored = field(default_factory=Restored)
    not_resumed: bool = False  # it failed before it took up the work of the paused run
    error: PolicyError | None = None
    state_of_things: str = ""  # after an error: how far the run had come

    def to_json(self) -> dict[str, Any]:
        """As the module returns it. The control node adds files and lines to its `notices` and `problems`."""
        optional = {
            "survey": packed(self.questions) if self.questions else None,
            "ledger": self.ledger.to_json() if self.ledger else None,
            "commands": None if self.commands is None else [str(command) for command in self.commands],
            "files": self.files,
            # No other host may follow a run that failed.
            "hosts": vars(self.visit) if self.visit and not self.error else None,
            "not_resumed": self.not_resumed or None,
            "snapshot": self.snapshot,
            "probes": None if self.probes is None else [probe.to_json() for probe in self.probes],
            "restored": self.restored._asdict() if self.restored.conf else None,
        }
        return {
            "failed": self.error is not None,
            "changed": self.changed,
            **({"cluster": self.cluster, **self.preview.to_json()} if self.preview else {}),
            **{name: value for name, value in optional.items() if value is not None},
            **self._of_pause(),
            **self._of_error(),
            "notices": [notice._asdict() for notice in self.warnings],
        }

    def _of_pause(self) -> dict[str, Any]:
        pause = self.pause
        if pause is None:
            return {}
        progress = {"effort": pause.effort, "left": pause.left, "for_hosts": pause.for_hosts}
        return {"paused": pause.token, "progress": progress}

    def _of_error(self) -> dict[str, Any]:
        if self.error is None:
            return {}
        told: dict[str, Any] = {"msg": "\n".join(filter(None, (str(self.error), self.state_of_things)))}
        if isinstance(self.error, InvalidPolicy):
            told["problems"] = [vars(problem) for problem in self.error.problems]
        return told

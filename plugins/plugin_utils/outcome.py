"""How a run has ended, in the last lines that the callback `brief` prints."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..module_utils._model.errors import counted
from ..module_utils._model.objects import FILE
from .folding import folded


@dataclass
class Changes:
    """What a run has changed, or what it would change."""

    slurm: bool = False
    files_on: set[str] = field(default_factory=set)
    others_on: set[str] = field(default_factory=set)  # the hosts of all other tasks that report a change

    def __bool__(self) -> bool:
        return self.slurm or bool(self.files_on or self.others_on)

    def add(self, host: str, result: Mapping[str, Any], is_ours: bool) -> None:
        """For a result that is `changed`."""
        if is_ours and "plan_id" in result:
            self.slurm = True
            has_files = result.get("files") or any(change["kind"] == FILE for change in result.get("changes", ()))
            if has_files and "paused" not in result:
                self.files_on.add(host)
        elif is_ours and result.get("files"):
            self.files_on.add(host)
        else:
            self.others_on.add(host)


@dataclass
class Outcome:
    is_preview: bool
    made: Changes = field(default_factory=Changes)
    previewed: Changes = field(default_factory=Changes)
    written: list[str] = field(default_factory=list)  # a sentence for each task that writes on the control node
    is_applied: bool = False  # the latest plan that changed Slurm was carried out to its end
    failed: set[str] = field(default_factory=set)
    unreached: set[str] = field(default_factory=set)
    ignored: int = 0
    rescued: int = 0
    has_missed_hosts: bool = False  # the collection's plays had no host to work on

    def lines(self) -> list[str]:
        lines = [*self.written, self._verdict()]
        for hosts, what in (
            (self.made.files_on, "Files changed on"),
            (self.previewed.files_on - self.made.files_on, "Files would change on"),
            (self.made.others_on - self.made.files_on, "Other tasks changed"),
            (self.previewed.others_on - self.previewed.files_on - self.made.others_on, "Other tasks would change"),
            (self.unreached, "Could not reach"),
        ):
            if hosts:
                lines.append(f"{what} {counted(len(hosts), 'host')}: {folded(hosts)}.")
        for count, what in ((self.ignored, "Ignored"), (self.rescued, "Rescued")):
            if count:
                lines.append(f"{what}: {counted(count, 'failure')}.")
        return lines

    def _verdict(self) -> str:
        if self.failed:
            failed = f"Failed on {folded(self.failed)}."
            return f"{failed} The plan is applied on the controller." if self.is_applied else failed
        if self.has_missed_hosts:
            return "Nothing was done, as no host matched. Check the inventory and --limit."
        if self.is_applied:
            return "The plan is applied."
        if self.is_preview and not self.made:
            return "Preview only. Nothing was changed."
        return "Done." if self.made or self.written else "Done. Nothing was changed."

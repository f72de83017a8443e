"""What a module asks of the engine."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._features.registry import TAGS_WITHOUT_ROLE
from .._ledger.entries import METHODS
from .._model.declared import Declared
from .._model.settings import Settings


@dataclass(frozen=True)
class Request:
    settings: Settings
    declare: Callable[[bool], Declared]  # given whether Slurm keeps the case of user names
    check_mode: bool
    keeps_record: bool = True
    parts: Sequence[str] = TAGS_WITHOUT_ROLE  # by their tags. The others stay as they are.
    unparsed: Sequence[str] = ()  # inventory sources that failed to load
    # The ledger's sections. None leaves the ledger out, and empty ones reverse every entry.
    ledger: Mapping[str, Any] | None = None
    methods: Sequence[str] = METHODS  # of the ledger's entries that are planned
    usage_only: bool = False  # apply the ledger's changes to usage, and not the policy. Otherwise, the reverse.
    survey: Mapping[str, str] | None = None  # each host's packed answers. A run that needs them asks, and ends.
    pause: bool = False  # return before the edit of slurm.conf, so that other hosts can follow
    slice_seconds: float | None = None  # pause after this long, and at once for a large plan, to report progress
    resume: str = ""  # the token of the paused run

    @property
    def owner(self) -> str | None:
        return self.settings.owner if self.keeps_record else None

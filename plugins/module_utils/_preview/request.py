"""What a module asks of the engine."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._features.feature import POLICY
from .._features.registry import TAGS_WITHOUT_ROLE
from .._ledger.entries import METHODS
from .._model.cluster import Facts
from .._model.declared import Declared
from .._model.settings import Settings


@dataclass(frozen=True)
class Play:
    """The hosts that the role can reach, by their names in the inventory. A task of the site's own has none."""

    hosts: Sequence[str] = ()  # the first controller comes first
    backups: Sequence[str] = ()
    visit_all: bool = False  # also those that were bare when they were last seen
    out_of_step: str = ""  # the keyword of the play with which hosts do not wait for each other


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
    play: Play = field(default_factory=Play)
    keeps_lease: bool = False  # when this call ends, even by an error, since other hosts have work left
    slice_seconds: float | None = None  # pause after this long, and at once for a large plan, to report progress
    replays: bool = False  # the result is to have what a replay needs
    resume: str = ""  # the token of the paused run
    author: Mapping[str, str] = field(default_factory=dict)  # for the history: `who`, `commit`, and perhaps `plan_id`

    @property
    def owner(self) -> str | None:
        return self.settings.owner if self.keeps_record else None

    @property
    def ledger_entries(self) -> tuple[Mapping[str, Any], Sequence[str]] | None:
        """The ledger's sections and the methods to plan. With due_only there are no entries, but the journal counts."""
        if self.settings.due_only:
            return {}, ()
        return None if self.ledger is None else (self.ledger, self.methods)

    def declared(self, facts: Facts) -> Declared:
        declared = self.declare(facts.keep_user_case)
        return declared if POLICY in self.parts else replace(declared, probes=(), groups={})

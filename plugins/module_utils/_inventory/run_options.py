"""What an action plugin tells its module besides the released options. It travels as the option `internal`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._features.registry import TAGS_WITHOUT_ROLE


@dataclass(frozen=True)
class RunOptions:
    prefix: str = ""  # of the settings' names, in messages
    policy: str = "{}"  # as JSON: the sections for which the module has no option
    preview: bool = False  # change nothing, also outside check mode
    # These are the engine's Request's.
    parts: Sequence[str] = TAGS_WITHOUT_ROLE
    unparsed: Sequence[str] = ()
    methods: Sequence[str] = ()  # with none, the ledger is left out
    survey: Mapping[str, str] | None = None
    play: Mapping[str, Any] = field(default_factory=dict)
    keeps_lease: bool = False
    slice_seconds: float | None = None
    replays: bool = False
    resume: str = ""
    author: Mapping[str, str] = field(default_factory=dict)

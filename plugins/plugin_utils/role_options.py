"""What the collection's roles tell an action plugin, through the option `internal`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..module_utils._model.errors import PolicyError


@dataclass(frozen=True)
class RoleOptions:
    parts: Sequence[str] | None = None  # by their tags; None in a task of the site's own
    controllers: Sequence[str] = ()
    hosts: Sequence[str] = ()  # all that the role may visit
    with_usage: bool = False  # the ledger role follows, so its changes to usage are planned and guarded too
    surveyed: bool = False  # the hosts have been looked at, and have answered the features' questions
    preview: bool = False
    resumes: bool = False  # the other hosts have been prepared
    follows: str = ""  # the variable with the policy's result, for the ledger

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> RoleOptions:
        try:
            return cls(**options.pop("internal", {}))
        except TypeError:
            raise PolicyError("`internal` is for the collection's own roles. Take it out of this task.") from None

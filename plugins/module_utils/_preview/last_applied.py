"""The inventory that was last applied. A run with due_only plans that, and never the one that it is given."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace
from typing import Any

from .._features.feature import POLICY
from .._inventory.parse import parse
from .._model.applied import Applied
from .._model.declared import Declared
from .._model.errors import PolicyError
from .._model.packing import packed_text, unpacked_text
from .._model.settings import REFUSE, Settings
from .._model.view import View
from .request import Request

# The settings that are part of what was reviewed. The others say how to reach the cluster.
_REVIEWED = ("adopt", "exclusive", "ignore", "newer_values", "allow_qos_in_use")


def as_stored(declared: Declared, settings: Settings) -> str:
    stored = {"policy": declared.source, "settings": {name: getattr(settings, name) for name in _REVIEWED}}
    return packed_text(_text(stored))


def digest_of(declared: Declared) -> str:
    return hashlib.sha256(_text(declared.source).encode()).hexdigest()[:16]


def _text(data: Any) -> str:
    return json.dumps(data, sort_keys=True)


def applied_by(request: Request, view: View) -> Applied:
    return view.record.applied.get(request.owner or "", Applied())


def last_applied(request: Request, view: View) -> tuple[Request, Declared]:
    """Without one, nothing is declared, and so nothing is due."""
    inventory = applied_by(request, view).inventory
    stored = json.loads(unpacked_text(inventory)) if inventory else {"policy": {}, "settings": {}}
    settings = replace(request.settings, **stored["settings"], when_busy=REFUSE)
    request = replace(request, settings=settings, parts=[part for part in request.parts if part == POLICY], unparsed=())
    return request, parse(stored["policy"], view.facts.keep_user_case)


def require_finished(request: Request, view: View) -> None:
    if applied_by(request, view).is_unfinished:
        raise PolicyError(
            f"The last run has stopped halfway, so {request.settings.prefix}due_only cannot tell which inventory "
            "holds. Nothing was changed. Apply the one that you want, without due_only."
        )

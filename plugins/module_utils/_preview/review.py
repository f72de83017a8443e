"""What the kinds themselves find in a plan, when they look at the queue and the nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._kinds.kind import Proposal, Review
from .._kinds.registry import KINDS
from .._model.errors import InvalidPolicy, Problem
from .._model.findings import Impact, Refusal
from .._model.view import View
from .._plan.change import Change


class Reviewed(NamedTuple):
    refusals: Sequence[Refusal]
    impact: Sequence[Impact]


def reviewed(proposal: Proposal, view: View, changes: Sequence[Change]) -> Reviewed:
    """Raises InvalidPolicy with every problem that they see."""
    changing = {change.key.kind for change in changes}
    review = Review(proposal, view)
    found = [one for kind in KINDS.values() if kind.name in changing for one in kind.checks.review(review)]
    if problems := [one for one in found if isinstance(one, Problem)]:
        raise InvalidPolicy(problems)
    return Reviewed(
        [one for one in found if isinstance(one, Refusal)], [one for one in found if isinstance(one, Impact)]
    )

"""Handing over a user's default account or WCKey when the one that they have goes."""

from __future__ import annotations

from collections.abc import Collection


def handed_over(
    value: str, history: tuple[str, ...], before: Collection[str], after: Collection[str]
) -> tuple[str, tuple[str, ...]]:
    """A default and its history, once the choices have gone from `before` to `after`.

    The oldest default that can be chosen wins, and else the first choice by name. The history only grows, so the same
    choices always lead back to the same default. It starts anew when somebody else has picked the default.
    """
    expected = next((earlier for earlier in history if earlier in before), None)
    picked_by_somebody = value not in history or (value in before and value != expected)
    if value and picked_by_somebody:
        history = (value,)
    if set(before) == set(after) and (value in after or not value):
        chosen = value
    else:
        chosen = next((earlier for earlier in history if earlier in after), min(after, default=""))
    if chosen and chosen not in history:
        history = (*history, chosen)
    if history == (chosen,):
        return chosen, ()  # there is nothing to go back to
    return chosen, history

"""What is suspicious about a roster, given the cluster. The control node has read it, and checked its form."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .._model.errors import Problem, counted
from .._model.findings import Refusal
from .._model.settings import Settings
from .._model.timeline import Roster
from .._model.view import HAS_LOGIN, View

ROSTER = "roster"  # a guard
_FEW = 2


def no_logins(rosters: Sequence[Roster], view: View) -> Iterator[Problem]:
    """A student's login may be made later. But a mail address or a number is more likely from the wrong column."""
    for roster in rosters:
        for login, line in roster.lines.items():
            if ("@" in login or login.isdecimal()) and not view.ask(HAS_LOGIN, login):
                message = f"{roster.file}:{line}: {login!r} is no login on the controller. Check `column`, or that row."
                yield Problem(roster.path, message)


def shrunk(rosters: Sequence[Roster], before: Mapping[str, int], settings: Settings) -> Iterator[Refusal]:
    """An export that broke off looks like this."""
    for roster in rosters:
        had, has = before.get(roster.name, 0), len(roster.lines)
        if had - has > _FEW and 3 * has <= 2 * had and not roster.may_shrink and settings.plan_id is None:
            yield Refusal(
                ROSTER,
                f"{roster.file}:{max(roster.lines.values())}: the roster ends here, with {counted(has, 'login')}. It "
                f"had {had} when it was last applied. Export it again. If it is right, add `may_shrink: true` to its "
                f"users_from, or give the plan's id as {settings.prefix}plan_id.",
            )

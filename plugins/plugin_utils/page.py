"""A report as plan.html: one file, which loads nothing. Jinja2 comes with Ansible."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..module_utils._model.effect import NO_EFFECT
from ..module_utils._model.objects import Key
from ..module_utils._model.tres import with_unit
from ..module_utils._model.values import clock
from . import outlook, report_parts, wording
from .terminal import printable

_FILES = Path(__file__).with_name("page_files")


class _Member(NamedTuple):
    """As it is shown. There may be very many, and Python is faster at this than a template."""

    name: str
    shares: str
    before: str
    after: str
    change: str


@dataclass
class _Account:
    name: str
    depth: int
    shares: str
    members: list[_Member] = field(default_factory=list)
    largest_move: float = 0


def as_html(report: Mapping[str, Any], tree: Sequence[Sequence[Any]]) -> str:
    """`tree` is the forecast's."""
    loader = FileSystemLoader(_FILES)
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.finalize = _as_shown
    pages.globals.update(outlook=outlook, parts=report_parts, wording=wording, name_of=Key.described)
    pages.globals.update(amount=_amount, change=_change, largest_in=_largest_in)
    pages.tests["over"] = lambda row: row["after"] is not None and row["most"] > row["after"]
    script = (_FILES / "search.js").read_text(encoding="utf-8")
    return pages.get_template("plan.html.j2").render(
        report=report,
        accounts=_accounts(tree),
        budgets=[(one, *pair) for one in report["allocations"] for pair in one["hours"].items()],
        people=len({user for effect in report["effects"] if effect["kind"] != NO_EFFECT for user in effect["users"]}),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _as_shown(value: object) -> object:
    """A control character in a name is spelled out, or it could turn the rest of its line around."""
    is_plain = not isinstance(value, str) or hasattr(value, "__html__") or value.isprintable()
    return value if is_plain else printable(str(value).replace("\n", " "))


def _accounts(tree: Sequence[Sequence[Any]]) -> list[_Account]:
    accounts: list[_Account] = []
    for depth, account, user, partition, old, new, before, after in tree:
        shares = str(new) if old in (new, None) else f"{old} \N{RIGHTWARDS ARROW} {new}"
        if not user:
            accounts.append(_Account(account, depth, shares))
            continue
        moved = 0 if None in (before, after) else after - before
        factors = "new" if before is None else f"{before:.3f}", "unknown" if after is None else f"{after:.3f}"
        accounts[-1].members.append(
            _Member(f"{user} on {partition}" if partition else user, shares, *factors, _change(moved))
        )
        accounts[-1].largest_move = max(accounts[-1].largest_move, moved, key=abs)
    return accounts


def _change(size: float) -> str:
    """Empty if it is too small to show."""
    arrow = "\N{BLACK UP-POINTING TRIANGLE}" if size > 0 else "\N{BLACK DOWN-POINTING TRIANGLE}"
    return f"{arrow} {abs(size):.3f}" if round(size, 3) else ""


def _largest_in(chart: Mapping[str, Any]) -> int:
    return int(max(row[name] or 1 for row in chart["rows"] for name in ("most", "before", "after")))


def _amount(count: int | None, chart: Mapping[str, Any]) -> str:
    """In the unit of the chart's limit, as an inventory has it."""
    if count is None:
        return "none"
    if chart["unit"] == "minutes":
        return clock(60 * count)
    text = with_unit(chart["tres"], count)
    return f"{count:,}" if text.isdecimal() else text

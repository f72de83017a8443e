"""Up to ansible-core 2.18, a template gives a list or a map back as its Python text if there is a date in it."""

from __future__ import annotations

import ast
import datetime
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_MAKERS: dict[str, Callable[..., object]] = {
    "datetime.date": datetime.date,
    "datetime.datetime": datetime.datetime,
    "datetime.timezone": datetime.timezone,
    "datetime.timedelta": datetime.timedelta,
}


def with_dates_restored(text: str) -> Any:
    """The list or the map, or else the text."""
    if text.startswith(("[", "{")) and "datetime.date" in text:
        with suppress(KeyError, TypeError, ValueError, SyntaxError, RecursionError):
            return ast.literal_eval(_Dates().visit(ast.parse(text, mode="eval")))
    return text


class _Dates(ast.NodeTransformer):
    """Makes a constant of each date. It runs nothing else."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return _constant(datetime.timezone.utc) if ast.unparse(node) == "datetime.timezone.utc" else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        make = _MAKERS[ast.unparse(node.func)]
        named = {str(keyword.arg): ast.literal_eval(self.visit(keyword.value)) for keyword in node.keywords}
        return _constant(make(*(ast.literal_eval(self.visit(argument)) for argument in node.args), **named))


def _constant(value: Any) -> ast.Constant:
    return ast.Constant(value)

"""Whether a node meets a job's --constraint."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

_TOKEN = re.compile(r"[&|()\[\]]|[^&|()\[\]]+")  # an operator, a bracket, or a feature with its count


def meets(features: Collection[str], constraint: str) -> bool:
    """Slurm reads & and | from left to right. A count is about all of a job's nodes, so any term will do."""
    if not constraint:
        return True
    has_counts = "*" in constraint
    text = constraint.replace("&", "|") if has_counts else constraint.replace(",", "&")
    return _meets_group(features, iter(_TOKEN.findall(text)))


def _meets_group(features: Collection[str], tokens: Iterator[str]) -> bool:
    """Uses up the tokens as far as the bracket that closes this group."""
    result, operator = True, "&"
    for token in tokens:
        if token in ")]":
            break
        if token in "&|":
            operator = token
            continue
        value = _meets_group(features, tokens) if token in "([" else token.partition("*")[0] in features
        result = (result and value) if operator == "&" else (result or value)
    return result

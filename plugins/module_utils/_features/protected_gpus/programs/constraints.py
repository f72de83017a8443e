"""Whether a node meets a job's --constraint."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator


def meets(features: Collection[str], constraint: str) -> bool:
    """Slurm reads & and | from left to right. A count is about all of a job's nodes, so any term will do."""
    text = constraint.replace("&", "|") if "*" in constraint else constraint.replace(",", "&")
    return not constraint or _group(iter(re.findall(r"[&|()\[\]]|[^&|()\[\]]+", text)), features)


def _group(tokens: Iterator[str], features: Collection[str]) -> bool:
    result, operator = True, "&"
    for token in tokens:
        if token in ")]":
            break
        if token in "&|":
            operator = token
            continue
        value = _group(tokens, features) if token in "([" else token.partition("*")[0] in features
        result = result and value if operator == "&" else result or value
    return result

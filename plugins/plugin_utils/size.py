"""Limits on input, far above real use. YAML's aliases let a few lines stand for more than memory holds."""

from __future__ import annotations

from collections.abc import Mapping

import yaml

from ..module_utils._model.errors import BadValue

MOST_VALUES = 3_000_000  # in one variable or file; an association with its limits has about ten
MOST_DEPTH = 20
MOST_FILE_BYTES = 50 * 2**20


def _members(value: object) -> list[object]:
    if isinstance(value, yaml.CollectionNode):
        return _member_nodes(value)
    # Ansible's own containers render their members when they are asked for them.
    if isinstance(value, dict):
        return list(dict.values(value))
    if isinstance(value, list):
        return list(list.__iter__(value))
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, tuple):
        return list(value)
    return []


def _member_nodes(node: yaml.CollectionNode) -> list[object]:
    if isinstance(node, yaml.MappingNode):
        return [member for __, member in node.value]
    return list(node.value)


def check_size(value: object) -> None:
    """Raise BadValue if data, or a tree of YAML nodes, is too large or too deep."""
    sizes: dict[int, int] = {}  # by id, so that what an alias repeats is walked once

    def size(part: object, depth: int) -> int:
        if isinstance(part, (str, int)) or part is None:
            return 1
        if id(part) not in sizes:
            if depth > MOST_DEPTH:
                raise BadValue(f"this is nested more than {MOST_DEPTH} deep, or contains itself. Check its aliases.")
            sizes[id(part)] = 1 + sum(size(member, depth + 1) for member in _members(part))
        if sizes[id(part)] > MOST_VALUES:
            raise BadValue(f"this has more than {MOST_VALUES:,} values. Check its aliases, or split it.")
        return sizes[id(part)]

    size(value, 0)

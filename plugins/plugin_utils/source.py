"""Where a value stands in the user's YAML, and how it was typed. Ansible keeps too little of either."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import yaml

_MERGE = "tag:yaml.org,2002:merge"
_TEXT = "tag:yaml.org,2002:str"
_BARE_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def _origin(value: object) -> tuple[str, int] | None:
    """The file and line that Ansible noted on a value. Neither way to ask for it is a public interface."""
    position = getattr(value, "ansible_pos", None)
    if position and position[0]:
        return str(position[0]), position[1]
    try:
        from ansible._internal._datatag._tags import Origin
    except ImportError:
        return None
    tag = Origin.get_tag(value)
    return (tag.path, tag.line_num or 0) if tag and tag.path else None


@cache
def _compose(path: str) -> yaml.Node | None:
    try:
        with open(path, "rb") as file:
            node: yaml.Node | None = yaml.compose(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (OSError, yaml.YAMLError):
        return None
    return node


def _mappings(node: yaml.Node | None, seen: set[int]) -> Iterator[yaml.MappingNode]:
    """Every mapping in a file, but none inside a policy, which may be very large."""
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        yield node
        for key, value in node.value:
            if not str(key.value).startswith("slurm_policy_"):
                yield from _mappings(value, seen)
    elif isinstance(node, yaml.SequenceNode):
        for value in node.value:
            yield from _mappings(value, seen)


@dataclass(frozen=True)
class Source:
    """A value's place. Without a node, it is the place of the nearest thing around the value that is known."""

    file: str = ""
    line: int = 0
    node: yaml.Node | None = None
    rows: tuple[int, ...] = ()  # for a CSV file, the line of each entry

    @classmethod
    def of_variable(cls, variables: Mapping[str, Any], name: str) -> Source:
        value = variables[name]
        origin = _origin(value)
        # A number or a boolean may carry no origin. The key's is then right unless several files define the variable.
        # A map whose keys carry none either is from no file, such as an extra var that overrides a file's variable.
        if origin is None and not (isinstance(value, Mapping) and not any(map(_origin, value))):
            origin = _origin(next(key for key in variables if key == name))
        if origin is None:
            return cls()
        file, line = origin
        pairs = [pair for node in _mappings(_compose(file), set()) for pair in node.value if pair[0].value == name]
        above = [pair for pair in pairs if pair[0].start_mark.line < line] or pairs
        if not above:
            return cls(file, line)
        key, value = max(above, key=lambda pair: pair[0].start_mark.line)
        return cls(file, key.start_mark.line + 1, value)

    @classmethod
    def of_task(cls, place: str, action: str) -> Source:
        """The options of the task at `file:line`."""
        file, __, line = place.rpartition(":")
        if not line.isdecimal():
            return cls()
        for node in _mappings(_compose(file), set()):
            for key, value in node.value if node.start_mark.line + 1 == int(line) else ():
                if str(key.value).rpartition(".")[2] == action.rpartition(".")[2]:
                    return cls(file, int(line), value)
        return cls(file, int(line))

    def __str__(self) -> str:
        inside = self.file.startswith(os.getcwd() + os.sep)
        name = os.path.relpath(self.file) if inside else self.file
        return f"{name}:{self.line}" if self.line else name

    @property
    def typed(self) -> str | None:
        """The text of a scalar without quotes."""
        return str(self.node.value) if isinstance(self.node, yaml.ScalarNode) and not self.node.style else None

    @cached_property
    def _pairs(self) -> dict[str, tuple[yaml.ScalarNode, yaml.Node]]:
        return _pairs(self.node)

    def child(self, key: Any) -> Source:
        if isinstance(self.node, yaml.SequenceNode) and isinstance(key, int) and key < len(self.node.value):
            item = self.node.value[key]
            return Source(self.file, item.start_mark.line + 1, item)
        if self.rows and isinstance(key, int):
            return Source(self.file, self.rows[key])
        if key in self._pairs:
            name, value = self._pairs[key]
            return Source(self.file, name.start_mark.line + 1, value)
        return Source(self.file, self.line)

    def typed_key(self, key: Any) -> str:
        """How a key was typed that YAML did not read as text."""
        nodes = (name for name, __ in self._pairs.values() if name.tag.startswith("tag:") and name.tag != _TEXT)
        return next((str(name.value) for name in nodes if yaml.safe_load(name.value) == key), str(key))

    def followed(self, variables: Mapping[str, Any]) -> Source:
        """For a value that is only "{{ name }}", the place of that variable."""
        match = _BARE_VARIABLE.fullmatch(self.node.value) if isinstance(self.node, yaml.ScalarNode) else None
        other = Source.of_variable(variables, match.group(1)) if match and match.group(1) in variables else None
        return other if other and other.node else self

    def repeated_keys(self) -> Iterator[tuple[str, int]]:
        """Each key that a mapping has more than once, with the line of the one that YAML drops."""
        first: dict[str, int] = {}
        for key, __ in self.node.value if isinstance(self.node, yaml.MappingNode) else ():
            if key.tag != _MERGE and isinstance(key.value, str):
                if key.value in first:
                    yield key.value, first[key.value]
                first[key.value] = key.start_mark.line + 1


def _pairs(node: yaml.Node | None) -> dict[str, tuple[yaml.ScalarNode, yaml.Node]]:
    merged: dict[str, tuple[yaml.ScalarNode, yaml.Node]] = {}
    own = {}
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if key.tag == _MERGE:
            for other in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                merged.update(_pairs(other))
        elif isinstance(key, yaml.ScalarNode):
            own[key.value] = key, value
    return {**merged, **own}

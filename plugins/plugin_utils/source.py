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

_Entry = tuple[yaml.Node, yaml.Node]  # a key of a mapping, and its value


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


def _origin_of_variable(variables: Mapping[str, Any], name: str) -> tuple[str, int] | None:
    value = variables[name]
    if origin := _origin(value):
        return origin
    # A map whose keys carry no origin either is from no file, such as an extra var that overrides a file's variable.
    if isinstance(value, Mapping) and not any(_origin(key) for key in value):
        return None
    # A number or a boolean may carry no origin. Its name's is then right, unless several files define the variable.
    name_with_origin = next(key for key in variables if key == name)
    return _origin(name_with_origin)


@cache
def _compose(path: str) -> yaml.Node | None:
    """A file's tree of nodes, which keep their lines and their text as typed. None if the file cannot be read."""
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


def _line_of(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _definitions(file: str, name: str) -> list[_Entry]:
    """Each place where a file has `name` as a key."""
    found = []
    for mapping in _mappings(_compose(file), set()):
        found += [(key, value) for key, value in mapping.value if key.value == name]
    return found


def _entries_by_key(node: yaml.Node | None) -> dict[str, _Entry]:
    """A mapping's entries, with those that `<<` merges in. Its own win, and then those of the first merged mapping."""
    if not isinstance(node, yaml.MappingNode):
        return {}
    merged: dict[str, _Entry] = {}
    own: dict[str, _Entry] = {}
    for key, value in node.value:
        if key.tag == _MERGE:
            mappings = value.value if isinstance(value, yaml.SequenceNode) else [value]
            for mapping in reversed(mappings):
                merged.update(_entries_by_key(mapping))
        elif isinstance(key, yaml.ScalarNode):
            own[key.value] = key, value
    return {**merged, **own}


def _short_name(action: str) -> str:
    """`qos` for `hpc_policy.slurm.qos`."""
    return action.rpartition(".")[2]


@dataclass(frozen=True)
class Source:
    """A value's place. Without a node, it is the place of the nearest thing around the value that is known."""

    file: str = ""
    line: int = 0
    node: yaml.Node | None = None
    rows: tuple[int, ...] = ()  # for a CSV file, the line of each entry

    @classmethod
    def of_variable(cls, variables: Mapping[str, Any], name: str) -> Source:
        origin = _origin_of_variable(variables, name)
        if origin is None:
            return cls()
        file, line = origin
        definitions = _definitions(file, name)
        if not definitions:
            return cls(file, line)
        # A file can define a variable several times, as for several hosts. A value stands at or below its own key.
        above = [(key, value) for key, value in definitions if _line_of(key) <= line]
        key, value = max(above or definitions, key=lambda entry: _line_of(entry[0]))
        return cls(file, _line_of(key), value)

    @classmethod
    def of_task(cls, place: str, action: str) -> Source:
        """The options of the task at `file:line`."""
        file, __, line = place.rpartition(":")
        if not line.isdecimal():
            return cls()
        for task in _mappings(_compose(file), set()):
            if _line_of(task) != int(line):
                continue
            for key, options in task.value:
                if _short_name(str(key.value)) == _short_name(action):
                    return cls(file, int(line), options)
        return cls(file, int(line))

    def __str__(self) -> str:
        inside = self.file.startswith(os.getcwd() + os.sep)
        name = os.path.relpath(self.file) if inside else self.file
        return f"{name}:{self.line}" if self.line else name

    @property
    def typed(self) -> str | None:
        """The value's text as it was typed, if it is a scalar that stands in no quotes."""
        if isinstance(self.node, yaml.ScalarNode) and not self.node.style:
            return str(self.node.value)
        return None

    @cached_property
    def _entries(self) -> dict[str, _Entry]:
        return _entries_by_key(self.node)

    def child(self, key: Any) -> Source:
        """The place of a mapping's member by its key, or of a list's by its index."""
        if isinstance(self.node, yaml.SequenceNode) and isinstance(key, int) and key < len(self.node.value):
            item = self.node.value[key]
            return Source(self.file, _line_of(item), item)
        if self.rows and isinstance(key, int):
            return Source(self.file, self.rows[key])
        if key in self._entries:
            name, value = self._entries[key]
            return Source(self.file, _line_of(name), value)
        return Source(self.file, self.line)

    def typed_key(self, key: Any) -> str:
        """How a key was typed that YAML did not read as text: `no` for False."""
        for name, __ in self._entries.values():
            is_not_text = name.tag.startswith("tag:") and name.tag != _TEXT  # Ansible's own tags start with "!"
            if is_not_text and yaml.safe_load(name.value) == key:
                return str(name.value)
        return str(key)

    def followed(self, variables: Mapping[str, Any]) -> Source:
        """For a value that is only "{{ name }}", the place of that variable. Otherwise this place."""
        if not isinstance(self.node, yaml.ScalarNode):
            return self
        match = _BARE_VARIABLE.fullmatch(self.node.value)
        if not match or match.group(1) not in variables:
            return self
        definition = Source.of_variable(variables, match.group(1))
        return definition if definition.node else self

    def repeated_keys(self) -> Iterator[tuple[str, int]]:
        """Each key that a mapping has more than once, with the line of the one that YAML drops."""
        if not isinstance(self.node, yaml.MappingNode):
            return
        lines: dict[str, int] = {}
        for key, __ in self.node.value:
            if key.tag != _MERGE and isinstance(key.value, str):
                if key.value in lines:
                    yield key.value, lines[key.value]
                lines[key.value] = _line_of(key)

"""`sacctmgr load`, which creates many accounts or associations faster than `sacctmgr add` does."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from .._model.command import Command
from .._model.objects import Key
from .writing import Assignments, sacctmgr

# With more commands than this, one `load` is faster.
_MOST_ADD_COMMANDS = 20
_MOST_LINE_BYTES = 4000
_MOST_LINES = 5000  # so that a run can report progress, and each ends well within command_timeout
_FIT_TO_LOAD = re.compile(r"""[^\x00-\x1f\x7f"'\\#]*""")


class _Lines(NamedTuple):
    parent: str
    own: str


def add_or_load(
    objects: Mapping[Key, Assignments],
    parents: Mapping[Key, str],
    cluster: str,
    add: Callable[[Mapping[Key, Assignments]], Iterable[Command]],
) -> list[Command]:
    """The commands that create the objects. `add` makes those for objects that are not loaded."""
    commands = list(add(objects))
    if len(commands) <= _MOST_ADD_COMMANDS:
        return commands
    loadable, others = [], {}
    for key, assignments in objects.items():
        lines = _lines_of(key, parents[key], assignments)
        if lines:
            loadable.append(lines)
        else:
            others[key] = assignments
    loadable.sort()
    loads = [_load(cluster, loadable[start : start + _MOST_LINES]) for start in range(0, len(loadable), _MOST_LINES)]
    return [*loads, *add(others)]


def _load(cluster: str, objects: Sequence[_Lines]) -> Command:
    text = [f'Cluster - "{cluster}"']
    current_parent = ""
    for lines in objects:
        if lines.parent != current_parent:
            text.append(lines.parent)
            current_parent = lines.parent
        text.append(lines.own)
    return sacctmgr("load", "file=/dev/stdin", stdin="\n".join(text) + "\n")


def _lines_of(key: Key, parent: str, assignments: Assignments) -> _Lines | None:
    """None if the file format cannot carry the object."""
    pairs = [(field, value) for field, value in assignments if field != "Parent"]
    if key.partition:
        pairs.insert(0, ("Partition", key.partition))
    entity, name = ("User", key.user) if key.user else ("Account", key.name)
    line = f'{entity} - "{name}"' + "".join(f':{field}="{value}"' for field, value in pairs)
    texts = [parent, name, *(value for __, value in pairs)]
    if not all(_FIT_TO_LOAD.fullmatch(text) and text == text.strip() for text in texts):
        return None
    if "=" in parent or "=" in name or len(line.encode()) >= _MOST_LINE_BYTES:
        return None
    return _Lines(f'Parent - "{parent}"', line)

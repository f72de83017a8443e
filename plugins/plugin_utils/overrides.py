"""Sections that two of the inventory's files define. Ansible takes the later one whole, and says nothing."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..module_utils._inventory.export import PREFIX
from ..module_utils._model.errors import Problem
from ..module_utils._model.notices import Notice
from . import schema
from .inputs import Inputs
from .source import Source

FindFiles = Callable[[str, str], Sequence[str]]  # Ansible's own: given group_vars and a group's name, that one's files

# Parsing the files once more would take seconds. A variable starts its line in YAML, and has quotes in JSON.
_IN_YAML = re.compile(rf"^(?:\ufeff)?[\"']?{PREFIX}(\w+)[\"']? *:", re.M)
_IN_JSON = re.compile(rf'"{PREFIX}(\w+)" *:')


class _Definition(NamedTuple):
    whose: str  # the path of the group's or the host's variables
    source: Source


def note_overrides(inputs: Inputs, variables: Mapping[str, Any], find_files: FindFiles) -> None:
    """Between groups, an override may be meant. Between the files of one group it cannot be."""
    splittable = schema.sections(typed=False).keys() - set(schema.UNSPLIT)
    definitions: defaultdict[str, list[_Definition]] = defaultdict(list)
    for name, definition in _definitions(variables, find_files):
        if name.partition(schema.SPLIT)[0] in splittable:
            definitions[name].append(definition)
    for name, found in definitions.items():
        file = os.path.realpath(inputs.file_of(name))
        winner = next((one for one in found if one.source.file == file), None)
        for loser in (one for one in found if winner and one.source.file != file):
            message = (
                f"this replaces all of the {PREFIX}{name} at {loser.source}, as Ansible does not merge the two. "
                f"To have both, give one a suffix, as in {PREFIX}{name.partition(schema.SPLIT)[0]}__more."
            )
            if winner and loser.whose == winner.whose:
                inputs.add_gap((name,), message)
            else:
                inputs.overrides.append(Problem((name,), message))
                inputs.warnings.append(Notice("overridden_variable", (name,), message, (PREFIX + name,)))


def _definitions(variables: Mapping[str, Any], find_files: FindFiles) -> Iterator[tuple[str, _Definition]]:
    sources = [str(source) for source in variables.get("ansible_inventory_sources", ()) if os.path.exists(source)]
    folders = dict.fromkeys(source if os.path.isdir(source) else os.path.dirname(source) for source in sources)
    owners = [("group_vars", str(group)) for group in ("all", *variables.get("group_names", ()))]
    owners.append(("host_vars", str(variables.get("inventory_hostname"))))
    for folder in folders:
        for kind, owner in owners:
            for file in find_files(os.path.join(folder, kind), owner):
                text = Path(file).read_text("utf-8", errors="replace")
                for match in (_IN_JSON if file.endswith(".json") else _IN_YAML).finditer(text):
                    source = Source(os.path.realpath(file), text.count("\n", 0, match.start()) + 1)
                    yield match.group(1), _Definition(os.path.join(folder, kind, owner), source)

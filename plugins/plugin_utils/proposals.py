"""Adding proposed entries to a YAML file. What is in it stays: to drop an applied entry would reverse it."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import yaml

from ..module_utils._model.errors import PolicyError
from .ledger_files import YAML_SUFFIXES, read_ledger_file
from .output import write_text

_HEADER = "# Proposed refunds. Delete those that you do not grant, then list this file in slurm_policy_ledger_files.\n"


def add_proposals(
    file: str, proposals: Sequence[Mapping[str, str]], known: Collection[str], check_mode: bool
) -> list[str]:
    """Returns the ids that are new. `known` has the ids of the whole ledger."""
    path = Path(file).expanduser()
    if path.suffix not in YAML_SUFFIXES:
        raise PolicyError(f"{path} must be a YAML file, with a name that ends in .yml.")
    present = read_ledger_file(path)[0] if path.exists() else []
    taken = {*known, *(entry.get("id") for entry in present if isinstance(entry, dict))}
    new = [entry for entry in proposals if entry["id"] not in taken]

    text = path.read_text(encoding="utf-8").rstrip("\n") + "\n" if present else _HEADER
    text += "".join(_yaml_line(entry) for entry in new)
    if new and not _reads_as(text, [*present, *new]):
        raise PolicyError(f"{path} is not a plain YAML list, so nothing can be added to it. Choose another file.")
    if new and not check_mode:
        write_text(path, text)
    return [entry["id"] for entry in new]


def _yaml_line(entry: Mapping[str, str]) -> str:
    cells = ", ".join(f"{key}: {json.dumps(value)}" for key, value in entry.items())
    return "- {" + cells + "}\n"


def _reads_as(text: str, entries: Sequence[object]) -> bool:
    try:
        return bool(yaml.safe_load(text) == entries)
    except yaml.YAMLError:
        return False

"""Adding proposed entries to a YAML file. What is in it stays: to drop an applied entry would reverse it."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import yaml

from ..module_utils._model.errors import PolicyError
from .ledger_files import read_ledger_file
from .output import write_text

_HEADER = "# Proposed refunds. Delete those that you do not grant, then list this file in slurm_policy_ledger_files.\n"


def add_proposals(
    file: str, proposals: Sequence[Mapping[str, str]], known: Collection[str], check_mode: bool
) -> list[str]:
    """The ids that are new."""
    path = Path(file).expanduser()
    if path.suffix not in (".yml", ".yaml"):
        raise PolicyError(f"{path} must be a YAML file, with a name that ends in .yml.")
    present = read_ledger_file(path)[0] if path.exists() else []
    taken = {*known, *(entry.get("id") for entry in present if isinstance(entry, dict))}
    new = [entry for entry in proposals if entry["id"] not in taken]
    start = path.read_text(encoding="utf-8").rstrip("\n") + "\n" if present else _HEADER
    rows = (", ".join(f"{key}: {json.dumps(value)}" for key, value in entry.items()) for entry in new)
    text = start + "".join(f"- {{{row}}}\n" for row in rows)
    try:
        appends = not new or yaml.safe_load(text) == [*present, *new]
    except yaml.YAMLError:
        appends = False
    if not appends:
        raise PolicyError(f"{path} is not a plain YAML list, so nothing can be added to it. Choose another file.")
    if new and not check_mode:
        write_text(path, text)
    return [entry["id"] for entry in new]

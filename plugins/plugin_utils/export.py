"""A policy as the YAML files that a person would have written."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from ..module_utils._inventory.export import PREFIX, looks_like_template
from ..module_utils._kinds.registry import SECTIONS
from ..module_utils._model.errors import PolicyError, listed
from .output import write_text

HEADER = "# Exported by hpc_policy.slurm. Remove this line, and a later export will not overwrite the file.\n"
_WIDTH = 100
_OTHER_TYPES = yaml.SafeLoader.yaml_implicit_resolvers  # what YAML would not read as text, by first character
_PLAIN = re.compile(r"[^\W_][\w@./ ()+-]*(?<! )")


def _scalar(value: Any, is_key: bool = False) -> str:
    if not isinstance(value, str):
        return f"{value:.6f}".rstrip("0") if isinstance(value, float) else str(value)
    text = str.__str__(value)
    if _PLAIN.fullmatch(text) and not any(pattern.match(text) for __, pattern in _OTHER_TYPES.get(text[0], ())):
        return text
    quoted = yaml.safe_dump(text, default_style='"', allow_unicode=True, width=float("inf")).strip()
    return f"!unsafe {quoted}" if looks_like_template(text) and not is_key else quoted


def _flow(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_scalar(key, True)}: {_flow(member)}" for key, member in value.items()) + "}"
    return f"[{', '.join(map(_flow, value))}]" if isinstance(value, list) else _scalar(value)


def _block(key: str, value: Any, depth: int) -> list[str]:
    head = f"{'  ' * depth}{_scalar(key, True)}:"
    line = f"{head} {_flow(value)}" if depth > 1 or not value or not isinstance(value, Mapping) else ""
    names_objects = key in ("users", "partitions") and isinstance(value, Mapping)
    if line and (not isinstance(value, (Mapping, list)) or not value or (len(line) <= _WIDTH and not names_objects)):
        return [line]
    if isinstance(value, list):
        return [head, *(f"{'  ' * depth}  - {_scalar(member)}" for member in value)]
    return [head, *(line for name, member in value.items() for line in _block(name, member, depth + 1))]


def as_files(info: Mapping[str, Any]) -> dict[str, str]:
    """File name: content."""
    files = {}
    for name in ("cluster", *SECTIONS):
        notes = [f"# Not exported: {' '.join(note.split())}" for note in info["unexpressed"] if name == "cluster"]
        files[f"{name}.yml"] = HEADER + "\n".join([*notes, *_block(PREFIX + name, info[name], 0), ""])
    if info["newer_values"]:
        files["cluster.yml"] += "\n".join([*_block(f"{PREFIX}newer_values", info["newer_values"], 0), ""])
    return files


def write_export(folder: str, info: Mapping[str, Any], check_mode: bool) -> list[str]:
    """Write the files that differ, and name them."""
    files = {Path(folder).expanduser() / name: text for name, text in as_files(info).items()}
    present = {path: path.read_bytes().decode(errors="replace") for path in files if path.is_file()}
    foreign = [path for path, text in present.items() if not text.startswith(HEADER)]
    if foreign:
        raise PolicyError(
            f"The export would overwrite {listed(foreign)}, which it did not write. Choose another folder."
        )
    changed = [path for path, text in files.items() if present.get(path) != text]
    for path in [] if check_mode else changed:
        write_text(path, files[path])
    return [str(path) for path in changed]

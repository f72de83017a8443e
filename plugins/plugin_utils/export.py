"""A policy as the YAML files that a person would have written."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from ..module_utils._inventory.export import PREFIX
from ..module_utils._kinds.registry import SECTIONS
from ..module_utils._model.errors import PolicyError, listed
from ..module_utils._model.names import looks_like_template
from .output import write_text

HEADER = "# Exported by hpc_policy.slurm. Remove this line, and a later export will not overwrite the file.\n"
_WIDTH = 100
_OTHER_TYPES = yaml.SafeLoader.yaml_implicit_resolvers  # what YAML would not read as text, by first character
_PLAIN = re.compile(r"[^\W_][\w@./ ()+-]*(?<! )")


def _scalar(value: Any, is_key: bool = False) -> str:
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0")
    if not isinstance(value, str):
        return str(value).lower()
    text = str.__str__(value)  # without Ansible's subclass
    if _PLAIN.fullmatch(text) and not any(pattern.match(text) for __, pattern in _OTHER_TYPES.get(text[0], ())):
        return text
    quoted = yaml.safe_dump(text, default_style='"', allow_unicode=True, width=float("inf")).strip()
    return f"!unsafe {quoted}" if looks_like_template(text) and not is_key else quoted


def _flow(value: Any) -> str:
    """A value on one line."""
    if isinstance(value, Mapping):
        pairs = [f"{_scalar(key, is_key=True)}: {_flow(member)}" for key, member in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    return _scalar(value)


def _block(key: str, value: Any, depth: int) -> list[str]:
    """The lines of a key with its value."""
    indent = "  " * depth
    head = f"{indent}{_scalar(key, is_key=True)}:"
    if not value or not isinstance(value, (Mapping, list)):
        return [f"{head} {_flow(value)}"]
    # A section, an object in it, and a map of further objects always have a line for each member.
    is_spread = isinstance(value, Mapping) and (depth <= 1 or key in ("users", "partitions"))
    if not is_spread:
        line = f"{head} {_flow(value)}"
        if len(line) <= _WIDTH:
            return [line]
    if isinstance(value, list):
        return [head, *(f"{indent}  - {_scalar(member)}" for member in value)]
    lines = [head]
    for name, member in value.items():
        lines += _block(name, member, depth + 1)
    return lines


def as_files(info: Mapping[str, Any]) -> dict[str, str]:
    """File name: content."""
    about_cluster = [f"# Not exported: {' '.join(note.split())}" for note in info["unexpressed"]]
    about_cluster += _block(f"{PREFIX}cluster", info["cluster"], 0)
    if info["newer_values"]:
        about_cluster += _block(f"{PREFIX}newer_values", info["newer_values"], 0)
    files = {"cluster.yml": about_cluster}
    for section in SECTIONS:
        files[f"{section}.yml"] = _block(PREFIX + section, info[section], 0)
    return {name: HEADER + "\n".join(lines) + "\n" for name, lines in files.items()}


def write_export(folder: str, info: Mapping[str, Any], check_mode: bool) -> list[str]:
    """Write the files that differ, and name them."""
    files = {Path(folder).expanduser() / name: text for name, text in as_files(info).items()}
    present = {path: path.read_bytes().decode(errors="replace") for path in files if path.is_file()}
    for section in (name for name, kind in SECTIONS.items() if kind.on_demand and not info[name]):
        path = Path(folder).expanduser() / f"{section}.yml"
        if not present.get(path, "").startswith(HEADER):  # an empty file is needed only in place of an earlier one
            del files[path]
            present.pop(path, None)
    foreign = [path for path, text in present.items() if not text.startswith(HEADER)]
    if foreign:
        raise PolicyError(
            f"The export would overwrite {listed(foreign)}, which it did not write. Choose another folder."
        )
    changed = [path for path, text in files.items() if present.get(path) != text]
    if not check_mode:
        for path in changed:
            write_text(path, files[path])
    return [str(path) for path in changed]

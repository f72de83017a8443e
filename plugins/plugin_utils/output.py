"""Writing files on the control node."""

from __future__ import annotations

import os
from pathlib import Path

from ..module_utils._model.errors import PolicyError


def replace_text(path: Path, text: str) -> None:
    """Whoever reads the file meanwhile finds the whole old one or the whole new one."""
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    write_text(staged, text)
    try:
        staged.replace(path)
    except OSError as error:
        staged.unlink()
        raise PolicyError(f"{path} cannot be written on the control node: {error.strerror}.") from None


def write_text(path: Path, text: str) -> None:
    """Write a file as UTF-8, and make its folder if that is missing."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise PolicyError(
            f"{path} cannot be written on the control node: {error.strerror}. Choose another folder."
        ) from None

"""Writing files on the control node."""

from __future__ import annotations

from pathlib import Path

from ..module_utils._model.errors import PolicyError


def write_text(path: Path, text: str) -> None:
    """Write a file as UTF-8, and make its folder if that is missing."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise PolicyError(
            f"{path} cannot be written on the control node: {error.strerror}. Choose another folder."
        ) from None

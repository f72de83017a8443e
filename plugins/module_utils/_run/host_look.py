"""The module host_look."""

from __future__ import annotations

from .ansible_io import finish, module_with
from .look import look


def host_look_main() -> None:
    text = {"type": "str", "required": True}
    module = module_with({"order": text, "host": text, "bin_dir": {"type": "str"}})
    finish(module, lambda: look(module.params))

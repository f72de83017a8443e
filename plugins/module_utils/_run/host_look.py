"""The module host_look."""

from __future__ import annotations

import os

from .zip_import import compile_once


def host_look_main() -> None:
    """Compiling is most of what the look adds to a ping, so its files are imported only now."""
    compile_once(os.path.dirname(os.path.dirname(__file__)))
    from .ansible_io import finish, module_with
    from .look import look

    text = {"type": "str", "required": True}
    module = module_with({"order": text, "host": text, "bin_dir": {"type": "str"}})
    finish(module, lambda: look(module.params))

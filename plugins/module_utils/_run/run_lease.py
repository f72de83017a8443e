"""The module run_lease: on the first controller, it keeps other runs out while this one is on the other hosts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._host.bare_hosts import BareHosts
from .._host.store import Store
from .ansible_io import finish, module_with


def run_lease_main() -> None:
    text, names = {"type": "str", "required": True}, {"type": "list", "elements": "str", "default": []}
    options: dict[str, dict[str, Any]] = {
        "state_dir": text,
        "cluster": text,
        "lease": text,
        "seconds": {"type": "float", "default": 0},
        "topic": {"type": "str"},
        "looked_at": names,
        "bare": names,
    }
    module = module_with(options)
    finish(module, lambda: {"held": module.check_mode or _renew_or_end(module.params)})


def _renew_or_end(options: Mapping[str, Any]) -> bool:
    """Whether the lease was still this run's."""
    store, token = Store(options["state_dir"], options["cluster"]), options["lease"]
    with store.locked(0, write=True, token=token):
        remainder = store.remainder(token)
        if remainder is None:
            return False
        if options["seconds"]:
            store.pause(remainder, token, options["seconds"])
            return True
        store.resume(token)
        if options["topic"]:
            BareHosts(store).update(options["topic"], options["looked_at"], options["bare"])
        return True

"""Keeping Python's garbage collector out of a task's way."""

from __future__ import annotations

import gc

_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000


def collect_rarely() -> None:
    """Ansible forks for each task. Collecting what the fork has inherited would copy those pages, in vain.

    Packing a module and checking a large policy make many objects and hardly any cycles.
    """
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

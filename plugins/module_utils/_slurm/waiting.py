"""Waiting for a state."""

from __future__ import annotations

import time
from collections.abc import Iterator


def attempts(timeout: float, pause: float = 0.2) -> Iterator[None]:
    """For a loop that tries something: one round at once, and then one after each pause until the time is up."""
    deadline = time.monotonic() + timeout
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        yield

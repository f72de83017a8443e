"""This host's time zone, in a form that means the same on another host."""

from __future__ import annotations

import os
from pathlib import Path


def time_zone() -> str:
    """A value for TZ. A zone's file ends with its present rule, in the form that TZ takes."""
    zone = os.environ.get("TZ", "").removeprefix(":") or "/etc/localtime"
    if not os.path.isabs(zone):
        return zone
    try:
        return Path(zone).read_bytes().split(b"\n")[-2].decode("ascii", "ignore")
    except (OSError, IndexError):
        return "UTC0"

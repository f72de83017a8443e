"""Where features keep their files on a host, and the format of their settings. The installed programs get this too."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

LIBRARY = "/usr/local/lib/slurm-policy"  # the programs, and a launcher for each hook
PACKAGE = f"{LIBRARY}/slurm_policy"
SETTINGS = "/etc/slurm-policy"
STATE = "/var/lib/slurm-policy"  # what the programs note
SYSTEM_PATH = ("/usr/sbin", "/usr/bin", "/sbin", "/bin")
FORMAT = 1


def dumps(data: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **data}, indent=1) + "\n"

"""The balancer as a service on each controller, and its settings file."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from ..._host.plan.controller import COMMANDS, Service
from ..._host.plan.marks import MARK
from ..._model.errors import PolicyError
from ..._model.generated import generated_qos
from ..._model.host import Host
from ..._model.host_paths import FORMAT
from ..._model.objects import QOS, Key
from ..._model.tres import amounts
from ..interface import Outcome
from .programs.paths import GPU_SETTINGS
from .settings import Protection

_NAME = "slurm-policy-balancer"
BALANCER = f"{COMMANDS}/{_NAME}"
_UNIT = f"""\
# {MARK}.
[Unit]
Description=Protected GPUs for Slurm
After=network-online.target remote-fs.target munge.service slurmctld.service

[Service]
ExecStart={BALANCER}
ExecStopPost=-{BALANCER} protect
Restart=on-failure
RestartSec=5
NoNewPrivileges=yes

[Install]
WantedBy=multi-user.target
"""

SettingsFile = dict[str, Any]  # as it is stored, without its format. An earlier release's has fewer keys.


def service(is_wanted: bool, is_needed_meanwhile: bool = False) -> Service:
    return Service(_NAME, "gpus.service", _UNIT, is_wanted, is_needed_meanwhile)


def installed_settings(host: Host) -> SettingsFile:
    """Empty if there are none."""
    text = host.text(GPU_SETTINGS)
    if text is None:
        return {}
    try:
        settings: SettingsFile = json.loads(text)
        if settings.pop("format") <= FORMAT:
            return settings
        trouble = "is from a newer hpc_policy.slurm. Run that version again."
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        trouble = f"is damaged ({error})."
    raise PolicyError(f"{GPU_SETTINGS} {trouble} Remove it with slurm_policy_protected_gpus declared, and run again.")


def wanted_settings(protection: Protection, outcome: Outcome, state_dir: str) -> SettingsFile:
    gpus_per_user = {}  # on each node that has a generated QOS with such a limit
    for node in sorted({partition.node for partition in outcome.generated}):
        limit = amounts(outcome.objects.get(Key(QOS, generated_qos(node)), {}).get("max_tres_per_user", ""))
        if "gres/gpu" in limit:
            gpus_per_user[node] = limit["gres/gpu"]
    lock = f"{state_dir.removesuffix('/')}/balancer.lock"
    return {**asdict(protection), "node_limits": gpus_per_user, "lock": lock, "active": True}

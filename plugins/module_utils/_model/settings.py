"""The settings of a run. Each is a module option, and with the prefix slurm_policy_ an inventory variable."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from typing import Any

from .names import lower


def _about(schema: dict[str, Any], doc: str) -> dict[str, Any]:
    return {"schema": schema, "doc": doc}


REFUSE, RETIRE = "refuse", "retire"
_STRINGS = {"type": "array", "items": {"type": "string"}}
_TEXT = {"type": "string", "minLength": 1}
_FLAG = {"type": "boolean"}

# Ansible's name for each type of JSON Schema.
MODULE_TYPES = {
    "string": "str",
    "boolean": "bool",
    "integer": "int",
    "number": "float",
    "array": "list",
    "object": "dict",
}


@dataclass(frozen=True)
class Settings:
    cluster: str | None = field(
        default=None,
        metadata=_about(_TEXT, "The ClusterName of the host, in any letter case. Another cluster is refused."),
    )
    owner: str = field(
        default="default", metadata=_about(_TEXT, "Names this inventory, where several manage one cluster.")
    )
    adopt: bool = field(
        default=False, metadata=_about(_FLAG, "Treat what is declared as if this inventory had created it.")
    )
    exclusive: list[str] = field(
        default_factory=list,
        metadata=_about(
            _STRINGS,
            "The kinds for which the inventory is the whole truth. Their undeclared objects are removed, and their "
            "undeclared fields cleared.",
        ),
    )
    ignore: Mapping[str, list[str]] = field(
        default_factory=dict,
        metadata=_about(
            {"type": "object"},
            "Globs under the keys {words}, for objects that are never exported, and never touched "
            "unless declared. An account stands for its subtree.",
        ),
    )
    max_removals: int = field(
        default=20,
        metadata=_about(
            {"type": "integer", "minimum": 0}, "Refuse a plan with more removals, releases and reversals than this."
        ),
    )
    plan_id: str | None = field(
        default=None, metadata=_about(_TEXT, "Apply only if the plan has this id. Lifts the limit on removals.")
    )
    when_busy: str = field(
        default=REFUSE,
        metadata=_about(
            {"type": "string", "enum": [REFUSE, RETIRE]},
            "What to do with a user, account or QOS that is to go but has jobs. `refuse` stops the run. `retire` "
            "closes it to new jobs, and a later run removes it.",
        ),
    )
    due_only: bool = field(
        default=False,
        metadata=_about(
            _FLAG,
            "Apply only what dates and ended jobs have made due in the inventory that was last applied. Fail "
            "afterwards if more differs.",
        ),
    )
    as_of: str | None = field(
        default=None, metadata=_about(_TEXT, "Preview as if it were this date or time. An apply refuses it.")
    )
    keep_usage: bool = field(
        default=False,
        metadata=_about(_FLAG, "Carry fairshare usage through the rename of an account. That needs allow_restart."),
    )
    allow_qos_in_use: list[str] = field(
        default_factory=list,
        metadata=_about(_STRINGS, "QOS that may be removed although jobs use them. Their pending jobs never start."),
    )
    acknowledge: list[str] = field(
        default_factory=list,
        metadata=_about(
            _STRINGS,
            "Warnings that you have read and no longer want to see. Each item is a warning's name, such as "
            "`no_deny_on_limit`, or NAME:OBJECT to quiet it for one QOS, account, user, partition or ledger entry.",
        ),
    )
    newer_values: list[str] = field(
        default_factory=list,
        metadata=_about(
            _STRINGS,
            "Flags, preempt modes and admin levels of a Slurm that is newer than this collection. The export lists "
            "them.",
        ),
    )
    skip_nodes: list[str] = field(
        default_factory=list,
        metadata=_about(
            _STRINGS,
            "Nodes that need not be reached before slurm.conf names new hooks, such as those that are down. "
            "Each item is a list as Slurm writes it, such as `gpu[07-12]`, and may hold `*` and `?`.",
        ),
    )
    edit_conf: bool = field(
        default=True,
        metadata=_about(_FLAG, "Edit slurm.conf. If false, the run only verifies what your own template wrote."),
    )
    allow_restart: bool = field(
        default=False,
        metadata=_about(
            _FLAG,
            "May slurmctld be stopped and started: for the ledger, and on a backup whose hooks change?",
        ),
    )
    stop_command: str | None = field(
        default=None, metadata=_about(_TEXT, "A shell command that stops slurmctld. By default, systemctl does.")
    )
    start_command: str | None = field(
        default=None,
        metadata=_about(_TEXT, "A shell command that starts slurmctld, and returns. By default, systemctl does."),
    )
    restart_timeout: int = field(
        default=300,
        metadata=_about(
            {"type": "integer", "minimum": 1}, "Seconds to wait for slurmctld to stop, and for it to start."
        ),
    )
    state_dir: str | None = field(
        default=None,
        metadata=_about(
            {"type": "string", "pattern": "^/"},
            "The folder on the controller for the record, the snapshots and the lock. By default, slurm-policy in "
            "StateSaveLocation.",
        ),
    )
    keep_snapshots: int = field(
        default=100, metadata=_about({"type": "integer", "minimum": 1}, "How many of the newest snapshots to keep.")
    )
    bin_dir: str | None = field(
        default=None,
        metadata=_about(
            {"type": "string", "pattern": "^/"}, "The folder with sacctmgr and scontrol, if they are not on the PATH."
        ),
    )
    lock_timeout: int = field(
        default=300, metadata=_about({"type": "integer", "minimum": 0}, "Seconds to wait for another run to end.")
    )
    command_timeout: int = field(
        default=600, metadata=_about({"type": "integer", "minimum": 1}, "Seconds to wait for one Slurm command.")
    )
    reconfigure_timeout: int = field(
        default=120,
        metadata=_about(
            {"type": "integer", "minimum": 1}, "Seconds to wait for slurmctld to come back after a reconfigure."
        ),
    )
    # Not a setting: what a message puts before a setting's name. Empty where they are a module's options.
    prefix: str = ""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Settings:
        given = {name: options[name] for name in SETTINGS if options.get(name) is not None}
        return cls(**given, prefix=(options.get("internal") or {}).get("prefix", ""))

    def ignores(self, word: str, name: str) -> bool:
        return any(fnmatchcase(lower(name), lower(glob)) for glob in self.ignore.get(word, ()))


# Name: its JSON Schema and its documentation. _inventory/options.py adds the kinds' words to `exclusive` and `ignore`.
SETTINGS: dict[str, Mapping[str, Any]] = {
    setting.name: setting.metadata for setting in fields(Settings) if setting.metadata
}

"""The modules' options, derived from the field table and the settings. They serve as argument spec and as docs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._kinds.registry import declarable
from .._model.features import SCRATCH_OPTIONS
from .._model.fields import Field
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS
from .._model.releases import OLDEST, release
from .._model.settings import SETTINGS, Settings

Options = dict[str, dict[str, Any]]

_TYPES = {"string": "str", "boolean": "bool", "integer": "int", "number": "float", "array": "list", "object": "dict"}
_ACCESS = ("cluster", "state_dir", "bin_dir", "lock_timeout", "command_timeout")
BACKUP_SETTINGS = ("stop_command", "start_command", "restart_timeout", "bin_dir", "command_timeout")
LEDGER_SETTINGS = (*_ACCESS, *BACKUP_SETTINGS[:3], "owner", "allow_restart", "max_removals", "plan_id")
HOST_SETTINGS = ("bin_dir", "command_timeout")
INFO_SETTINGS = (*_ACCESS, "owner", "ignore")

# For each single-object module, the options that name the object.
NAMES: dict[str, Options] = {
    QOS: {"name": {"type": "str", "required": True, "description": "The name of the QOS."}},
    ACCOUNT: {"name": {"type": "str", "required": True, "description": "The name of the account."}},
    ASSOCIATION: {
        "user": {"type": "str", "required": True, "description": "The user's login."},
        "account": {"type": "str", "required": True, "description": "The account, which must exist."},
        "partition": {"type": "str", "description": "The partition. Leave it out for the association without one."},
    },
    PARTITION: {
        "name": {"type": "str", "required": True, "aliases": ["partition"], "description": "A partition in slurm.conf."}
    },
}


def _section(what: str, page: str = "inventory") -> dict[str, Any]:
    return {"type": "raw", "description": f"{what} See the collection's docs/{page}.md for its form."}


_FROM_VARIABLES = {
    "type": "bool",
    "default": False,
    "description": "Take the policy and the settings from the variables with the prefix C(slurm_policy_). This is much "
    "faster for a large policy, and merges variables that are split with a suffix.",
}
SECTION_NAMES = (
    "qos",
    "accounts",
    "users",
    "partitions",
    "probes",
    "ledger",
    "ledger_resets",
    "node_limits",
    "protected_gpus",
)
_SHARED: Options = {
    "ledger": _section("A list of refunds and charges.", "ledger"),
    "ledger_resets": _section("A list of the times at which usage was set to 0 by hand.", "ledger"),
    "ledger_files": {
        "type": "list",
        "elements": "str",
        "description": "CSV and YAML files on the control node, or folders of them, with more entries for the ledger.",
    },
    "ledger_closed_before": {
        "type": "str",
        "description": "Ledger entries that were applied before this date are final, and may be dropped.",
    },
    "from_variables": _FROM_VARIABLES,
    "report_dir": {"type": "str", "description": "A folder on the control node for plan.json and plan.md."},
    "internal": {"type": "dict", "description": "Used by the collection's roles. Do not set it."},
}
PROPOSE_OPTIONS: Options = {
    "propose_since": {
        "type": "str",
        "description": "Propose refunds for runs from this time on. By default, 7 days ago.",
    },
    "propose_until": {"type": "str", "description": "Propose refunds for runs up to this time. By default, now."},
    "propose_nodes": {
        "type": "str",
        "description": "Propose refunds for all that ran on these nodes, not for runs that ended in a node's failure.",
    },
    "propose_file": {"type": "str", "description": "The YAML file on the control node to which proposals are added."},
}
LEDGER_OPTIONS: Options = {
    **_SHARED,
    **PROPOSE_OPTIONS,
    "mode": {
        "type": "str",
        "choices": ["apply", "propose"],
        "default": "apply",
        "description": "V(propose) changes nothing on the cluster, and writes entries for review.",
    },
}
POLICY_OPTIONS: Options = {
    **_SHARED,
    "qos": _section("A map of QOS names to their fields."),
    "accounts": _section("A map of account names to their fields and users."),
    "users": _section("A map of user names to their fields."),
    "partitions": _section("A map of partition names to their QOS rules."),
    "node_limits": _section("A list of limits for each user on each node.", "node-limits"),
    "protected_gpus": _section("The QOS and the allowances of protected GPUs.", "protected-gpus"),
    "probes": _section("A list of trial submissions, which run after the changes."),
    "mode": {
        "type": "str",
        "choices": ["apply", "validate", "drift"],
        "default": "apply",
        "description": "V(validate) checks the input on the control node, and needs no cluster. V(drift) changes "
        "nothing, and fails if the cluster differs from the policy.",
    },
}
INFO_OPTIONS: Options = {
    "from_variables": _FROM_VARIABLES,
    "export_dir": {"type": "str", "description": "A folder on the control node, to write the policy into as YAML."},
}


def single_settings(kind: str) -> tuple[str, ...]:
    own = {QOS: ("allow_qos_in_use", "edit_conf"), ACCOUNT: ("max_removals",)}.get(kind, ())
    return (*_ACCESS, *own, *(["reconfigure_timeout"] if kind in (QOS, PARTITION) else []), "keep_snapshots")


def setting_options(names: Iterable[str]) -> Options:
    options = {}
    for name in names:
        schema, default = SETTINGS[name]["schema"], getattr(Settings(), name)
        option = {"type": _TYPES[schema["type"]], "description": SETTINGS[name]["doc"]}
        if schema["type"] == "array":
            option["elements"] = "str"
        if "enum" in schema.get("items", {}):
            option["choices"] = schema["items"]["enum"]
        options[name] = option if default is None else {**option, "default": default}
    return options


def field_doc(field: Field) -> str:
    since = f" Needs Slurm {release(field.since)}." if field.since > OLDEST else ""
    return f"{field.doc} {field.type.summary}{since}"


def object_options(kind: str) -> Options:
    absent = "With V(absent), all three QOS rules are taken off the partition. The partition itself stays."
    state = {
        "type": "str",
        "choices": ["present", "absent"],
        "default": "present",
        "description": absent if kind == PARTITION else f"Whether the {'QOS' if kind == QOS else kind} exists.",
    }
    options = {**NAMES[kind], "state": state}
    for field in declarable(kind):
        aliases = [spelling for spelling in field.spellings if spelling != field.name]
        options[field.name] = {
            "type": "raw",
            "description": field_doc(field),
            **({"aliases": aliases} if aliases else {}),
        }
    return options


def scratch_options() -> Options:
    state = "With V(absent), the files go. That is refused while slurm.conf names them, or jobs have directories."
    return {
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present", "description": state},
        **{
            name: {
                **{key: option[key] for key in ("description", "default") if key in option},
                "type": _TYPES[option["type"]],
            }
            for name, option in SCRATCH_OPTIONS.items()
            if name != "mail_template"
        },
        **setting_options(HOST_SETTINGS),
    }

"""The modules' options, derived from the field table and the settings. They serve as argument spec and as docs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .fields import OLDEST, Field, declarable, release
from .objects import ACCOUNT, ASSOCIATION, PARTITION, QOS
from .settings import SETTINGS, Settings

Options = dict[str, dict[str, Any]]

_TYPES = {"string": "str", "boolean": "bool", "integer": "int", "array": "list", "object": "dict"}
_ACCESS = ("cluster", "state_dir", "bin_dir", "lock_timeout", "command_timeout")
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


def _section(what: str) -> dict[str, Any]:
    return {"type": "raw", "description": f"{what} See the collection's docs/inventory.md for its form."}


_FROM_VARIABLES = {
    "type": "bool",
    "default": False,
    "description": "Take the policy and the settings from the variables with the prefix C(slurm_policy_). This is much "
    "faster for a large policy, and merges variables that are split with a suffix.",
}
POLICY_OPTIONS: Options = {
    "qos": _section("A map of QOS names to their fields."),
    "accounts": _section("A map of account names to their fields and users."),
    "users": _section("A map of user names to their fields."),
    "partitions": _section("A map of partition names to their QOS rules."),
    "probes": _section("A list of trial submissions, which run after the changes."),
    "from_variables": _FROM_VARIABLES,
    "mode": {
        "type": "str",
        "choices": ["apply", "validate", "drift"],
        "default": "apply",
        "description": "V(validate) checks the input on the control node, and needs no cluster. V(drift) changes "
        "nothing, and fails if the cluster differs from the policy.",
    },
    "report_dir": {"type": "str", "description": "A folder on the control node for plan.json and plan.md."},
    "internal": {"type": "dict", "description": "Used by the collection's role. Do not set it."},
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

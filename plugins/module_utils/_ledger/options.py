"""The ledger's input: as options of the modules, and as the JSON Schema of its inventory variables."""

from __future__ import annotations

from typing import Any

from .entries import METHODS

_SEE = "See the collection's docs/ledger.md for its form."
_FILES_DOC = "CSV and YAML files on the control node, or folders of them, with more entries for the ledger."

# Of the modules policy and usage_ledger.
ENTRY_OPTIONS: dict[str, dict[str, Any]] = {
    "ledger": {"type": "raw", "description": f"A list of refunds and charges. {_SEE}"},
    "ledger_resets": {"type": "raw", "description": f"A list of the times at which usage was set to 0 by hand. {_SEE}"},
    "ledger_files": {"type": "list", "elements": "str", "description": _FILES_DOC},
    "ledger_closed_before": {
        "type": "str",
        "description": "Ledger entries that were applied before this date are final, and may be dropped.",
    },
}
# Of usage_ledger alone.
PROPOSE_OPTIONS: dict[str, dict[str, Any]] = {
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
MODE_OPTION: dict[str, Any] = {
    "type": "str",
    "choices": ["apply", "propose"],
    "default": "apply",
    "description": "V(propose) changes nothing on the cluster, and writes entries for review.",
}

_TEXT = {"type": "string", "minLength": 1}
_TEXT_OR_NUMBER = {"type": ["string", "integer"]}
_AMOUNT = {
    "type": ["string", "object"],
    "required": [],
    "additionalProperties": False,
    "properties": {"raw_usage": {"type": ["number", "string"]}, "tres_minutes": {"type": ["object", "string"]}},
}
_ENTRY = {
    "type": "object",
    "required": ["id", "reason"],
    "additionalProperties": False,
    "properties": {
        **dict.fromkeys(["id", "job"], _TEXT_OR_NUMBER),
        **dict.fromkeys(["reason", "start", "user", "account", "partition"], _TEXT),
        **dict.fromkeys(["refund", "charge"], _AMOUNT),
        "method": {"enum": list(METHODS)},
    },
}
_RESET = {
    "type": "object",
    "required": ["at"],
    "additionalProperties": False,
    "properties": dict.fromkeys(["at", "account", "user", "qos"], _TEXT),
}
# By the name of the variable, without its prefix.
LEDGER_SCHEMAS: dict[str, dict[str, Any]] = {
    "ledger": {"type": "array", "items": _ENTRY, "description": "Refunds and charges."},
    "ledger_resets": {
        "type": "array",
        "items": _RESET,
        "description": "The times at which usage was set to 0 by hand.",
    },
    "ledger_files": {"type": "array", "items": _TEXT, "description": _FILES_DOC},
}

"""The JSON Schema of the inventory. It is derived from the kinds and the settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._features.registry import VARIABLES
from ..module_utils._features.variable import Variable
from ..module_utils._inventory.export import PREFIX
from ..module_utils._inventory.options import LEDGER_OPTIONS, POLICY_OPTIONS, field_doc
from ..module_utils._inventory.setting_options import setting_doc, setting_schema
from ..module_utils._kinds.kind import Kind
from ..module_utils._kinds.registry import KINDS
from ..module_utils._ledger.options import LEDGER_SCHEMAS
from ..module_utils._model.objects import ACCOUNT, ASSOCIATION, QOS, USER
from ..module_utils._model.probes import OUTCOMES
from ..module_utils._model.settings import SETTINGS, Settings
from ..module_utils._time.options import ALLOCATIONS, ENTRY_SECTIONS, LIKE, RENAMED_FROM, TEMPORARY, USERS_FROM

Schema = dict[str, Any]

SPLIT = "__"
UNSPLIT = tuple(variable.name for variable in VARIABLES if not variable.is_list)  # the sections that take no suffix
_TEXT = {"type": "string", "minLength": 1}
_TEXT_OR_NUMBER = {"type": ["string", "integer"]}
_STATE = {"enum": ["present", "absent"], "description": "With absent, it is removed, whoever created it."}

# Variables that are not settings of the engine: the default, and what each is for.
LOCAL_SETTINGS = {
    "report_dir": (None, "A folder on the control node for plan.json, plan.md and plan.html."),
    "export_dir": (None, "The folder on the control node into which the export playbook writes."),
    **{
        name: (None, LEDGER_OPTIONS[name]["description"])
        for name in ("ledger_closed_before", "propose_since", "propose_until", "propose_nodes")
    },
    "propose_file": ("proposed-refunds.yml", LEDGER_OPTIONS["propose_file"]["description"]),
    **{name: (None, POLICY_OPTIONS[name]["description"]) for name in ("commit", "view", "replay_since")},
    "view_days": (14, "A view has the jobs of this many days, so that a plan from it can price their refunds."),
    "explain_user": (None, "The user whom the playbook explain is about."),
    "explain_account": (None, "The account that the playbook explain is about."),
    "explain_job": (None, "The id of the job that the playbook explain is about."),
    "history_of": (
        None,
        "The QOS, account, user or other object that the playbook history is about. By default, all.",
    ),
    "controller_group": ("slurm_controller", "The group of controllers. Its first host talks to Slurm."),
    "nodes_group": ("slurm_nodes", "The group of the other hosts that may have a copy of slurm.conf."),
    "visit_all": (
        False,
        "Also look at the nodes that had no slurm.conf of their own and no hooks when they were last seen.",
    ),
}
_LOCAL_SCHEMAS: dict[str, Schema] = {  # the others are text
    "visit_all": {"type": "boolean"},
    "view_days": {"type": "integer", "minimum": 0, "maximum": 3650},
    "explain_job": _TEXT_OR_NUMBER,
}


def _body(kind: Kind, typed: bool, **structure: Schema) -> Schema:
    fields: Schema = {}
    for field in kind.declarable:
        described = {"$ref": f"#/definitions/{kind.name}.{field.name}"} if typed else True
        fields.update(dict.fromkeys([field.name, *field.spellings], described))
    return {"type": ["object", "null"], "properties": {**structure, **fields}, "additionalProperties": False}


def _map(body: Schema, description: str) -> Schema:
    return {"type": "object", "description": description, "additionalProperties": body}


def _names_or_map(body: Schema, description: str) -> Schema:
    return {**_map(body, description), "type": ["array", "object"], "items": {"type": "string"}}


def _record(required: list[str], properties: Schema) -> Schema:
    return {"type": "object", "required": required, "additionalProperties": False, "properties": properties}


def _feature(variable: Variable) -> Schema:
    entry = _record(list(variable.required), dict(variable.options))
    if variable.is_list:
        return {"type": "array", "items": entry, "description": variable.description}
    return {**entry, "type": ["object", "null"], "description": variable.description}


def _members_of_an_account(typed: bool, state: dict[str, Schema]) -> dict[str, Schema]:
    partitions = _names_or_map(
        _body(KINDS[ASSOCIATION], typed, **state),
        'One association for each partition. "*" is the one without a partition.',
    )
    user = _body(KINDS[ASSOCIATION], typed, **state, partitions=partitions)
    groups = {"type": "array", "items": _TEXT, "description": "Unix groups whose members join the account's users."}
    return {"users": _names_or_map(user, "The account's users."), "unix_groups": groups, "users_from": dict(USERS_FROM)}


def _sections_of_kinds(typed: bool, is_temporary: bool = False) -> dict[str, Schema]:
    """A temporary entry removes and renames nothing, since its end could not undo that."""
    state: dict[str, Schema] = {} if is_temporary else {"state": _STATE}
    found = {}
    for kind in KINDS.values():
        if kind.section is None:
            continue
        structure: dict[str, Schema] = {}
        if kind.backend:  # the lines of the others are the site's
            structure.update(state)
        if kind.name in (ACCOUNT, USER) and not is_temporary:
            structure["renamed_from"] = dict(RENAMED_FROM)
        if kind.name == QOS and is_temporary:
            structure["like"] = dict(LIKE)
        if kind.name == ACCOUNT:
            structure.update(_members_of_an_account(typed, state))
        found[kind.section.name] = _map(_body(kind, typed, **structure), kind.section.variable_doc)
    return found


def _dated(typed: bool) -> dict[str, Schema]:
    of_kinds, temporary = _sections_of_kinds(typed, is_temporary=True), _feature(TEMPORARY)
    temporary["items"]["properties"].update({name: of_kinds[name] for name in ENTRY_SECTIONS})
    allocations = _map(_feature(ALLOCATIONS)["items"], ALLOCATIONS.description)
    return {TEMPORARY.name: temporary, ALLOCATIONS.name: allocations}


def sections(typed: bool) -> dict[str, Schema]:
    """Without `typed`, the values of fields are left to the parser, which says more about a wrong one."""
    request = {
        **dict.fromkeys(["user", "account", "partition", "qos", "gres", "reason"], _TEXT),
        **dict.fromkeys(["cpus", "mem", "time"], _TEXT_OR_NUMBER),
    }
    probe = _record(["user", "expect"], {**request, "expect": {"enum": list(OUTCOMES)}})
    return {
        **_sections_of_kinds(typed),
        **_dated(typed),
        **LEDGER_SCHEMAS,
        **{variable.name: _feature(variable) for variable in VARIABLES},
        "probes": {"type": "array", "items": probe, "description": "Trial submissions, which run after the changes."},
    }


def _setting(schema: Mapping[str, Any], doc: str, default: object) -> Schema:
    described = {**schema, "description": doc, "default": default}
    if default is None:
        types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        described["type"] = [*types, "null"]
    return described


def settings() -> dict[str, Schema]:
    defaults = Settings()
    found = {name: _setting(setting_schema(name), setting_doc(name), getattr(defaults, name)) for name in SETTINGS}
    for name, (default, doc) in LOCAL_SETTINGS.items():
        found[name] = _setting(_LOCAL_SCHEMAS.get(name, _TEXT), doc, default)
    return found


def _field_definitions() -> dict[str, Schema]:
    found = {}
    for kind in KINDS.values():
        for field in kind.declarable:
            found[f"{kind.name}.{field.name}"] = {"type": list(field.type.json_types), "description": field_doc(field)}
    return found


def published() -> Schema:
    """For editors. It describes a file of variables, in which other variables may stand too."""
    parts = sections(typed=True)
    section_patterns = [name if name in UNSPLIT else f"{name}({SPLIT}.+)?" for name in parts]
    known = "|".join([*section_patterns, *settings()])
    references = {name: {"$ref": f"#/definitions/{name}"} for name in parts}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Variables of hpc_policy.slurm",
        "type": "object",
        "properties": {PREFIX + name: schema for name, schema in {**settings(), **references}.items()},
        "patternProperties": {
            f"^{PREFIX}{name}{SPLIT}.+$": schema for name, schema in references.items() if name not in UNSPLIT
        },
        "propertyNames": {"pattern": f"^(?!{PREFIX})|^{PREFIX}({known})$"},
        "definitions": {**parts, **_field_definitions()},
    }

"""The modules' options, derived from the kinds and the settings. They serve as argument spec and as docs."""

from __future__ import annotations

from typing import Any

from .._features.registry import VARIABLES
from .._kinds.registry import KINDS, SECTIONS
from .._ledger.options import ENTRY_OPTIONS, MODE_OPTION, PROPOSE_OPTIONS
from .._model.fields import Field
from .._model.releases import SUPPORTED, release
from .._time.options import DATED_VARIABLES
from .setting_options import ACCESS_SETTINGS, Options

# The modules for one object, by their names, each with its kind.
MODULES = {name: (kind, module) for kind in KINDS.values() for name, module in kind.modules.items()}


def _section(what: str, page: str = "inventory") -> dict[str, Any]:
    return {"type": "raw", "description": f"{what} See the collection's docs/{page}.md for its form."}


_FROM_VARIABLES = {
    "type": "bool",
    "default": False,
    "description": "Take the policy and the settings from the variables with the prefix C(slurm_policy_). This is much "
    "faster for a large policy, and merges variables that are split with a suffix.",
}
# A variable that can differ by host is no option: only the role can gather it.
_FEATURE_OPTIONS = {
    one.name: _section(one.description, one.page) for one in (*VARIABLES, *DATED_VARIABLES) if not one.for_host
}
SECTION_NAMES = (*SECTIONS, "probes", "ledger", "ledger_resets", *_FEATURE_OPTIONS)
INTERNAL_OPTIONS: Options = {
    "internal": {"type": "dict", "description": "Used by the collection's roles. Do not set it."},
}
_SHARED: Options = {
    **ENTRY_OPTIONS,
    "from_variables": _FROM_VARIABLES,
    "report_dir": {"type": "str", "description": "A folder on the control node for plan.json, plan.md and plan.html."},
    "commit": {
        "type": "str",
        "description": "The commit to note in the history. By default, that of the inventory's git repository.",
    },
    **INTERNAL_OPTIONS,
}
LEDGER_OPTIONS: Options = {**_SHARED, **PROPOSE_OPTIONS, "mode": MODE_OPTION}
POLICY_OPTIONS: Options = {
    **_SHARED,
    **{kind.section.name: _section(kind.section.option_doc) for kind in KINDS.values() if kind.section},
    **_FEATURE_OPTIONS,
    "probes": _section("A list of trial submissions, which run after the changes."),
    "mode": {
        "type": "str",
        "choices": ["apply", "validate", "drift", "plan"],
        "default": "apply",
        "description": "V(validate) checks the input on the control node, and needs no cluster. V(drift) changes "
        "nothing, and fails if the cluster differs from the policy. V(plan) previews against the file O(view), and "
        "needs no cluster.",
    },
    "replay_since": {
        "type": "str",
        "description": "A date. A preview then judges the change by the jobs that have run since, and a captured view "
        "has those jobs. An apply ignores it.",
    },
    "view": {
        "type": "str",
        "description": "A file on the control node with a view of the cluster. The playbook capture writes it, and "
        "plan and explain read it.",
    },
}
INFO_OPTIONS: Options = {
    "from_variables": _FROM_VARIABLES,
    "export_dir": {"type": "str", "description": "A folder on the control node, to write the policy into as YAML."},
}


def single_settings(name: str) -> tuple[str, ...]:
    return (*ACCESS_SETTINGS, *MODULES[name][1].settings, "keep_snapshots")


def field_doc(field: Field) -> str:
    doc = f"{field.doc} {field.type.summary}"
    return doc if field.needs == SUPPORTED else f"{doc} Needs Slurm {release(field.needs.since)}."


def object_options(name: str) -> Options:
    kind, module = MODULES[name]
    state = {
        "type": "str",
        "choices": ["present", "absent"],
        "default": "present",
        "description": module.state_doc,
    }
    options = {**module.names, **({"state": state} if module.state_doc else {})}
    for field in kind.declarable:
        if module.only and field.name not in module.only:
            continue
        options[field.name] = {"type": "raw", "description": field_doc(field)}
        aliases = [spelling for spelling in field.spellings if spelling != field.name]
        if aliases:
            options[field.name]["aliases"] = aliases
    return options

"""The one place that knows AnsibleModule: options in, result or failure out."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._model.declared import SECTIONS, Declared, parse, parse_one
from .._model.errors import PolicyError
from .._model.options import (
    INFO_OPTIONS,
    INFO_SETTINGS,
    NAMES,
    POLICY_OPTIONS,
    object_options,
    setting_options,
    single_settings,
)
from .._model.settings import SETTINGS, Settings
from .._slurm.conf_edit import copy_edit
from .._slurm.runner import Runner
from .engine import Request, converge
from .info import describe


def _module(options: Mapping[str, Mapping[str, Any]]) -> AnsibleModule:
    spec = {
        name: {key: value for key, value in option.items() if key != "description"} for name, option in options.items()
    }
    return AnsibleModule(argument_spec=spec, supports_check_mode=True)


def _finish(module: AnsibleModule, request: Request) -> None:
    result = converge(request)
    if not module._diff:
        result.pop("diff", None)
    (module.fail_json if result.pop("failed") else module.exit_json)(**result)


def policy_main() -> None:
    module = _module({**POLICY_OPTIONS, **setting_options(SETTINGS)})
    # The action plugin sends each section as JSON text, which Ansible passes on without walking through it.
    policy = {name: json.loads(module.params.pop(name) or "null") for name in (*SECTIONS, "probes")}
    inner = module.params["internal"] or {}
    request = Request(
        Settings.of(module.params),
        lambda keep_user_case: parse(policy, keep_user_case),
        module.check_mode or inner.get("preview", False),
        prefix=inner.get("prefix", ""),
        unparsed=inner.get("unparsed", ()),
        pause=inner.get("pause", False),
        resume=inner.get("resume", ""),
    )
    _finish(module, request)


def object_main(kind: str) -> None:
    options = object_options(kind)
    module = _module({**options, **setting_options(single_settings(kind))})
    names = {name: module.params[name] for name in NAMES[kind]}
    body = {name: module.params[name] for name in options if name not in names and module.params[name] is not None}

    def declare(keep_user_case: bool) -> Declared:
        return parse_one(kind, names, body, keep_user_case)

    _finish(module, Request(Settings.of(module.params), declare, module.check_mode, keeps_record=False))


def info_main() -> None:
    module = _module({**INFO_OPTIONS, **setting_options(INFO_SETTINGS)})
    try:
        module.exit_json(changed=False, **describe(Settings.of(module.params)))
    except PolicyError as error:
        module.fail_json(msg=str(error))


def conf_copy_main() -> None:
    module = _module({"source": {"type": "dict", "required": True}, **setting_options(["bin_dir", "command_timeout"])})
    source, settings = module.params["source"], Settings.of(module.params)
    try:
        edit = copy_edit(source)
        if edit and edit.changed:
            edit.check(Runner(settings.bin_dir, settings.command_timeout))
            if not module.check_mode:
                edit.install()
    except PolicyError as error:
        module.fail_json(msg=str(error))
    if edit is None:
        module.exit_json(changed=False, msg="This host has no copy of its own.")
        return
    if edit.digest != source["digest"]:
        module.warn(f"This host's {source['path']} differs from the controller's in more than the managed keys.")
    module.exit_json(changed=bool(edit.changed), files=list(edit.changed), diff=list(edit.diff()))

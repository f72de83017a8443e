"""The one place that knows AnsibleModule: options in, result or failure out."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._model.declared import Declared, parse, parse_one
from .._model.errors import PolicyError
from .._model.options import (
    BACKUP_SETTINGS,
    INFO_OPTIONS,
    INFO_SETTINGS,
    LEDGER_OPTIONS,
    LEDGER_SETTINGS,
    NAMES,
    POLICY_OPTIONS,
    SECTION_NAMES,
    object_options,
    setting_options,
    single_settings,
)
from .._model.settings import SETTINGS, Settings
from .._slurm.conf import local_settings
from .._slurm.conf_edit import copy_edit
from .._slurm.daemon import USUAL_PID_FILE, Daemon
from .._slurm.runner import Runner
from .engine import Request, converge
from .info import describe
from .proposals import propose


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


def _request(module: AnsibleModule, usage_only: bool) -> Request:
    # The action plugin sends each section as JSON text, which Ansible passes on without walking through it.
    given = {name: json.loads(module.params.pop(name, None) or "null") for name in SECTION_NAMES}
    inner = module.params["internal"] or {}
    given.update(json.loads(inner.pop("policy", "{}")), ledger_closed_before=module.params["ledger_closed_before"])
    return Request(
        Settings.of(module.params),
        lambda keep_user_case: parse(given, keep_user_case),
        module.check_mode or inner.get("preview", False),
        prefix=inner.get("prefix", ""),
        unparsed=inner.get("unparsed", ()),
        pause=inner.get("pause", False),
        resume=inner.get("resume", ""),
        ledger=given if inner.get("methods") else None,
        methods=inner.get("methods", ()),
        usage_only=usage_only,
    )


def policy_main() -> None:
    module = _module({**POLICY_OPTIONS, **setting_options(SETTINGS)})
    _finish(module, _request(module, usage_only=False))


def ledger_main() -> None:
    module = _module({**LEDGER_OPTIONS, **setting_options(LEDGER_SETTINGS)})
    if module.params["mode"] != "propose":
        _finish(module, _request(module, usage_only=True))
    try:
        module.exit_json(changed=False, **propose(Settings.of(module.params), module.params))
    except PolicyError as error:
        module.fail_json(msg=str(error), problems=[vars(problem) for problem in getattr(error, "problems", ())])


def backup_controller_main() -> None:
    state = {"type": "str", "required": True, "choices": ["started", "stopped"]}
    module = _module({"state": state, **setting_options(BACKUP_SETTINGS)})
    settings, start = Settings.of(module.params), module.params["state"] == "started"
    config = local_settings(settings.bin_dir)
    if not config:
        module.fail_json(msg="This controller's slurm.conf cannot be found. Set SLURM_CONF in the play's environment.")
    runner = Runner(settings.bin_dir, settings.command_timeout)
    daemon = Daemon(runner, settings, config.get("slurmctldpidfile", USUAL_PID_FILE))
    changed = start != bool(daemon.pid)
    try:
        if changed and not module.check_mode:
            (daemon.start if start else daemon.stop)()
    except PolicyError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=changed)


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

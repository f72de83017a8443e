"""The modules that run on the first controller."""

from __future__ import annotations

import json
import time
from typing import Any

from .._inventory.options import (
    INFO_OPTIONS,
    INTERNAL_OPTIONS,
    LEDGER_OPTIONS,
    MODULES,
    POLICY_OPTIONS,
    SECTION_NAMES,
    object_options,
    single_settings,
)
from .._inventory.parse import parse, parse_one
from .._inventory.run_options import RunOptions
from .._inventory.setting_options import ACCESS_SETTINGS, INFO_SETTINGS, LEDGER_SETTINGS, setting_options
from .._ledger.apply.proposals import propose
from .._ledger.proposals import parse_proposal_options
from .._model.declared import Declared
from .._model.settings import SETTINGS, Settings
from .._preview.request import Play, Request
from .ansible_io import finish, module_with
from .engine import converge
from .info import describe
from .reading import connect


def _request(module: Any, usage_only: bool) -> Request:
    # The action plugin sends each section as JSON text, which Ansible passes on without walking through it.
    given = {name: json.loads(module.params.pop(name, None) or "null") for name in SECTION_NAMES}
    run = RunOptions(**(module.params["internal"] or {}))
    given.update(json.loads(run.policy), ledger_closed_before=module.params["ledger_closed_before"])
    return Request(
        settings=Settings.of(module.params),
        declare=lambda keep_user_case: parse(given, keep_user_case),
        check_mode=module.check_mode or run.preview,
        parts=run.parts,
        unparsed=run.unparsed,
        ledger=given if run.methods else None,
        methods=run.methods,
        usage_only=usage_only,
        survey=run.survey,
        play=Play(**run.play),
        keeps_lease=run.keeps_lease,
        slice_seconds=run.slice_seconds,
        replays=run.replays,
        resume=run.resume,
        author=run.author,
    )


def policy_main() -> None:
    module = module_with({**POLICY_OPTIONS, **setting_options(SETTINGS)})
    finish(module, lambda: converge(_request(module, usage_only=False)))


def _propose(params: dict[str, Any]) -> dict[str, Any]:
    options = parse_proposal_options(params, int(time.time()))
    return propose(connect(Settings.of(params)), options)


def ledger_main() -> None:
    module = module_with({**LEDGER_OPTIONS, **setting_options(LEDGER_SETTINGS)})
    if module.params["mode"] == "propose":
        finish(module, lambda: _propose(module.params))
    else:
        finish(module, lambda: converge(_request(module, usage_only=True)))


def object_main(module_name: str) -> None:
    kind, about = MODULES[module_name]
    options = object_options(module_name)
    module = module_with({**options, **setting_options(single_settings(module_name))})
    names = {name: module.params[name] for name in about.names}
    body = {name: module.params[name] for name in options if name not in names and module.params[name] is not None}

    def declare(keep_user_case: bool) -> Declared:
        return parse_one(kind.name, names, body, keep_user_case)

    request = Request(Settings.of(module.params), declare, module.check_mode, keeps_record=False)
    finish(module, lambda: converge(request))


def info_main() -> None:
    module = module_with({**INFO_OPTIONS, **setting_options(INFO_SETTINGS)})
    finish(module, lambda: describe(Settings.of(module.params)))


def capture_main() -> None:
    from .capture import capture  # the other modules need not compile it

    module = module_with({**INTERNAL_OPTIONS, **setting_options(ACCESS_SETTINGS)})
    finish(module, lambda: {"text": capture(Settings.of(module.params), module.params["internal"]["order"])})


def past_jobs_main() -> None:
    from .past_jobs import past_jobs  # likewise

    module = module_with({**INTERNAL_OPTIONS, **setting_options(ACCESS_SETTINGS)})
    finish(module, lambda: past_jobs(Settings.of(module.params), module.params["internal"]))


def history_main() -> None:
    from .history import history  # likewise

    module = module_with({**INTERNAL_OPTIONS, **setting_options(ACCESS_SETTINGS)})
    finish(module, lambda: history(Settings.of(module.params), module.params["internal"]["name"]))

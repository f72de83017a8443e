"""Loads and checks a policy on the control node, calls the module once, and writes the reports."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..module_utils._model.declared import parse
from ..module_utils._model.errors import PolicyError
from ..module_utils._model.options import POLICY_OPTIONS
from ..module_utils._model.settings import SETTINGS
from ..module_utils._plan.checks import offline_problems
from ..plugin_utils.action import PolicyAction, Result, invalid
from ..plugin_utils.drift import as_drift
from ..plugin_utils.inputs import Inputs
from ..plugin_utils.reports import write_reports
from ..plugin_utils.schema import settings


class ActionModule(PolicyAction):
    def act(self, options: dict[str, Any]) -> Result:
        mode, inner = options.pop("mode", "apply"), options.pop("internal", {})
        if mode not in POLICY_OPTIONS["mode"]["choices"]:
            raise PolicyError(f"mode must be one of {', '.join(POLICY_OPTIONS['mode']['choices'])}, not {mode}.")
        paused = self.variables[inner["resumes"]] if "resumes" in inner else None
        inputs = self.inputs(options, only=[*settings(), "probes"] if paused else None)
        inputs.require(
            "cluster", "Give the ClusterName. If the inventory does, Ansible has not loaded it for this host."
        )
        if mode == "validate":
            return self._validate(inputs)
        result = self._resume(inputs, paused) if paused else self._start(inputs, mode, inner)
        if inputs.settings.get("report_dir"):
            preview = self._task.check_mode or mode == "drift"
            write_reports(inputs.settings["report_dir"], result, inputs.settings, preview)
        return as_drift(result) if mode == "drift" else result

    @staticmethod
    def _validate(inputs: Inputs) -> Result:
        # Whether Alice and alice are two users is up to slurmdbd.conf.
        declared = parse(inputs.policy, keep_user_case=True)
        problems = [*inputs.problems, *offline_problems(declared)]
        if problems:
            return invalid(inputs, problems)
        warnings = [inputs.located(problem) for problem in declared.warnings]
        return {"changed": False, "summary": f"valid, with {len(declared.paths)} objects", "warnings": warnings}

    def _start(self, inputs: Inputs, mode: str, inner: Mapping[str, Any]) -> Result:
        if inputs.has_gaps:
            return self._validate(inputs)
        # With errors, the module still runs, as a preview, so that all errors are listed at once.
        preview = mode == "drift" or bool(inputs.problems)
        return self._call(inputs, preview=preview, pause=inner.get("pause", False), unparsed=self.unparsed_sources())

    def _resume(self, inputs: Inputs, paused: Mapping[str, Any]) -> Result:
        result = self._call(inputs, resume=paused["paused"])
        earlier = {
            name: value for name, value in paused.items() if name not in ("paused", "diff", "warnings", "failed")
        }
        return {**earlier, **result, "commands": [*paused["commands"], *result.get("commands", ())]}

    def _call(self, inputs: Inputs, **inner: Any) -> Result:
        arguments = {name: value for name, value in inputs.settings.items() if name in SETTINGS and value is not None}
        arguments.update({name: json.dumps(section) for name, section in inputs.policy.items()})
        return self.call({**arguments, "internal": {"prefix": inputs.prefix, **inner}}, inputs)

"""Loads and checks a policy on the control node, calls the module once, and writes the reports."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._ledger.entries import LIMIT, METHODS
from ..module_utils._model.errors import PolicyError
from ..module_utils._model.options import POLICY_OPTIONS
from ..module_utils._model.settings import SETTINGS
from ..plugin_utils.action import PolicyAction, Result, offline
from ..plugin_utils.drift import as_drift
from ..plugin_utils.inputs import Inputs
from ..plugin_utils.reports import write_reports
from ..plugin_utils.schema import settings

_OPTIONS = {*POLICY_OPTIONS, *SETTINGS}


class ActionModule(PolicyAction):
    def act(self, options: dict[str, Any]) -> Result:
        mode, inner = options.pop("mode", "apply"), options.pop("internal", {})
        if mode not in POLICY_OPTIONS["mode"]["choices"]:
            raise PolicyError(f"mode must be one of {', '.join(POLICY_OPTIONS['mode']['choices'])}, not {mode}.")
        paused = self.variables[inner["resumes"]] if "resumes" in inner else None
        inputs = self.inputs(options, only=[*settings(), "probes"] if paused else None)
        self.require_cluster(inputs)
        if mode == "validate":
            return offline(inputs)
        result = self._resume(inputs, paused) if paused else self._start(inputs, mode, inner)
        if inputs.settings.get("report_dir"):
            preview = self._task.check_mode or mode == "drift"
            write_reports(inputs.settings["report_dir"], result, inputs.settings, preview)
        return as_drift(result) if mode == "drift" else result

    def _start(self, inputs: Inputs, mode: str, inner: Mapping[str, Any]) -> Result:
        if inputs.has_gaps:
            return offline(inputs)
        # With errors, the module still runs, as a preview, so that all errors are listed at once.
        preview = mode == "drift" or bool(inputs.problems)
        # Changes to usage are planned and guarded here too, if the ledger role is to follow.
        has_ledger = bool(inputs.prefix) or "ledger" in inputs.policy
        methods = list(METHODS) if inner.get("with_usage") else [LIMIT] * has_ledger
        more = {"pause": inner.get("pause", False), "unparsed": self.unparsed_sources(), "methods": methods}
        return self.send(inputs, _OPTIONS, preview=preview, **more)

    def _resume(self, inputs: Inputs, paused: Mapping[str, Any]) -> Result:
        result = self.send(inputs, _OPTIONS, resume=paused["paused"])
        earlier = {
            name: value for name, value in paused.items() if name not in ("paused", "diff", "warnings", "failed")
        }
        return {**earlier, **result, "commands": [*paused["commands"], *result.get("commands", ())]}

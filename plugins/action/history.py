"""Calls the module history, and shows and writes what it returns."""

from __future__ import annotations

from typing import Any

from ..module_utils._inventory.setting_options import ACCESS_SETTINGS
from ..plugin_utils.action import PolicyAction, Result, invalid
from ..plugin_utils.history_text import history_lines
from ..plugin_utils.reports import write_json

FORMAT = 1


class ActionModule(PolicyAction):
    def act(self, options: dict[str, Any]) -> Result:
        inputs = self.inputs({**options, "from_variables": True}, only=[*ACCESS_SETTINGS, "history_of", "report_dir"])
        if inputs.problems:
            return invalid(inputs, inputs.problems)
        name = str(inputs.settings.get("history_of") or "")
        internal = {"prefix": inputs.prefix, "name": name}
        result = self.call({**inputs.given(ACCESS_SETTINGS), "internal": internal}, inputs)
        if result.get("failed"):
            return result
        if inputs.settings.get("report_dir"):
            report = {"format": FORMAT, "cluster": result["cluster"], "of": name or None, "events": result["events"]}
            write_json(inputs.settings["report_dir"], "history.json", report)
        return {**result, "printed": history_lines(result["events"], name or f"cluster {result['cluster']}")}

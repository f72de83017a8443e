"""Calls policy_info, and writes its result as inventory files on the control node."""

from __future__ import annotations

from typing import Any

from ..module_utils._inventory.setting_options import INFO_SETTINGS
from ..plugin_utils.action import PolicyAction, Result, invalid
from ..plugin_utils.export import write_export
from ..plugin_utils.terminal import first_lines


class ActionModule(PolicyAction):
    def act(self, options: dict[str, Any]) -> Result:
        inputs = self.inputs(options, only=[*INFO_SETTINGS, "export_dir"])
        if inputs.problems:
            return invalid(inputs, inputs.problems)
        arguments = {name: value for name, value in {**inputs.policy, **inputs.settings}.items() if value is not None}
        folder = arguments.pop("export_dir", None)
        result = self.call(arguments, inputs)
        if folder and not result.get("failed"):
            result["files"] = write_export(folder, result, self._task.check_mode)
            result["changed"] = bool(result["files"])
            result["warnings"] = first_lines([f"Not exported: {note}" for note in result["unexpressed"]], 20)
        return result

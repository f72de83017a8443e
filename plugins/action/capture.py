"""Calls the module capture, and writes the view on the control node."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils._inventory.setting_options import ACCESS_SETTINGS
from ..plugin_utils.action import PolicyAction, Result, invalid
from ..plugin_utils.output import replace_text
from ..plugin_utils.view_file import wanted_by


class ActionModule(PolicyAction):
    def act(self, options: dict[str, Any]) -> Result:
        inputs = self.inputs({**options, "from_variables": True})
        self.require_cluster(inputs)
        inputs.require("view", f"Say which file to write, as in -e {inputs.prefix}view=view.json")
        if inputs.problems:
            return invalid(inputs, inputs.problems)
        inputs.warnings.clear()
        wanted = wanted_by(inputs, inputs.setting("view_days"))
        result = self.call({**inputs.given(ACCESS_SETTINGS), "internal": wanted}, inputs)
        if not result.get("failed"):
            file = inputs.settings["view"]
            replace_text(Path(file).expanduser(), result.pop("text"))
            result.update(file=file, printed=[f"Wrote the view of {inputs.settings['cluster']} to {file}."])
        return result

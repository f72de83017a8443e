"""Calls the module capture, and writes the view on the control node."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils._preview.captured import with_past_runs
from ..plugin_utils.action import PolicyAction, Result, invalid
from ..plugin_utils.output import replace_text
from ..plugin_utils.view_file import capture_arguments


class ActionModule(PolicyAction):
    def act(self, options: dict[str, Any]) -> Result:
        inputs = self.inputs({**options, "from_variables": True})
        self.require_cluster(inputs)
        inputs.require("view", f"Say which file to write, as in -e {inputs.prefix}view=view.json")
        if inputs.problems:
            return invalid(inputs, inputs.problems)
        inputs.warnings.clear()
        result = self.call(capture_arguments(inputs, inputs.setting("view_days")), inputs)
        if not result.get("failed"):
            file = inputs.settings["view"]
            text = result.pop("text")
            if inputs.settings.get("replay_since"):
                text = with_past_runs(text, self.past_runs(inputs))
            replace_text(Path(file).expanduser(), text)
            result.update(file=file, printed=[f"Wrote the view of {inputs.settings['cluster']} to {file}."])
        return result

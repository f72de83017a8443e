"""Explains a user, an account or a job, on the control node. Without a view's file, it has a view captured first."""

from __future__ import annotations

from typing import Any

from ..module_utils._features.registry import VARIABLES
from ..module_utils._inventory.run_options import RunOptions
from ..module_utils._model.errors import PolicyError
from ..module_utils._model.view import View
from ..module_utils._plan.on_demand import widened
from ..module_utils._preview.captured import Captured
from ..module_utils._preview.policy import all_declared
from ..module_utils._time.budgets import balances
from ..plugin_utils.action import PolicyAction, Result, invalid
from ..plugin_utils.explain_job import explain_job
from ..plugin_utils.explain_people import Situation, explain_account, explain_user
from ..plugin_utils.explain_text import account_lines, job_lines, user_lines
from ..plugin_utils.inputs import Inputs
from ..plugin_utils.origins import Origins
from ..plugin_utils.reports import write_json
from ..plugin_utils.view_file import age_of, capture_arguments, in_zone_of, read_view
from ..plugin_utils.view_plan import request_of
from ..plugin_utils.wording import view_age

FORMAT = 1
_SUBJECTS = {
    "user": (explain_user, user_lines),
    "account": (explain_account, account_lines),
    "job": (explain_job, job_lines),
}


class ActionModule(PolicyAction):
    def act(self, options: dict[str, Any]) -> Result:
        inputs = self.inputs({**options, "from_variables": True})
        self.require_cluster(inputs)
        if inputs.problems:
            return invalid(inputs, inputs.problems)
        asked = {kind: str(name) for kind in _SUBJECTS if (name := inputs.settings.get(f"explain_{kind}")) is not None}
        if not asked:
            raise PolicyError(
                f"Say what to explain, as in -e {inputs.prefix}explain_user=alice. "
                f"There are also {inputs.prefix}explain_account and {inputs.prefix}explain_job."
            )
        is_live = not inputs.settings.get("view")
        captured = self._capture(inputs) if is_live else read_view(inputs, self.folders())
        if captured is None:
            return invalid(inputs, inputs.problems)
        report = {
            "format": FORMAT,
            "cluster": captured.view.facts.cluster,
            "view": None if is_live else age_of(captured),
        }
        lines: list[str] = [] if is_live else [f"From {view_age(age_of(captured))}.", ""]
        with in_zone_of(captured.view):
            situation = _situation(inputs, widened(captured.view))
            for kind, name in asked.items():
                explain, as_lines = _SUBJECTS[kind]
                report[kind] = explanation = explain(situation, name)
                lines += [*as_lines(explanation), ""]
        if inputs.settings.get("report_dir"):
            write_json(inputs.settings["report_dir"], "explain.json", report)
        return {"changed": False, "explanation": report, "printed": lines[:-1]}

    def _capture(self, inputs: Inputs) -> Captured:
        result = self.call(capture_arguments(inputs, days=0), inputs, "hpc_policy.slurm.capture")
        if result.get("failed"):
            raise PolicyError(result["msg"])
        return Captured.from_file(result["text"].encode())


def _situation(inputs: Inputs, view: View) -> Situation:
    for variable in (variable for variable in VARIABLES if variable.for_host):  # those declare no objects
        inputs.policy.pop(variable.name, None)
    request = request_of(inputs, RunOptions())
    declared = all_declared(request, view)
    origins = Origins(view, declared, request.settings.owner, inputs.line_of)
    return Situation(view, origins, balances(declared.allocations, view.live.objects, view, view.now))

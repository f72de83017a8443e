"""Loads and checks a policy on the control node, calls the module once, and writes the reports."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ..module_utils._inventory.export import PREFIX
from ..module_utils._inventory.options import POLICY_OPTIONS
from ..module_utils._ledger.entries import LIMIT, METHODS
from ..module_utils._model.errors import PolicyError
from ..module_utils._model.features import POLICY, PROTECTED
from ..module_utils._model.settings import SETTINGS
from ..plugin_utils.action import PolicyAction, Result, mode_of, offline
from ..plugin_utils.drift import as_drift
from ..plugin_utils.inputs import Inputs
from ..plugin_utils.ledger_files import existing
from ..plugin_utils.reports import write_reports
from ..plugin_utils.schema import LOCAL_SETTINGS, settings
from ..plugin_utils.scratch import scratch_groups

_OPTIONS = {*POLICY_OPTIONS, *SETTINGS}
_SLICE_SECONDS = 15
_MOST_PRINTED = 20


class ActionModule(PolicyAction):
    def act(self, options: dict[str, Any]) -> Result:
        mode, inner = mode_of(options, POLICY_OPTIONS["mode"]["choices"]), options.pop("internal", {})
        paused = self.variables[inner["resumes"]] if "resumes" in inner else None
        inputs = self.inputs(options, only=[*settings(), "probes"] if paused else None)
        self.require_cluster(inputs)
        if not paused and not inputs.has_gaps:
            self._add_scratch(inputs, inner)
        if mode == "validate":
            return offline(inputs)
        result = self._resume(inputs, paused, inner) if paused else self._start(inputs, mode, inner)
        result = self._go_on(inputs, result, inner)
        if inputs.settings.get("report_dir") and "survey" not in result:
            preview = self._task.check_mode or mode == "drift"
            write_reports(inputs.settings["report_dir"], result, inputs.settings, preview)
        return _shortened(as_drift(result) if mode == "drift" else result)

    def _go_on(self, inputs: Inputs, result: Result, inner: Mapping[str, Any]) -> Result:
        """Ansible shows nothing while a module runs, so a long run returns now and then, and is resumed."""
        total = result.get("progress", {}).get("effort", 1)
        while (progress := result.pop("progress", None)) and not progress["for_hosts"]:
            Display().display(
                f"{result['cluster']}: {result['summary']}: {100 - 100 * progress['left'] // total}% done"
            )
            kept: Result = {name: result[name] for name in ("diff", "warnings") if name in result}
            result = self._resume(inputs, result, inner)
            result.update(kept, warnings=[*kept.get("warnings", ()), *result.get("warnings", ())])
        return result

    def _add_scratch(self, inputs: Inputs, inner: Mapping[str, Any]) -> None:
        own = inputs.policy.pop("scratch", None)
        if "parts" not in inner:
            if own:
                raise PolicyError("Scratch quotas need the nodes too. Use the role hpc_policy.slurm.policy for them.")
            return
        groups, hostvars = self.variables["groups"], self.variables["hostvars"]
        names = (inputs.settings.get(name) or LOCAL_SETTINGS[name][0] for name in ("controller_group", "nodes_group"))
        hosts = dict.fromkeys(str(host) for name in names for host in groups.get(name, ()))
        # A variable of the play or the role is not among a host's own, and holds for all.
        variable, me = f"{PREFIX}scratch", self.variables["inventory_hostname"]
        of_play = variable in self.variables and self.variables[variable] != hostvars.raw_get(me).get(variable)
        try:
            inputs.policy["scratch_groups"] = scratch_groups(
                inputs,
                hosts,
                lambda host: {variable: own} if of_play else hostvars[host],
                lambda path: existing(path, self.folders()),
            )
        except AnsibleError as error:
            raise PolicyError(f"A host's {variable} cannot be rendered: {error}") from None
        if inner.get("surveyed"):
            surveys = {host: hostvars[host].get("policy_survey", {}) for host in self.variables["ansible_play_hosts"]}
            inputs.policy["survey"] = {
                host: dict(found["survey"]) for host, found in surveys.items() if "survey" in found
            }

    def _start(self, inputs: Inputs, mode: str, inner: Mapping[str, Any]) -> Result:
        if inputs.has_gaps:
            return offline(inputs)
        # With errors, the module still runs, as a preview, so that all errors are listed at once.
        preview = mode == "drift" or bool(inputs.problems)
        # Changes to usage are planned and guarded here too, if the ledger role is to follow.
        has_ledger = bool(inputs.prefix) or "ledger" in inputs.policy
        methods = list(METHODS) if inner.get("with_usage") else [LIMIT] * has_ledger
        parts = list(inner.get("parts", (POLICY, PROTECTED)))
        more = {"pause": inner.get("pause", False), "unparsed": self.unparsed_sources(), "parts": parts}
        more["slice_seconds"] = _SLICE_SECONDS
        return self.send(inputs, _OPTIONS, preview=preview, methods=methods if POLICY in parts else [], **more)

    def _resume(self, inputs: Inputs, paused: Mapping[str, Any], inner: Mapping[str, Any]) -> Result:
        inputs.policy = {name: section for name, section in inputs.policy.items() if name == "probes"}
        parts = list(inner.get("parts", (POLICY, PROTECTED)))
        result = self.send(inputs, _OPTIONS, resume=paused["paused"], parts=parts, slice_seconds=_SLICE_SECONDS)
        earlier = {
            name: value for name, value in paused.items() if name not in ("paused", "diff", "warnings", "failed")
        }
        lists = {name: [*paused.get(name, ()), *result.get(name, ())] for name in ("commands", "notices")}
        return {**earlier, **result, **lists}


def _shortened(result: Result) -> Result:
    """Ansible prints the whole result of a task that fails, and its message would be lost in that."""
    if result.get("failed"):
        result.pop("hosts", None)
        for name in ("changes", "commands"):
            if len(result.get(name, ())) > _MOST_PRINTED:
                result[f"{name}_left_out"] = len(result.pop(name))
    return result

"""Loads and checks the ledger on the control node, calls the module once, and writes the reports."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._inventory.options import LEDGER_OPTIONS
from ..module_utils._inventory.run_options import RunOptions
from ..module_utils._inventory.setting_options import LEDGER_SETTINGS
from ..module_utils._ledger.entries import LIMIT, METHODS, USAGE
from ..module_utils._ledger.statuses import PENDING, REVERSING
from ..module_utils._model.errors import listed
from ..plugin_utils.action import PolicyAction, Result, mode_of, offline
from ..plugin_utils.inputs import Inputs
from ..plugin_utils.proposals import add_proposals
from ..plugin_utils.reports import write_reports
from ..plugin_utils.role_options import RoleOptions
from ..plugin_utils.schema import LOCAL_SETTINGS

_OPTIONS = {*LEDGER_OPTIONS, *LEDGER_SETTINGS}
_OF_LEDGER = ("failed", "msg", "errors", "refusals", "ledger")


class ActionModule(PolicyAction):
    _reviewed: Mapping[str, Any] = {}  # the plan id and summary of the policy's task, if that has planned the ledger

    def act(self, options: dict[str, Any]) -> Result:
        mode, role = mode_of(options, LEDGER_OPTIONS["mode"]["choices"]), RoleOptions.taken_from(options)
        inputs = self.inputs(options)
        if mode == "propose":
            return offline(inputs) if inputs.problems else self._propose(inputs)
        self.require_cluster(inputs)
        if inputs.settings.get("due_only"):
            inputs = inputs.only_settings()
        policy_result = self.variables.get(role.follows) or {}
        after_policy = "ledger" in policy_result
        reviewed = {"plan_id": policy_result["plan_id"]} if after_policy else {}
        result = offline(inputs) if inputs.has_gaps else self._apply(inputs, role, reviewed)
        if after_policy and "ledger" in result:
            # After the policy, the module plans the usage entries alone.
            limits = [entry for entry in policy_result["ledger"]["entries"] if entry["method"] == LIMIT]
            result["ledger"]["entries"] = [*limits, *result["ledger"]["entries"]]
            if self._task.check_mode and any(entry["kind"] == "rename" for entry in policy_result["ledger"]["entries"]):
                result["ledger"] = policy_result["ledger"]  # only the policy's plan knows what it would remove
            self._reviewed = {name: policy_result[name] for name in ("plan_id", "summary")}
        report_dir = inputs.settings.get("report_dir")
        if report_dir and not role.preview:
            joined = _joined(policy_result, result)
            if not after_policy or _has_news(joined, policy_result):
                write_reports(report_dir, joined, inputs.settings, self._task.check_mode)
        return result

    def plan_to_print(self, result: Result) -> Result:
        """A run shows one plan id: the one to give as plan_id."""
        return {**result, **self._reviewed}

    def _apply(self, inputs: Inputs, role: RoleOptions, reviewed: Mapping[str, str]) -> Result:
        """`reviewed` has the id of the whole plan, if the policy's task has run."""
        preview = role.preview or bool(inputs.problems)
        methods = [USAGE] if reviewed else list(METHODS)
        run = RunOptions(preview=preview, unparsed=self.unparsed_sources(), methods=methods, author=reviewed)
        result = self.send(inputs, _OPTIONS, run)
        entries = result.get("ledger", {}).get("entries", ())
        waiting = [
            entry["id"] for entry in entries if entry["method"] == LIMIT and entry["status"] in (PENDING, REVERSING)
        ]
        if waiting:
            note = f"Entries with method limit need the policy, which this run leaves out: {listed(waiting)}."
            result["warnings"] = [*result.get("warnings", ()), note]
        return result

    def _propose(self, inputs: Inputs) -> Result:
        known = [str(entry["id"]) for entry in inputs.policy.get("ledger", ())]
        inputs.policy.clear()
        result = self.send(inputs, _OPTIONS, RunOptions(), mode="propose")
        if not result.get("failed"):
            file = inputs.settings.get("propose_file") or str(LOCAL_SETTINGS["propose_file"][0])
            added = add_proposals(file, result["proposals"], known, self._task.check_mode)
            result.update(changed=bool(added), added=added, file=file)
            if result["unfinished"]:
                result["warnings"] = [
                    f"These jobs have not ended, so propose again later: {listed(result['unfinished'])}."
                ]
        return result


def _has_news(joined: Result, policy: Mapping[str, Any]) -> bool:
    """Otherwise, the reports of the policy's task stand."""
    return any((joined.get(name) or None) != (policy.get(name) or None) for name in (*_OF_LEDGER, "notices"))


def _joined(policy: Mapping[str, Any] | None, ledger: Result) -> Result:
    """The policy's result of this run, with what has since become of the usage entries."""
    if not policy:
        return ledger
    joined = dict(policy)
    joined.update({name: ledger[name] for name in _OF_LEDGER if name in ledger})
    joined["notices"] = list(dict.fromkeys([*policy.get("notices", ()), *ledger.get("notices", ())]))
    return joined

"""Loads and checks a policy on the control node, calls the module, and writes the reports."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ansible.errors import AnsibleError

from ..module_utils._features.feature import POLICY
from ..module_utils._features.registry import TAGS_WITHOUT_ROLE, VARIABLES
from ..module_utils._features.variable import Variable
from ..module_utils._host.plan.visit import Visit
from ..module_utils._inventory.export import PREFIX
from ..module_utils._inventory.options import POLICY_OPTIONS
from ..module_utils._inventory.run_options import RunOptions
from ..module_utils._ledger.entries import LIMIT, METHODS
from ..module_utils._model.errors import PolicyError
from ..module_utils._model.settings import SETTINGS
from ..plugin_utils.action import PolicyAction, Result, mode_of, offline
from ..plugin_utils.drift import as_drift
from ..plugin_utils.host_variables import host_groups
from ..plugin_utils.inputs import Inputs
from ..plugin_utils.lease import Lease
from ..plugin_utils.play import RUN, RolePlay, lease_options
from ..plugin_utils.reports import write_reports
from ..plugin_utils.role_options import RoleOptions
from ..plugin_utils.schema import LOCAL_SETTINGS, settings

if TYPE_CHECKING:
    from ..module_utils._preview.captured import Captured

_OPTIONS = {*POLICY_OPTIONS, *SETTINGS}
_SLICE_SECONDS = 15
_RUN_LEASE = "hpc_policy.slurm.run_lease"


class ActionModule(PolicyAction):
    def act(self, options: dict[str, Any]) -> Result:
        mode, role = mode_of(options, POLICY_OPTIONS["mode"]["choices"]), RoleOptions.taken_from(options)
        whole = inputs = self.inputs(dict(options), only=[*settings(), "probes"] if role.resumes else None)
        self.require_cluster(inputs)
        is_due_only = mode == "apply" and bool(inputs.settings.get("due_only"))
        if is_due_only:  # it plans the inventory that was last applied, whatever has become of this one
            inputs = whole.only_settings()
        else:
            inputs.settings.pop("due_only", None)
            self._gather_all_from_hosts(inputs, role)
        if mode == "validate":
            return offline(inputs)
        self._play = RolePlay(self.variables, role.controllers)
        if mode == "plan":
            result = self._from_view(inputs, role)
        elif role.resumes:
            result = self._after_the_hosts(inputs, role)
        else:
            result = self._with_replay(self._before_the_hosts(inputs, mode, role), inputs)
        if is_due_only and not result.get("failed") and (role.resumes or not _has_visits(result)):
            result = self._with_the_rest(result, self.inputs(options) if role.resumes else whole, role)
        if inputs.settings.get("report_dir") and "survey" not in result:
            preview = self._task.check_mode or mode != "apply"
            write_reports(inputs.settings["report_dir"], result, inputs.settings, preview)
        return as_drift(result) if mode == "drift" else result

    def _with_the_rest(self, result: Result, inputs: Inputs, role: RoleOptions) -> Result:
        """The nodes are left to `drift`."""
        from ..plugin_utils.due_only import with_the_rest

        inputs.settings = {
            name: value for name, value in inputs.settings.items() if name not in ("due_only", "plan_id")
        }
        for variable in (variable for variable in VARIABLES if variable.for_host):
            inputs.policy.pop(variable.name, None)
        lease = result["hosts"]["lease"] if _has_visits(result) else ""
        run = RunOptions(
            preview=True,
            parts=[part for part in _parts(role) if part in TAGS_WITHOUT_ROLE],
            methods=_ledger_methods(inputs, role),
            resume=lease,
            keeps_lease=bool(lease),
        )
        rest = offline(inputs) if inputs.has_gaps else self.send(inputs, _OPTIONS, run)
        return with_the_rest(result, rest, self._task.check_mode)

    def _from_view(self, inputs: Inputs, role: RoleOptions) -> Result:
        from ..plugin_utils.view_file import read_view  # a live run need not compile the planner here
        from ..plugin_utils.view_plan import plan_from, request_of

        inputs.require("view", f"Name the file that the playbook capture has written, as in -e {PREFIX}view=view.json")
        captured = None if inputs.has_gaps else read_view(inputs, self.folders())
        if captured is None:
            return offline(inputs)
        run = RunOptions(parts=_parts(role), unparsed=self.unparsed_sources(), methods=_ledger_methods(inputs, role))
        result = plan_from(
            captured, request_of(inputs, replace(run, replays=bool(inputs.settings.get("replay_since"))))
        )
        result = self._with_replay(result, inputs, captured)
        if not self._task.diff:
            result.pop("diff", None)
        return self.with_places(result, inputs)

    def _with_replay(self, result: Result, inputs: Inputs, captured: Captured | None = None) -> Result:
        """If the past jobs cannot be had, the task fails, and still shows the plan."""
        sides = result.pop("sides", "")
        if not sides or inputs.problems:
            return result
        from ..plugin_utils.replaying import packed_replay, past_runs_in

        try:
            since = inputs.settings["replay_since"]
            past = past_runs_in(captured, since, inputs.prefix) if captured else self.past_runs(inputs)
        except PolicyError as error:
            return {**result, "failed": True, "msg": "\n".join(filter(None, (result.get("msg"), str(error))))}
        return {**result, "packed_replay": packed_replay(sides, past)}

    def _gather_all_from_hosts(self, inputs: Inputs, role: RoleOptions) -> None:
        if not role.resumes and not inputs.has_gaps:
            for variable in VARIABLES:
                if variable.for_host:
                    self._gather_from_hosts(variable, inputs, role)

    def _gather_from_hosts(self, variable: Variable, inputs: Inputs, role: RoleOptions) -> None:
        own = inputs.policy.pop(variable.name, None)
        if role.parts is None:
            if own:
                raise PolicyError(
                    f"{variable.title} need the nodes too. Use the role hpc_policy.slurm.policy for them."
                )
            return
        name, hostvars = PREFIX + variable.name, self.variables["hostvars"]
        # A variable of the play or the role is not among a host's own, and holds for all.
        of_this_host = hostvars.raw_get(self.variables["inventory_hostname"]).get(name)
        is_of_play = name in self.variables and self.variables[name] != of_this_host

        def variables_of(host: str) -> Any:
            return {name: own} if is_of_play else hostvars[host]

        try:
            groups = host_groups(variable, inputs, self._hosts(inputs), variables_of, self.folders())
        except AnsibleError as error:
            raise PolicyError(f"A host's {name} cannot be rendered: {error}") from None
        inputs.policy[variable.section] = groups

    def _hosts(self, inputs: Inputs) -> list[str]:
        """The controllers and the nodes of the inventory."""
        hosts: list[str] = []
        for setting in ("controller_group", "nodes_group"):
            group = inputs.settings.get(setting) or LOCAL_SETTINGS[setting][0]
            hosts += map(str, self.variables["groups"].get(group, ()))
        return list(dict.fromkeys(hosts))

    def _before_the_hosts(self, inputs: Inputs, mode: str, role: RoleOptions) -> Result:
        earlier = self._play.visit() if role.surveyed else Visit()
        result = self._go_on(inputs, self._start(inputs, mode, role, earlier.lease), role)
        result.pop("not_resumed", None)
        visit = Visit(**result["hosts"]) if "hosts" in result else earlier
        if visit.lease and result.get("failed"):  # no other host will follow
            Lease(visit.lease).stop_keeping()
            self._renew(visit, 0)
        elif visit.lease:
            self._remove_tmp_path(self._connection._shell.tmpdir)  # or the keeper would go on using that folder
            Lease(visit.lease).keep(partial(self._renew, visit))
        return result

    def _renew(self, visit: Visit, seconds: float) -> bool | None:
        """Whether the lease was still this run's, or None if no answer came. For no seconds, the lease ends."""
        arguments = {**lease_options(visit), "seconds": seconds}
        try:
            result = self._execute_module(module_name=_RUN_LEASE, module_args=arguments, task_vars=self.variables)
            self._remove_tmp_path(self._connection._shell.tmpdir)
        except AnsibleError:
            return None
        return result.get("held")

    def _after_the_hosts(self, inputs: Inputs, role: RoleOptions) -> Result:
        earlier = self._play.registered(RUN)
        try:
            self._play.require_needed_hosts()
            result = self._resume(inputs, earlier, role) if "paused" in earlier else _without_output(earlier)
        except PolicyError as error:
            result = {**_without_output(earlier), "failed": True, "msg": str(error), "not_resumed": True}
        if result.pop("not_resumed", False) and "paused" in earlier:  # so slurm.conf is as it was
            result["restored"] = {"conf": True, "script": False}
        result = self._go_on(inputs, result, role)
        if left_behind := self._play.left_behind():  # for the reports; the role's last step prints it
            result["notices"] = [*result.get("notices", ()), *left_behind]
        return result

    def _start(self, inputs: Inputs, mode: str, role: RoleOptions, lease: str) -> Result:
        if inputs.has_gaps:
            return offline(inputs)
        run = RunOptions(
            # With errors, the module still runs, as a preview, so that all errors are listed at once.
            preview=mode == "drift" or bool(inputs.problems),
            parts=_parts(role),
            unparsed=self.unparsed_sources(),
            methods=_ledger_methods(inputs, role),
            survey=self._play.survey() if role.surveyed else None,
            play=self._play_for_engine(role, visit_all=mode == "drift" or bool(inputs.settings.get("visit_all"))),
            replays=self._task.check_mode and mode == "apply" and bool(inputs.settings.get("replay_since")),
            resume=lease,
            slice_seconds=_SLICE_SECONDS,
        )
        return self.send(inputs, _OPTIONS, run)

    def _play_for_engine(self, role: RoleOptions, visit_all: bool) -> dict[str, Any]:
        if not role.hosts:
            return {}
        hosts = [str(host) for host in dict.fromkeys([role.controllers[0], *role.hosts])]
        strategy = str(self._templar.template(self._task.get_play().strategy))
        return {
            "hosts": hosts,
            "backups": [str(host) for host in self._play.backups],
            "visit_all": visit_all,
            "out_of_step": self._play.out_of_step(strategy),
        }

    def _resume(self, inputs: Inputs, paused: Mapping[str, Any], role: RoleOptions) -> Result:
        """The result covers the whole run so far."""
        inputs.policy = {name: section for name, section in inputs.policy.items() if name == "probes"}
        run = RunOptions(
            resume=paused["paused"], keeps_lease=_has_visits(paused), parts=_parts(role), slice_seconds=_SLICE_SECONDS
        )
        result = self.send(inputs, _OPTIONS, run)
        lists = {name: [*paused.get(name, ()), *result.get(name, ())] for name in ("commands", "notices")}
        return {**_without_output(paused), **result, **lists}

    def _go_on(self, inputs: Inputs, result: Result, role: RoleOptions) -> Result:
        """Ansible shows nothing while a module runs, so a long run pauses now and then, and is resumed."""
        progress = result.pop("progress", None)
        total = progress["effort"] if progress else 0
        while progress and not (progress["for_hosts"] and _has_visits(result)):
            if not progress["for_hosts"]:
                self.show_progress(result, 100 - 100 * progress["left"] // total)
            earlier, result = result, self._resume(inputs, result, role)
            # Within one task, Ansible has shown neither of these yet.
            result["warnings"] = [*earlier.get("warnings", ()), *result.get("warnings", ())]
            if "diff" in earlier:
                result["diff"] = earlier["diff"]
            progress = result.pop("progress", None)
        return result


def _has_visits(result: Mapping[str, Any]) -> bool:
    return bool(result.get("hosts", {}).get("visits"))


def _without_output(earlier: Mapping[str, Any]) -> Result:
    """An earlier result, to go on from. Ansible has shown its diff and its warnings."""
    return {name: value for name, value in earlier.items() if name not in ("paused", "diff", "warnings", "failed")}


def _parts(role: RoleOptions) -> list[str]:
    return list(TAGS_WITHOUT_ROLE if role.parts is None else role.parts)


def _ledger_methods(inputs: Inputs, role: RoleOptions) -> list[str]:
    """The policy applies the entries with method limit. It plans and guards the others if the ledger role follows."""
    if POLICY not in _parts(role):
        return []
    if role.with_usage:
        return list(METHODS)
    # From variables, no ledger is an empty one. A task with options may leave the ledger to another task.
    return [LIMIT] if inputs.prefix or "ledger" in inputs.policy else []

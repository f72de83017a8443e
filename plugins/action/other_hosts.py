"""The steps that the role `policy` takes for the hosts other than the first controller."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from ansible.utils.display import Display

from ..module_utils._host.plan.visit import Visit
from ..module_utils._model.errors import Lists, PolicyError
from ..plugin_utils.failures import for_people
from ..plugin_utils.folding import folded
from ..plugin_utils.garbage import collect_rarely
from ..plugin_utils.host_python import ExplainsOldPython
from ..plugin_utils.lease import Lease, LeaseLost
from ..plugin_utils.play import LOOK, PREPARED, RESUMED, WORK, RolePlay, lease_options

Result = dict[str, Any]

_NOTHING_TO_DO = {"skipped": True, "changed": False}
_SECONDS_TO_ARRIVE = 15  # that a call gets, beyond twice the time that the look took
_SECONDS_TO_WRITE = 15
_MOST_TRIES = 3


class ActionModule(ExplainsOldPython):
    _supports_check_mode = True

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> Result:
        collect_rarely()
        super().run(tmp, task_vars)
        Lists.are_whole = Display().verbosity > 0
        self._variables, options = task_vars or {}, self._task.args
        self._host = self._variables["inventory_hostname"]
        self._play = RolePlay(self._variables, options["controllers"])
        self._settings = {"bin_dir": options["bin_dir"]} if options.get("bin_dir") else {}
        steps: dict[str, Callable[[], Result | None]] = {
            "require_first": lambda: self._play.require_first(options["group"]),
            "require_backups": self._play.require_backups_alive,
            "look": self._look,
            "compare": self._compare,
            "prepare": self._prepare,
            "finish": self._finish,
            "end": self._end,
            "require_no_drift": self._play.require_no_drift,
        }
        try:
            result = {"changed": False, **(steps[options["step"]]() or {})}
        except PolicyError as error:
            result = {"failed": True, "changed": False, "msg": str(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        has_crashed = "msg" not in result or "module_stderr" in result
        return for_people(result) if result.get("failed") and not has_crashed else result

    @cached_property
    def _visit(self) -> Visit:
        return self._play.visit()

    def _look(self) -> Result:
        if self._host not in self._visit.visits:
            return _NOTHING_TO_DO
        began = time.time()
        result = self._call("host_look", {"order": self._visit.look, "host": self._host, **self._settings})
        if "time" in result:
            # The answer took a while to come, so the host's clock is ahead by at least this much.
            result.update(clock_ahead=result.pop("time") - time.time(), seconds=time.time() - began)
        return result

    def _compare(self) -> Result:
        from ..module_utils._preview.host_work import host_work  # the steps on the nodes need none of the planning

        looks = {host: str(result["look"]) for host, result in self._play.looks().items()}
        lost = [host for host in self._play.among_play(self._visit.visits) if host not in looks]
        work = host_work(self._visit, looks, self._play.backups)
        has_all_backups = set(lost).isdisjoint(self._play.backups)
        result = {"changed": False, "looked_at": list(looks), "bare": work.bare, "lost": lost}
        if work.unlike:
            hosts = folded(work.unlike)
            result["warnings"] = [f"slurm.conf on {hosts} differs from the controller's in more than the managed keys."]
        # Without a backup controller the run is going to stop, and would only have to undo the others' work.
        return {**result, "hosts": work.hosts if has_all_backups or self._task.check_mode else []}

    def _prepare(self) -> Result:
        visit = self._visit
        if self._host not in self._play.registered(WORK)["hosts"]:
            return _NOTHING_TO_DO
        if visit.files and (visit.to_nodes or self._host in self._play.backups):
            result = self._write("host_files", {**self._files_options("install"), "conf": visit.conf})
        else:
            result = self._write("conf_copy", {"source": {"model": visit.conf}, **self._settings})
        if not result.get("failed"):
            result.setdefault("files", [])
        return result

    def _finish(self) -> Result:
        """Put the old files back if the first controller has kept its own. If it went well, remove what is to go."""
        prepared, resumed = self._variables.get(PREPARED, {}), self._play.registered(RESUMED)
        if restored := resumed.get("restored"):
            old = {"conf": prepared.get("old_conf"), "script": restored["script"] and prepared.get("old_script")}
            if options := {name: packed for name, packed in old.items() if packed}:
                return self._write("conf_restore", options)
        went_well = "plan_id" in resumed and not resumed.get("failed")
        # A slurmd that has only just been told to reload may still run the old hooks.
        if went_well and prepared.get("removes") and not prepared.get("reloads"):
            return self._write("host_files", self._files_options("remove"))
        return _NOTHING_TO_DO

    def _end(self) -> Result:
        visit, work = self._visit, self._play.registered(WORK)
        result: Result = {"changed": False}
        if visit.lease:
            Lease(visit.lease).stop_keeping()
            seen = {"topic": visit.topic, "looked_at": work["looked_at"], "bare": work["bare"]}
            result = self._call("run_lease", {**lease_options(visit), **seen})
        return {**result, "warnings": [*result.get("warnings", ()), *self._play.left_behind()]}

    def _files_options(self, stage: str) -> dict[str, Any]:
        is_backup = self._host in self._play.backups
        return {"stage": stage, "source": self._visit.files, "host": self._host, "backup": is_backup, **self._settings}

    def _write(self, module: str, options: Mapping[str, Any]) -> Result:
        """Call a module that writes only while the run's lease holds, however long the call takes to arrive."""
        if not self._visit.lease:
            return self._call(module, options)
        look = self._variables[LOOK]
        took = look["seconds"]
        for __ in range(_MOST_TRIES):
            until = Lease(self._visit.lease).secure(2 * took + _SECONDS_TO_ARRIVE + _SECONDS_TO_WRITE)
            began = time.time()
            result = self._call(module, {**options, "deadline": until - _SECONDS_TO_WRITE + look["clock_ahead"]})
            if not result.get("late"):
                return result
            took = time.time() - began
        raise LeaseLost("This host answers ever more slowly, or its clock jumps. It was left as it is. Run again.")

    def _call(self, module: str, options: Mapping[str, Any]) -> Result:
        name = f"hpc_policy.slurm.{module}"
        result: Result = self._execute_module(module_name=name, module_args=dict(options), task_vars=self._variables)
        result.pop("invocation", None)
        return result

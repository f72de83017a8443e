"""What the action plugins share."""

from __future__ import annotations

import json
import os
import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.inventory.manager import IGNORED
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.utils.display import Display

from ..module_utils._inventory.run_options import RunOptions
from ..module_utils._inventory.setting_options import ACCESS_SETTINGS
from ..module_utils._model.errors import USE_VERBOSE, BadValue, Lists, PolicyError, Problem, summary
from ..module_utils._model.notices import Acknowledged, Notice
from ..module_utils._model.past_jobs import PastRuns
from .author import author
from .garbage import collect_rarely
from .host_python import ExplainsOldPython
from .inputs import Inputs
from .overrides import note_overrides
from .payload import packing_whole
from .play import require_one_cluster
from .printed_plan import printed_plan
from .progress import show_progress
from .schema import LOCAL_SETTINGS
from .source import Source
from .terminal import first_lines
from .yaml_values import LEFT_OUT

Result = dict[str, Any]
_MOST_WARNINGS = 10  # of each sort


class PolicyAction(ExplainsOldPython):
    _supports_check_mode = True
    _rest_of_plan = USE_VERBOSE  # where to find what printed_plan leaves out

    @abstractmethod
    def act(self, options: dict[str, Any]) -> Result:
        """Each plugin's own work."""

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> Result:
        collect_rarely()
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        Lists.are_whole = Display().verbosity > 0
        try:
            result = self.act(dict(self._task.args))
        except PolicyError as error:
            result = {"failed": True, "changed": False, "msg": str(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        if "plan_id" in result and not (result.get("failed") and "drift" in result):  # that message lists the changes
            result["printed_plan"] = printed_plan(self.plan_to_print(result), self._rest_of_plan)
        return self._as_failure(result) if result.get("failed") else result

    def plan_to_print(self, result: Result) -> Result:
        return result

    def show_progress(self, result: Result, percent: int) -> None:
        if not self._task.no_log:
            show_progress(result, percent, self._rest_of_plan)

    def _as_failure(self, result: Result) -> Result:
        from .failures import for_people, for_programs  # most runs do not fail

        task = self._task
        is_read = "internal" not in task.args and (task.register or task.failed_when or task.until)
        has_crashed = "msg" not in result or "module_stderr" in result
        # Ansible shows a traceback with -vvv, and needs the result as it is for that.
        if is_read or has_crashed or Display().verbosity >= 3:
            return for_programs(result)
        return for_people(result)

    def task_source(self) -> Source:
        return Source.of_task(self._task.get_path(), self._task.action)

    def inputs(self, options: dict[str, Any], only: Collection[str] | None = None) -> Inputs:
        if not boolean(options.pop("from_variables", False), strict=False):
            inputs = Inputs.from_options(options, self.task_source(), self.variables)
        elif not options:
            inputs = Inputs.from_variables(self.variables, self._render, only)
            if constants.DEFAULT_HASH_BEHAVIOUR != "merge":
                note_overrides(inputs, self.variables, self._loader.find_vars_files)
        else:
            raise PolicyError(
                f"With from_variables, {', '.join(options)} must be given as a variable, not as an option."
            )
        inputs.add_ledger_files(self.folders())
        inputs.add_rosters(self.folders())
        if inputs.settings.get("report_dir"):
            self._rest_of_plan = "in plan.json"
        return inputs

    def folders(self) -> list[str]:
        """Where a relative path is looked for."""
        return [os.getcwd(), str(self.variables.get("inventory_dir") or ".")]

    def send(self, inputs: Inputs, options: Collection[str], run: RunOptions, **more: str) -> Result:
        """Call the module with those of the inputs that it has options for. The other sections go along in `run`."""
        arguments = inputs.given(options)
        arguments.update({name: json.dumps(section) for name, section in inputs.policy.items() if name in options})
        rest = json.dumps({name: section for name, section in inputs.policy.items() if name not in options})
        run = replace(run, prefix=inputs.prefix, policy=rest)
        if not (run.preview or self._task.check_mode):
            run = replace(run, author={**author(inputs.settings.get("commit"), self.folders()[-1]), **run.author})
        return self.call({**arguments, **more, "internal": vars(run)}, inputs)

    def require_cluster(self, inputs: Inputs) -> None:
        inputs.require(
            "cluster", "Give the ClusterName. If the inventory does, Ansible has not loaded it for this host."
        )
        if inputs.prefix:
            group = inputs.settings.get("controller_group") or LOCAL_SETTINGS["controller_group"][0]
            require_one_cluster(self.variables, str(group))

    def _render(self, template: Any) -> Any:
        try:
            value = self._templar.template(template)
        except AnsibleError as error:
            if type(error).__name__ == "AnsibleValueOmittedError":
                return LEFT_OUT
            raise BadValue(f"this template cannot be rendered: {error}") from None
        return LEFT_OUT if isinstance(value, str) and value.startswith("__omit_place_holder__") else value

    def call(self, arguments: Mapping[str, Any], inputs: Inputs, module: str = "") -> Result:
        """Run a module, by default the task's own."""
        name = module or self._task.resolved_action or self._task.action
        with packing_whole():
            result: Result = self._execute_module(module_name=name, module_args=arguments, task_vars=self.variables)
        result.pop("invocation", None)
        return self.with_places(result, inputs)

    def past_runs(self, inputs: Inputs) -> PastRuns:
        """Since the date `replay_since`."""
        from .replaying import MODULE, read_past_runs  # most runs replay nothing

        def call(order: dict[str, Any]) -> Result:
            arguments = {**inputs.given(ACCESS_SETTINGS), "internal": {"prefix": inputs.prefix, **order}}
            return self.call(arguments, inputs, MODULE)

        return read_past_runs(inputs.settings["replay_since"], call, inputs.settings["cluster"])

    @staticmethod
    def with_places(result: Result, inputs: Inputs) -> Result:
        """With the file and the line of each warning and error."""
        notices = _unacknowledged(inputs, [*inputs.warnings, *map(Notice.from_json, result.pop("notices", ()))])
        risks = [str(impact["message"]) for impact in result.get("impact", ())]
        if notices:
            result["notices"] = [inputs.located_notice(notice) for notice in notices]
        if notices or risks:
            result["warnings"] = [*result.get("warnings", ()), *_warnings(inputs, notices, risks)]
        problems = [*inputs.problems, *_problems(result.pop("problems", ()))]
        return invalid(inputs, problems) if problems else result

    def unparsed_sources(self) -> list[str]:
        """The inventory sources that Ansible only warned about. It has no public way to ask for them."""
        manager = getattr(self._task.get_variable_manager(), "_inventory", None)
        parsed = getattr(getattr(manager, "_inventory", None), "processed_sources", None)
        given = [source for source in self.variables.get("ansible_inventory_sources", ()) if "," not in source]
        if parsed is None:
            return [str(source) for source in given if not os.path.exists(source)]
        known = {os.path.realpath(source) for source in parsed if source}
        return [str(file) for source in given for file in _files(source) if os.path.realpath(file) not in known]


def mode_of(options: dict[str, Any], choices: Collection[str]) -> str:
    mode = str(options.pop("mode", "apply"))
    if mode not in choices:
        raise PolicyError(f"mode must be one of {', '.join(choices)}, not {mode}.")
    return mode


def _files(source: str) -> Iterator[str]:
    if not os.path.isdir(source):
        yield source
        return
    for name in sorted(os.listdir(source)):
        if not IGNORED.search(os.fsencode(name) if isinstance(IGNORED.pattern, bytes) else name):
            yield from _files(os.path.join(source, name))


def _problems(rows: Iterable[Mapping[str, Any]]) -> list[Problem]:
    return [Problem(tuple(row["path"]), row["message"]) for row in rows]


def _unacknowledged(inputs: Inputs, notices: Iterable[Notice]) -> list[Notice]:
    return Acknowledged(inputs.settings.get("acknowledge") or ()).rest_of(notices)


def _warnings(inputs: Inputs, notices: Sequence[Notice], risks: Sequence[str] = ()) -> list[str]:
    """Each sort is cut by itself, so that many remarks on the inventory cannot hide what happens to the cluster."""
    sorts = {
        "warnings about the inventory": [inputs.located_notice(notice) for notice in notices if notice.path],
        "warnings about the cluster": [inputs.located_notice(notice) for notice in notices if not notice.path],
        "warnings about jobs and users": risks,
    }
    shown = []
    for sort, warnings in sorts.items():
        shown += first_lines(list(dict.fromkeys(warnings)), _MOST_WARNINGS, sort)
    return shown


def _in_reading_order(line: str) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", line))]


def offline(inputs: Inputs) -> Result:
    """The result of checking the inputs without a cluster."""
    from .offline import check_offline  # most runs leave that to the module, and need not compile the planner

    found = check_offline(inputs)
    if found.problems:
        return invalid(inputs, found.problems)
    warnings = _warnings(inputs, _unacknowledged(inputs, found.warnings))
    return {"changed": False, "summary": found.summary, "warnings": warnings}


def invalid(inputs: Inputs, problems: Iterable[Problem]) -> Result:
    errors = sorted(set(map(inputs.located, [*problems, *inputs.overrides])), key=_in_reading_order)
    return {"failed": True, "changed": False, "msg": summary(errors), "errors": errors}


class ObjectAction(PolicyAction):
    """For the modules that manage one object. It looks at the options before Ansible coerces them."""

    def act(self, options: dict[str, Any]) -> Result:
        inputs = Inputs.of_task(options, self.task_source(), self.variables)
        arguments = inputs.simplified(options, None)
        for name, value in arguments.items():
            if value is None:
                message = "this is empty. Give a value, write `unset` to clear a field, or leave the option out."
                inputs.problems.append(Problem((name,), message))
            elif name in ("name", "user", "account", "partition") and not isinstance(value, str):
                inputs.problems.append(
                    Problem((name,), f"YAML read this name as {value}, not as text. Put it in quotes.")
                )
        return invalid(inputs, inputs.problems) if inputs.problems else self.call(arguments, inputs)

"""The input of a run, from variables or from a task's options: merged, checked, and with the place of each part."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from typing import Any

from ..module_utils._features.registry import WARNINGS
from ..module_utils._inventory.export import PREFIX
from ..module_utils._kinds.registry import SECTION_OF_WORD
from ..module_utils._model.dates import moment
from ..module_utils._model.errors import BadValue, Path, Problem, counted, dotted, suggestion
from ..module_utils._model.notices import Notice
from . import schema
from .ledger_files import ledger_paths, read_ledger_file
from .rosters import accounts_with_rosters, read_roster
from .shape import check_shape
from .source import Source
from .yaml_values import LEFT_OUT, JsonConverter, Render

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_TASK = ""  # among the sources, the name of the task itself


class Inputs:
    """The policy's sections and the settings, as JSON data. What is wrong is left out, and listed in `problems`.

    Names have no prefix here. A section can be split: `accounts__physics` and `accounts__biology` are parts of
    `accounts`. Paths in `problems`, and those that `located` takes, start with the name of a section or a setting.
    """

    def __init__(self, variables: Mapping[str, Any], prefix: str) -> None:
        self.prefix = prefix  # slurm_policy_ for variables, and empty for a task's options
        self.policy: dict[str, Any] = {}
        self.settings: dict[str, Any] = {}
        self.problems: list[Problem] = []
        self.warnings: list[Notice] = []
        self.overrides: list[Problem] = []  # they may be meant, but are listed with any errors, which they may explain
        self.has_gaps = False  # a whole section or setting is unusable, so the cluster's objections would mislead
        self._variables = variables
        self._sources: dict[str, Source] = {}  # by the name of a variable, an option or a ledger file
        self._ledger_files: set[str] = set()
        self._paths_as_given: dict[Path, Path] = {}  # such as (accounts, lab): (accounts__physics, lab)

    @classmethod
    def from_variables(
        cls, variables: Mapping[str, Any], render: Render, only: Collection[str] | None = None
    ) -> Inputs:
        """Take the slurm_policy_* variables, or those of the sections and settings in `only`."""
        inputs = cls(variables, PREFIX)
        names = sorted(str(name).removeprefix(PREFIX) for name in variables if str(name).startswith(PREFIX))
        if only is not None:
            names = [name for name in names if _section_of(name) in only]
        inputs._sources = {name: Source.of_variable(variables, PREFIX + name) for name in names}
        inputs._take({name: variables[PREFIX + name] for name in names}, render)
        return inputs

    @classmethod
    def from_options(cls, options: Mapping[str, Any], task: Source, variables: Mapping[str, Any]) -> Inputs:
        """Take a task's options, which Ansible has rendered already."""
        inputs = cls.of_task(options, task, variables)
        inputs._take(options, None)
        return inputs

    @classmethod
    def of_task(cls, options: Iterable[str], task: Source, variables: Mapping[str, Any]) -> Inputs:
        """Note where a task's options stand, without taking their values."""
        inputs = cls(variables, "")
        inputs._sources = {name: task.child(name) for name in options}
        inputs._sources.setdefault(_TASK, task)
        return inputs

    def simplified(self, given: Mapping[str, Any], render: Render | None) -> dict[str, Any]:
        """`given` as JSON data. What cannot be converted is left out, and added to `problems`."""
        converter = JsonConverter(self._variables, render)
        data = {name: converter.convert(value, (name,), self._sources[name]) for name, value in given.items()}
        self.problems += converter.problems
        if any(len(problem.path) == 1 for problem in converter.problems):
            self.has_gaps = True
        if converter.ambiguous_times:
            first, *others = converter.ambiguous_times
            more = f" The same goes for {counted(len(others), 'other time')}." if others else ""
            self.warnings.append(Notice("ambiguous_time", first.path, first.message + more))
        return {name: value for name, value in data.items() if value is not LEFT_OUT}

    def add_gap(self, path: Path, message: str) -> None:
        self.problems.append(Problem(path, message))
        self.has_gaps = True

    def _take(self, given: Mapping[str, Any], render: Render | None) -> None:
        """Check each value, and put it into `settings` or `policy`."""
        sections, settings = schema.sections(typed=False), schema.settings()
        data = self.simplified(self._without_unknown(given, sections, settings), render)
        for name in list(data):
            shape = settings.get(name) or sections[_section_of(name)]
            if name in settings or name == "ledger_files":
                data[name] = _from_command_line(data[name], shape)
            self._check_shape(data, name, shape)
            if name not in data:  # check_shape has taken it out
                self.has_gaps = True
            elif name in settings:
                self.settings[name] = data[name]
            elif name in schema.UNSPLIT:
                self.policy[name] = data[name]
            else:
                self._merge(_section_of(name), name, data[name])
        self._require_exclusive_sections(given)
        self._require_known_warnings()
        self._require_a_date("replay_since")

    def _check_shape(self, data: dict[str, Any], name: str, shape: schema.Schema) -> None:
        earlier = [problem for problem in self.problems if problem.path[:1] == (name,)]
        others = [problem for problem in self.problems if problem.path[:1] != (name,)]
        self.problems = [*others, *check_shape(data, name, shape, earlier)]

    def _without_unknown(
        self, given: Mapping[str, Any], sections: Collection[str], settings: Collection[str]
    ) -> dict[str, Any]:
        names = [*sections, *settings]
        splittable = {section for section in sections if section not in schema.UNSPLIT}
        known = {}
        for name, value in given.items():
            if name in names or _section_of(name) in splittable:
                known[name] = value
            else:
                what = "variable" if self.prefix else "option"
                hint = suggestion(name, names).replace(" mean ", f" mean {self.prefix}")
                self.add_gap((name,), f"unknown {what}.{hint}")
        return known

    def _require_exclusive_sections(self, given: Iterable[str]) -> None:
        defined = {_section_of(name) for name in given}
        for kind in dict.fromkeys(SECTION_OF_WORD[word] for word in self.settings.get("exclusive", ())):
            if kind not in defined:
                message = f"{self.prefix}{kind} is not defined, so all would go. If that is meant, define it as {{}}."
                self.add_gap(("exclusive",), message)

    def _require_known_warnings(self) -> None:
        for index, word in enumerate(self.settings.get("acknowledge", ())):
            name = word.partition(":")[0]
            if name not in WARNINGS:
                hint = suggestion(name, WARNINGS) or " A warning ends with its name, in brackets."
                self.problems.append(Problem(("acknowledge", index), f"no warning has the name {name}.{hint}"))

    def _require_a_date(self, setting: str) -> None:
        try:
            if self.settings.get(setting):
                moment(self.settings[setting])
        except BadValue as error:
            self.problems.append(Problem((setting,), str(error)))

    def _merge(self, section: str, name: str, part: Any) -> None:
        """Add to a section the part of it that the variable or the file `name` holds."""
        if isinstance(part, list):
            whole = self.policy.setdefault(section, [])
            for index, member in enumerate(part):
                self._paths_as_given[section, len(whole)] = (name, index)
                whole.append(member)
            return
        whole = self.policy.setdefault(section, {})
        for key, member in part.items():
            if key in whole:
                other = self._place((section, key))
                self.problems.append(Problem((name, key), f"this is also declared at {other}. Keep it in one place."))
            else:
                self._paths_as_given[section, key] = (name, key)
                whole[key] = member

    def add_ledger_files(self, folders: Sequence[str]) -> None:
        """Read `ledger_files` into `ledger`. A relative path is looked for in each folder in turn."""
        shape = schema.sections(typed=False)["ledger"]
        for index, given in enumerate(self.policy.pop("ledger_files", ())):
            try:
                files = [(path, read_ledger_file(path)) for path in ledger_paths(given, folders)]
            except BadValue as error:
                self.add_gap(("ledger_files", index), str(error))
                continue
            for path, (entries, source) in files:
                self._add_ledger_file(str(path), entries, source, shape)

    def _add_ledger_file(self, name: str, entries: Any, source: Source, shape: schema.Schema) -> None:
        self._sources[name] = source
        self._ledger_files.add(name)
        data = self.simplified({name: entries}, None)
        if name in data:
            self._check_shape(data, name, shape)
        if name not in data:  # either of the two steps can take it out
            self.has_gaps = True
        self._merge("ledger", name, data.get(name, []))

    def add_rosters(self, folders: Sequence[str]) -> None:
        """Read each `users_from`, which then has `logins` too."""
        for path, account in accounts_with_rosters(self.policy):
            roster = account.pop("users_from")
            if "file" not in roster or "column" not in roster:  # check_shape has found fault with it
                self.has_gaps = True
                continue
            try:
                account["users_from"] = {**roster, "logins": read_roster(roster["file"], roster["column"], folders)}
            except BadValue as error:
                self.add_gap((*path, "users_from"), str(error))

    def only_settings(self) -> Inputs:
        """For a run that does not look at the policy. It has the problems that are not the policy's."""
        inputs = copy(self)
        inputs.policy, inputs.warnings, inputs.overrides = {}, [], []
        inputs.problems = [one for one in self.problems if one.path and str(one.path[0]) in schema.settings()]
        inputs.has_gaps = bool(inputs.problems)
        return inputs

    def require(self, setting: str, why: str) -> None:
        is_reported = any(problem.path == (setting,) for problem in self.problems)
        if self.settings.get(setting) is None and not is_reported:
            self.add_gap((setting,), f"this is not set. {why}")

    def setting(self, name: str) -> Any:
        """Or its default."""
        value = self.settings.get(name)
        return schema.settings()[name]["default"] if value is None else value

    def given(self, settings: Collection[str]) -> dict[str, Any]:
        """Those of these settings that have a value."""
        return {name: value for name, value in self.settings.items() if name in settings and value is not None}

    def file_of(self, name: str) -> str:
        """Of a variable. Empty if that is not known."""
        return self._sources.get(name, Source()).file

    def located(self, problem: Problem) -> str:
        """The problem's message, after its place."""
        place = self._place(problem.path)
        return f"{place}: {problem.message}" if place else problem.message

    def located_notice(self, notice: Notice) -> str:
        return self.located(Problem(notice.path, f"{notice.message} [{notice.name}]"))

    def _place(self, path: Path) -> str:
        """Such as `group_vars/all.yml:12: slurm_policy_qos.long.max_wall`, as far as that is known."""
        return ": ".join(filter(None, self._line_and_name(path)))

    def line_of(self, path: Path) -> str:
        """The file and the line, or else the variable."""
        line, name = self._line_and_name(path)
        return line or name

    def _line_and_name(self, path: Path) -> tuple[str, str]:
        task = self._sources.get(_TASK, Source())
        if not path:
            return str(task), ""
        member, inside = path[:2], path[2:]
        path = (*self._paths_as_given.get(member, member), *inside)
        source = self._sources.get(str(path[0]), task)
        for key in path[1:]:
            source = source.followed(self._variables).child(key)
        # The file and the line say which entry of a ledger file is meant.
        name = dotted(inside) if path[0] in self._ledger_files else self.prefix + dotted(path)
        return str(source), name


def _section_of(name: str) -> str:
    """`accounts` for `accounts__physics`. Any other name stays as it is."""
    return name.partition(schema.SPLIT)[0]


def _from_command_line(value: Any, shape: schema.Schema) -> Any:
    """`-e name=value` gives text, whatever the setting's type is. Text that does not fit is left to check_shape."""
    if not isinstance(value, str):
        return value
    if shape["type"] == "integer" and re.fullmatch(r"[0-9]{1,18}", value):
        return int(value)
    if shape["type"] == "boolean":
        return _BOOLEANS.get(value.lower(), value)
    if shape["type"] == "array" and value:
        return value.split(",")
    return value

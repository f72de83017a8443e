"""The input of a run, from variables or from a task's options: merged, checked, and with the place of each part."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from ..module_utils._inventory.export import PREFIX
from ..module_utils._model.errors import BadValue, Path, Problem, counted, dotted, suggestion
from . import schema
from .ledger_files import ledger_paths, read_ledger_file
from .shape import check_shape
from .source import Source
from .yaml_values import LEFT_OUT, Simplifier

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


class Inputs:
    """Paths in `problems`, and those that `located` takes, start with the name of a section or a setting."""

    def __init__(self, variables: Mapping[str, Any], prefix: str) -> None:
        self.prefix = prefix
        self.policy: dict[str, Any] = {}
        self.settings: dict[str, Any] = {}
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.has_gaps = False  # a whole section or setting is unusable, so the cluster's objections would mislead
        self._variables = variables
        self._sources: dict[str, Source] = {}
        self._files: set[str] = set()  # the sources that are ledger files
        self._parts: dict[Path, Path] = {}  # where each member of a split section comes from

    @classmethod
    def from_variables(
        cls, variables: Mapping[str, Any], render: Callable[[Any], Any], only: Collection[str] | None = None
    ) -> Inputs:
        inputs = cls(variables, PREFIX)
        names = sorted(str(name)[len(PREFIX) :] for name in variables if str(name).startswith(PREFIX))
        names = [name for name in names if only is None or name.partition(schema.SPLIT)[0] in only]
        inputs._sources = {name: Source.of_variable(variables, PREFIX + name) for name in names}
        inputs._take({name: variables[PREFIX + name] for name in names}, render)
        return inputs

    @classmethod
    def from_options(cls, options: Mapping[str, Any], task: Source, variables: Mapping[str, Any]) -> Inputs:
        inputs = cls.of_task(options, task, variables)
        inputs._take(options, None)
        return inputs

    @classmethod
    def of_task(cls, options: Iterable[str], task: Source, variables: Mapping[str, Any]) -> Inputs:
        """Knows only where the options stand."""
        inputs = cls(variables, "")
        inputs._sources = {"": task, **{name: task.child(name) for name in options}}
        return inputs

    def simplified(self, given: Mapping[str, Any], render: Callable[[Any], Any] | None) -> dict[str, Any]:
        simplifier = Simplifier(self._variables, render)
        data = {name: simplifier.plain(value, (name,), self._sources[name]) for name, value in given.items()}
        self.problems += simplifier.problems
        if simplifier.doubts:
            first, *others = simplifier.doubts
            more = f" The same goes for {counted(len(others), 'other time')}." if others else ""
            self.warnings.append(Problem(first.path, first.message + more))
        self.has_gaps |= any(len(problem.path) == 1 for problem in simplifier.problems)
        return {name: value for name, value in data.items() if value is not LEFT_OUT}

    def _take(self, given: Mapping[str, Any], render: Callable[[Any], Any] | None) -> None:
        sections, settings = schema.sections(typed=False), schema.settings()
        known = {}
        for name, value in given.items():
            if (
                name in settings
                or name in sections
                or name.partition(schema.SPLIT)[0] in sections.keys() - schema.UNSPLIT
            ):
                known[name] = value
                continue
            hint = suggestion(name, [*sections, *settings]).replace(" mean ", f" mean {self.prefix}")
            self.problems.append(Problem((name,), f"unknown {'variable' if self.prefix else 'option'}.{hint}"))
            self.has_gaps = True
        data = self.simplified(known, render)
        for name in list(data):
            section = name.partition(schema.SPLIT)[0]
            if name in settings or name == "ledger_files":
                data[name] = _coerced(data[name], settings.get(name) or sections[name])
            self.problems += check_shape(data, name, settings.get(name) or sections[section])
            if name not in data:
                self.has_gaps = True
            elif name in settings:
                self.settings[name] = data[name]
            elif name in schema.UNSPLIT:
                self.policy[name] = data[name]
            else:
                self._merge(section, name, data[name])
        for kind in self.settings.get("exclusive", ()):
            if not any(name.partition(schema.SPLIT)[0] == kind for name in given):
                message = f"{self.prefix}{kind} is not defined, so all would go. If that is meant, define it as {{}}."
                self.problems.append(Problem(("exclusive",), message))
                self.has_gaps = True

    def _merge(self, section: str, name: str, part: Any) -> None:
        if isinstance(part, list):
            whole = self.policy.setdefault(section, [])
            self._parts.update({(section, len(whole) + index): (name, index) for index in range(len(part))})
            whole += part
            return
        whole = self.policy.setdefault(section, {})
        for key, body in part.items():
            if key in whole:
                other = self._place((section, key))
                self.problems.append(Problem((name, key), f"this is also declared at {other}. Keep it in one place."))
            else:
                whole[key], self._parts[section, key] = body, (name, key)

    def add_ledger_files(self, folders: Sequence[str]) -> None:
        """Read `ledger_files` into `ledger`. A relative path is looked for in each folder in turn."""
        schema_of_ledger = schema.sections(typed=False)["ledger"]
        for index, given in enumerate(self.policy.pop("ledger_files", ())):
            try:
                loaded = [(str(path), *read_ledger_file(path)) for path in ledger_paths(given, folders)]
            except BadValue as error:
                self.problems.append(Problem(("ledger_files", index), str(error)))
                self.has_gaps = True
                continue
            for name, entries, source in loaded:
                self._sources[name] = source
                self._files.add(name)
                data = self.simplified({name: entries}, None)
                self.problems += check_shape(data, name, schema_of_ledger) if name in data else []
                self.has_gaps |= name not in data
                self._merge("ledger", name, data.get(name, []))

    def require(self, setting: str, why: str) -> None:
        if self.settings.get(setting) is None and all(problem.path != (setting,) for problem in self.problems):
            self.problems.append(Problem((setting,), f"this is not set. {why}"))
            self.has_gaps = True

    def located(self, problem: Problem) -> str:
        place = self._place(problem.path)
        return f"{place}: {problem.message}" if place else problem.message

    def _place(self, path: Path) -> str:
        path = (*self._parts.get(path[:2], path[:2]), *path[2:])
        source = self._sources.get(str(path[0]) if path else "", self._sources.get("", Source()))
        for part in path[1:]:
            source = source.followed(self._variables).child(part)
        name = dotted(path[2:]) if path and path[0] in self._files else self.prefix + dotted(path) if path else ""
        return ": ".join(filter(None, (str(source), name)))


def _coerced(value: Any, setting: schema.Schema) -> Any:
    """`-e name=value` gives text, whatever the setting is."""
    if not isinstance(value, str):
        return value
    if setting["type"] == "integer" and re.fullmatch(r"[0-9]{1,18}", value):
        return int(value)
    if setting["type"] == "boolean":
        return _BOOLEANS.get(value.lower(), value)
    return value.split(",") if setting["type"] == "array" and value else value

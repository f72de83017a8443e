"""A feature's variable that can differ by host: gathered from the hosts, checked, and grouped by its value."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from ..module_utils._features.variable import Variable
from ..module_utils._inventory.export import PREFIX
from ..module_utils._model.errors import BadValue, Problem, listed
from . import schema
from .inputs import Inputs
from .user_files import existing

VariablesOf = Callable[[str], Mapping[str, Any]]  # a host's


def host_groups(
    variable: Variable, inputs: Inputs, hosts: Iterable[str], variables_of: VariablesOf, folders: Sequence[str]
) -> list[dict[str, Any]]:
    """The hosts that have the variable, with their settings. What is wrong goes to `inputs`."""
    groups = []
    for given, members in _hosts_by_value(variable, hosts, variables_of):
        found = Inputs.from_variables(given, lambda rendered: rendered)
        value = found.policy.get(variable.name)
        if value and not found.problems and variable.for_host:
            cluster = str(inputs.settings.get("cluster"))
            settings, problems = variable.for_host(value, cluster, partial(_render, folders))
            found.problems += problems
            if settings:
                groups.append({"hosts": sorted(members), "settings": settings})
        said = {inputs.located(problem) for problem in inputs.problems}
        errors = [line for line in map(found.located, found.problems) if line not in said]
        inputs.problems += [Problem((), f"{line} (for {listed(members, 3)})") for line in errors]
        inputs.has_gaps |= bool(errors)
    return sorted(groups, key=lambda group: group["hosts"])


def _hosts_by_value(
    variable: Variable, hosts: Iterable[str], variables_of: VariablesOf
) -> Iterable[tuple[dict[str, Any], list[str]]]:
    """Unknown names with our prefix come along: one that is misspelled on a node would read as a removal."""
    others = {*schema.sections(typed=False), *schema.settings()}

    def matters(name: str) -> bool:
        bare = name.removeprefix(PREFIX)
        return bare != name and (bare == variable.name or bare.partition(schema.SPLIT)[0] not in others)

    alike: dict[str, tuple[dict[str, Any], list[str]]] = {}
    for host in hosts:
        variables = variables_of(host)
        given = {name: variables[name] for name in map(str, variables) if matters(name)}
        __, members = alike.setdefault(json.dumps(given, sort_keys=True, default=str), (given, []))
        members.append(host)
    return alike.values()


def _render(folders: Sequence[str], given: str, variables: Mapping[str, object], hint: str) -> str:
    path = existing(given, folders)
    try:
        template = SandboxedEnvironment(undefined=jinja2.StrictUndefined).from_string(path.read_text("utf-8-sig"))
        return template.render(variables)
    except (OSError, UnicodeDecodeError) as error:
        raise BadValue(f"{path} cannot be read as UTF-8 text: {error}.") from None
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
        raise BadValue(f"{path} cannot be rendered: {error}. {hint}") from None

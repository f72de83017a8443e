"""slurm_policy_scratch, which can differ by host: gathered, checked, and with its mail text rendered."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from ..module_utils._features.scratch.programs.mail_text import BLANKS, usual_text
from ..module_utils._inventory.export import PREFIX
from ..module_utils._model.errors import BadValue, Problem, listed
from ..module_utils._model.features import SCRATCH_OPTIONS, scratch_problems, with_defaults
from . import schema
from .inputs import Inputs

_VARIABLE = PREFIX + "scratch"
_MOST_TEXT = 4000


def mail_text(settings: Mapping[str, Any], cluster: str, find: Callable[[str], Path]) -> str:
    """Hosts have no Jinja, so the values that only a job's end gives are left as blanks."""
    if "mail_template" not in settings:
        return usual_text(settings["gres"])
    path = find(settings["mail_template"])
    known = {name: value for name, value in settings.items() if name in SCRATCH_OPTIONS}
    try:
        template = SandboxedEnvironment(undefined=jinja2.StrictUndefined).from_string(path.read_text("utf-8-sig"))
        text = template.render(**known, **BLANKS, cluster=cluster)
    except (OSError, UnicodeDecodeError) as error:
        raise BadValue(f"{path} cannot be read as UTF-8 text: {error}.") from None
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
        raise BadValue(
            f"{path} cannot be rendered: {error}. {listed(BLANKS)} are text, to be printed as it is."
        ) from None
    if not text.strip() or len(text) > _MOST_TEXT:
        raise BadValue(f"{path} gives no text, or more than {_MOST_TEXT} characters. Write a line or a few.")
    return text


def scratch_groups(
    inputs: Inputs, hosts: Iterable[str], variables_of: Callable[[str], Mapping[str, Any]], find: Callable[[str], Path]
) -> list[dict[str, Any]]:
    """The hosts that have the variable, by their settings. What is wrong goes to `inputs`."""
    known = {*schema.sections(typed=False), *schema.settings()}
    alike: dict[str, tuple[dict[str, Any], list[str]]] = {}
    for host in hosts:
        variables = variables_of(host)
        # A name that is misspelled in a node's variables would read as a removal.
        names = [name for name in map(str, variables) if name.startswith(PREFIX)]
        own = [
            name for name in names if name == _VARIABLE or name[len(PREFIX) :].partition(schema.SPLIT)[0] not in known
        ]
        given = {name: variables[name] for name in own}
        alike.setdefault(json.dumps(given, sort_keys=True, default=str), (given, []))[1].append(host)
    groups = []
    for given, members in alike.values():
        found = Inputs.from_variables(given, lambda rendered: rendered)
        settings = found.policy.get("scratch")
        if settings and not found.problems:
            settings = with_defaults(SCRATCH_OPTIONS, settings)
            found.problems += scratch_problems(settings)
            try:
                text = mail_text(settings, str(inputs.settings.get("cluster")), find)
                settings.pop("mail_template", None)
                groups.append(
                    {
                        "hosts": sorted(members),
                        "settings": {**settings, "path": settings["path"].rstrip("/"), "text": text},
                    }
                )
            except BadValue as error:
                found.problems.append(Problem(("scratch", "mail_template"), str(error)))
        said = {inputs.located(problem) for problem in inputs.problems}
        errors = [line for line in map(found.located, found.problems) if line not in said]
        inputs.problems += [Problem((), f"{line} (for {listed(members, 3)})") for line in errors]
        inputs.has_gaps |= bool(errors)
    return sorted(groups, key=lambda group: group["hosts"])

"""The variable slurm_policy_scratch, which can differ by host."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._model.errors import BadValue, Problem, listed
from ..._model.serial import serializable
from ..variable import FLAG, TEXT, Render, Variable, count, option
from .programs.mail_text import BLANKS, usual_text

PATH = ("scratch",)
_MOST_TEXT = 4000

# fmt: off
OPTIONS = {
    "path": option(TEXT, "A directory on an XFS file system that is mounted with prjquota."),
    "gres": option(TEXT, "The GRES whose count is a job's size in GB.", default="local"),
    "hard_margin_percent": option({"type": "number", "minimum": 0, "maximum": 1000},
                                  "How far the hard limit is above the request.", default=5),
    "default_gb": option(count(0, 10**6), "The size for jobs that ask for none. With 0, they get no directory.",
                         default=0),
    "mail": option(FLAG, "Say in a job's mail that it used up its quota.", default=True),
    "mail_template": option(TEXT, "A Jinja file on the control node, for that line in the mail."),
    "sample_seconds": option(count(1, 3600), "How often a node looks for jobs that are over their quota.",
                             default=10),
    "first_project_id": option(count(1, 4_000_000_000), "Jobs get the lowest unused XFS project ids from this on.",
                               default=3_000_000_000),
}
# fmt: on

# As a node stores them: the options, with the mail's `text` in place of its template.
NodeSettings = Mapping[str, Any]


@serializable
@dataclass(frozen=True)
class Group:
    """Hosts of the inventory that have the same settings."""

    hosts: Sequence[str]
    settings: NodeSettings


def parse(given: Sequence[Mapping[str, Any]]) -> tuple[list[Group], list[Problem]]:
    """The control node has checked them, with `for_host`."""
    return [Group(group["hosts"], group["settings"]) for group in given], []


def settings_of(host: str, groups: Sequence[Group]) -> NodeSettings | None:
    return next((group.settings for group in groups if host in group.hosts), None)


def problems_of(settings: Mapping[str, Any]) -> Iterator[Problem]:
    path, gres = settings.get("path", "/unreported"), settings.get("gres", "local")
    if not re.fullmatch(r"(/[A-Za-z0-9_+-][A-Za-z0-9_.+-]*)+/?", path):
        rule = "must be an absolute path below /, of letters, digits and _ . + -, since xfs_quota cannot quote others."
        yield Problem((*PATH, "path"), f"{path!r} {rule}")
    if not re.fullmatch(r"[A-Za-z0-9_.-]+(:[A-Za-z0-9_.-]+)?", gres):
        yield Problem((*PATH, "gres"), f"{gres!r} is not the name of a GRES. Write one such as local.")


def node_settings(settings: Mapping[str, Any], text: str) -> NodeSettings:
    own = {name: value for name, value in settings.items() if name != "mail_template"}
    return {**own, "path": settings["path"].rstrip("/"), "text": text}


def for_host(given: Mapping[str, Any], cluster: str, render: Render) -> tuple[NodeSettings, list[Problem]]:
    settings = VARIABLE.with_defaults(given)
    problems = list(problems_of(settings))
    try:
        return node_settings(settings, _mail_text(settings, cluster, render)), problems
    except BadValue as error:
        return {}, [*problems, Problem((*PATH, "mail_template"), str(error))]


def _mail_text(settings: Mapping[str, Any], cluster: str, render: Render) -> str:
    """Hosts have no Jinja, so the values that only a job's end gives are left as blanks."""
    if "mail_template" not in settings:
        return usual_text(settings["gres"])
    path, hint = settings["mail_template"], f"{listed(BLANKS)} are text, to be printed as it is."
    text = render(path, {**settings, **BLANKS, "cluster": cluster}, hint)
    if not text.strip() or len(text) > _MOST_TEXT:
        raise BadValue(f"{path} gives no text, or more than {_MOST_TEXT} characters. Write a line or a few.")
    return text


VARIABLE = Variable(
    name="scratch",
    title="Scratch quotas",
    page="scratch",
    description="Per-job scratch quotas. It can differ by node group.",
    options=OPTIONS,
    required=("path",),
    for_host=for_host,
    warnings={
        "scratch_draining": "Hooks stay until the jobs that have a directory end.",
        "scratch_no_node": "No host that has the variable is a Slurm node.",
        "scratch_on_node": "A node's disk or its other software does not suit the quotas.",
        "scratch_run_in_job": "PrologFlags=RunInJob cuts the clean-up short.",
        "scratch_unreached": "The run does not reach some nodes.",
    },
)

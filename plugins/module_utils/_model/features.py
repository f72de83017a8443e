"""The variables of scratch quotas, node limits and protected GPUs. The JSON Schema has checked their shape."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .errors import BadValue, Path, Problem
from .names import parse_name, parse_qos_name
from .tres import Tres, amounts

# The parts of a run. Each is a tag. Node limits go with the policy.
POLICY, SCRATCH, PROTECTED = ("policy", "scratch_quota", "protected_gpus")

# What node limits can cost. The plan is refused unless the entry accepts it.
MULTI_NODE, ASSOCIATIONS, PER_USER_TOTAL, PARTITION_QOS = COSTS = (
    "multi_node_jobs",
    "partition_associations",
    "per_user_total",
    "partition_qos",
)
MOST_LIST = 1024  # Slurm rejects a job whose list of partitions has more characters
# In the AdminComment of a job that was sent to a limited partition and to another one. Once it runs in the other,
# nothing else shows that it names generated partitions, and Slurm kills a job when one that it names goes.
MIXED = "slurm-policy-routed"


def _option(schema: Mapping[str, Any], doc: str, **default: Any) -> dict[str, Any]:
    return {**schema, "description": doc, **default}


def _count(least: int, most: int) -> dict[str, Any]:
    return {"type": "integer", "minimum": least, "maximum": most}


_TEXT, _FLAG = {"type": "string", "minLength": 1}, {"type": "boolean"}

# fmt: off
SCRATCH_OPTIONS = {
    "path": _option(_TEXT, "A directory on an XFS file system that is mounted with prjquota."),
    "gres": _option(_TEXT, "The GRES whose count is a job's size in GB.", default="local"),
    "hard_margin_percent": _option({"type": "number", "minimum": 0, "maximum": 1000},
                                   "How far the hard limit is above the request.", default=5),
    "default_gb": _option(_count(0, 10**6), "The size for jobs that ask for none. With 0, they get no directory.",
                          default=0),
    "mail": _option(_FLAG, "Say in a job's mail that it used up its quota.", default=True),
    "mail_template": _option(_TEXT, "A Jinja file on the control node, for that line in the mail."),
    "sample_seconds": _option(_count(1, 3600), "How often a node looks for jobs that are over their quota.",
                              default=10),
    "first_project_id": _option(_count(1, 4_000_000_000), "Jobs get the lowest unused XFS project ids from this on.",
                                default=3_000_000_000),
}
NODE_LIMIT_OPTIONS = {
    "partitions": _option({"type": "array", "items": _TEXT, "minItems": 1}, "The shared partitions."),
    "max_tres_per_user": _option({"type": ["object", "string"]}, "Most TRES in use by one user on each node."),
    "multi_node": _option({"enum": ["reject", "unlimited"]},
                          "For jobs of several nodes: `reject`, or `unlimited` to let them in.", default="reject"),
    "hold_back": _option(_FLAG, "Keep a user's new jobs off a node while they have jobs there that do not count.",
                         default=False),
    "accept": _option({"type": "array", "items": {"enum": list(COSTS)}},
                      f"The costs that do not refuse the plan, out of {', '.join(COSTS)}.", default=[]),
}
PROTECTED_OPTIONS = {
    "qos": _option(_TEXT, "The QOS that all GPU jobs share. It is created if it does not exist."),
    "default": _option({"type": ["integer", "string"]}, "Each user's protected GPUs: a number, or `equal`."),
    "users": _option({"type": "object", "additionalProperties": _count(0, 10**6)},
                     "The users who have another number.", default={}),
    "interval": _option({"type": "number", "minimum": 0.2, "maximum": 600},
                        "Seconds between the balancer's looks at the queue.", default=3),
    "victim_seconds": _option(_count(1, 86400), "Report a victim that Slurm has not preempted after this long.",
                              default=90),
    "reserve_seconds": _option(_count(0, 10**8), "Keep nodes free for an entitled job that has waited this long while "
                               "later jobs passed it.", default=30),
    "postpone": _option(_FLAG, "Move the begin time of jobs beyond the allowance while there is no room for them, so "
                        "that they cannot preempt a job that its owner has just held.", default=True),
}
# fmt: on


def with_defaults(options: Mapping[str, Mapping[str, Any]], given: Mapping[str, Any]) -> dict[str, Any]:
    return {**{name: option["default"] for name, option in options.items() if "default" in option}, **given}


@dataclass(frozen=True)
class NodeLimit:
    partitions: Sequence[str]
    tres: Mapping[str, int]
    allows_multi_node: bool
    hold_back: bool
    accept: Sequence[str]
    path: Path


@dataclass
class Features:
    node_limits: list[NodeLimit] = field(default_factory=list)
    protected: dict[str, Any] = field(default_factory=dict)  # empty if it is off
    scratch: list[dict[str, Any]] = field(default_factory=list)  # each has `hosts` and their `settings`


def parse_features(policy: Mapping[str, Any], problems: list[Problem]) -> Features:
    features = Features(scratch=policy.get("scratch_groups") or [])
    seen: set[str] = set()
    for index, given in enumerate(policy.get("node_limits") or []):
        path = ("node_limits", index)
        if not given or not {"partitions", "max_tres_per_user"} <= given.keys():
            continue  # the schema has reported it
        entry = with_defaults(NODE_LIMIT_OPTIONS, given)
        for place, name in enumerate(entry["partitions"]):
            if name in seen:
                problems.append(Problem((*path, "partitions", place), f"{name} is named twice. Keep one."))
            seen.add(name)
        try:
            tres = amounts(Tres().parse(entry["max_tres_per_user"]))
            if not tres:
                raise BadValue("this sets no limit. Give one, or take the entry out.")
        except BadValue as error:
            problems.append(Problem((*path, "max_tres_per_user"), str(error)))
            continue
        allows = entry["multi_node"] == "unlimited"
        features.node_limits.append(
            NodeLimit(entry["partitions"], tres, allows, entry["hold_back"], entry["accept"], path)
        )
    given = policy.get("protected_gpus") or {}
    if {"qos", "default"} <= given.keys():
        features.protected = _protected(with_defaults(PROTECTED_OPTIONS, given), problems)
    return features


def _protected(entry: dict[str, Any], problems: list[Problem]) -> dict[str, Any]:
    path: Path = ("default",)
    try:
        default = str(entry["default"]).strip().lower()
        if not re.fullmatch(r"equal|[0-9]{1,6}", default):
            raise BadValue(f"{entry['default']!r} is not valid here. Give a number of GPUs, or `equal`.")
        for user in entry["users"]:
            path = ("users", user)
            parse_name(user, keep_case=True)
        path = ("qos",)
        return {
            **entry,
            "qos": parse_qos_name(entry["qos"]),
            "default": default if default == "equal" else int(default),
        }
    except BadValue as error:
        problems.append(Problem(("protected_gpus", *path), str(error)))
        return {}


def scratch_problems(settings: Mapping[str, Any]) -> Iterator[Problem]:
    path, gres = settings.get("path", "/unreported"), settings.get("gres", "local")
    if not re.fullmatch(r"(/[A-Za-z0-9_+-][A-Za-z0-9_.+-]*)+/?", path):
        message = (
            "must be an absolute path below /, of letters, digits and _ . + -, since xfs_quota cannot quote others."
        )
        yield Problem(("scratch", "path"), f"{path!r} {message}")
    if not re.fullmatch(r"[A-Za-z0-9_.-]+(:[A-Za-z0-9_.-]+)?", gres):
        yield Problem(("scratch", "gres"), f"{gres!r} is not the name of a GRES. Write one such as local.")

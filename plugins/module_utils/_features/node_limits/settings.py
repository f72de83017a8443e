"""The variable slurm_policy_node_limits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._model.errors import BadValue, Path, Problem
from ..._model.tres import Tres, amounts
from ..variable import FLAG, TEXT, Variable, option

# What node limits can cost. The plan is refused unless the entry accepts it.
MULTI_NODE, ASSOCIATIONS, PER_USER_TOTAL, PARTITION_QOS = COSTS = (
    "multi_node_jobs",
    "partition_associations",
    "per_user_total",
    "partition_qos",
)

# fmt: off
_OPTIONS = {
    "partitions": option({"type": "array", "items": TEXT, "minItems": 1}, "The shared partitions."),
    "max_tres_per_user": option({"type": ["object", "string"]}, "Most TRES in use by one user on each node."),
    "multi_node": option({"enum": ["reject", "unlimited"]},
                         "For jobs of several nodes: `reject`, or `unlimited` to let them in.", default="reject"),
    "hold_back": option(FLAG, "Keep a user's new jobs off a node while they have jobs there that do not count.",
                        default=False),
    "accept": option({"type": "array", "items": {"enum": list(COSTS)}},
                     f"The costs that do not refuse the plan, out of {', '.join(COSTS)}.", default=[]),
}
# fmt: on
VARIABLE = Variable(
    name="node_limits",
    title="Node limits",
    page="node-limits",
    description="A list of limits for each user on each node of shared partitions.",
    options=_OPTIONS,
    required=("partitions", "max_tres_per_user"),
    is_list=True,
    warnings={
        "node_limits_cost": "Something that holds now does not under a node limit.",
        "node_limits_going": "Generated partitions stay for now, or their removal repeats the end of jobs.",
        "node_limits_site_rule": "A rule of the site's own meets the generated partitions.",
        "node_limits_undefined_nodes": "A shared partition has nodes that slurm.conf does not define.",
        "node_limits_unrouted": "Pending jobs will run without the node limit.",
    },
)


@dataclass(frozen=True)
class NodeLimit:
    partitions: Sequence[str]
    tres: Mapping[str, int]
    allows_multi_node: bool
    hold_back: bool
    accept: Sequence[str]
    path: Path


def parse(given: Sequence[Mapping[str, Any] | None]) -> tuple[list[NodeLimit] | None, list[Problem]]:
    entries, problems = [], []
    seen: set[str] = set()
    for index, entry in enumerate(given):
        path = (VARIABLE.name, index)
        if not entry or not entry.keys() >= set(VARIABLE.required):
            continue  # the schema has reported it
        for place, name in enumerate(entry["partitions"]):
            if name in seen:
                problems.append(Problem((*path, "partitions", place), f"{name} is named twice. Keep one."))
            seen.add(name)
        try:
            entries.append(_node_limit(VARIABLE.with_defaults(entry), path))
        except BadValue as error:
            problems.append(Problem((*path, "max_tres_per_user"), str(error)))
    return entries or None, problems


def _node_limit(entry: Mapping[str, Any], path: Path) -> NodeLimit:
    tres = amounts(Tres().parse(entry["max_tres_per_user"]))
    if not tres:
        raise BadValue("this sets no limit. Give one, or take the entry out.")
    allows_multi_node = entry["multi_node"] == "unlimited"
    return NodeLimit(entry["partitions"], tres, allows_multi_node, entry["hold_back"], entry["accept"], path)

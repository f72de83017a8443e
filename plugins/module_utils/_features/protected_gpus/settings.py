"""The variable slurm_policy_protected_gpus."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._model.errors import BadValue, Path, Problem
from ..._model.names import parse_name, parse_qos_name
from ..variable import FLAG, TEXT, Variable, count, option

# fmt: off
_OPTIONS = {
    "qos": option(TEXT, "The QOS that all GPU jobs share. It is created if it does not exist."),
    "default": option({"type": ["integer", "string"]}, "Each user's protected GPUs: a number, or `equal`."),
    "users": option({"type": "object", "additionalProperties": count(0, 10**6)},
                    "The users who have another number.", default={}),
    "interval": option({"type": "number", "minimum": 0.2, "maximum": 600},
                       "Seconds between the balancer's looks at the queue.", default=3),
    "victim_seconds": option(count(1, 86400), "Report a victim that Slurm has not preempted after this long.",
                             default=90),
    "reserve_seconds": option(count(0, 10**8), "Keep nodes free for an entitled job that has waited this long while "
                              "later jobs passed it.", default=30),
    "postpone": option(FLAG, "Move the begin time of jobs beyond the allowance while there is no room for them, so "
                       "that they cannot preempt a job that its owner has just held.", default=True),
}
# fmt: on
VARIABLE = Variable(
    name="protected_gpus",
    title="Protected GPUs",
    page="protected-gpus",
    description="The QOS and the allowances of protected GPUs.",
    options=_OPTIONS,
    required=("qos", "default"),
    warnings={
        "gpus_by_hand": "Without systemd, you have to start or restart the balancer.",
        "gpus_crowded_out": "Protected jobs can take all CPUs or memory of a node.",
        "gpus_in_other_qos": "Users can get GPUs under a QOS that is never preempted.",
        "gpus_old_qos_preempts": "A QOS that no longer protects GPUs still preempts within itself.",
        "gpus_preempted_from_above": "Another QOS preempts protected jobs too.",
        "gpus_unknown_user": "An allowance is for a user whom Slurm lacks.",
    },
)
PATH = (VARIABLE.name,)


@dataclass(frozen=True)
class Protection:
    """The balancer's settings file has these fields, in this order."""

    users: Mapping[str, int]
    interval: float
    victim_seconds: int
    reserve_seconds: int
    postpone: bool
    qos: str
    default: int | str  # a number, or "equal"


def parse(given: Mapping[str, Any]) -> tuple[Protection | None, list[Problem]]:
    if not given.keys() >= set(VARIABLE.required):
        return None, []  # the schema has reported it
    entry = VARIABLE.with_defaults(given)
    place: Path = ("default",)
    try:
        entry["default"] = _allowance(entry["default"])
        for user in entry["users"]:
            place = ("users", user)
            parse_name(user, keep_case=True)
        place = ("qos",)
        entry["qos"] = parse_qos_name(entry["qos"])
    except BadValue as error:
        return None, [Problem((*PATH, *place), str(error))]
    return Protection(**{name: entry[name] for name in _OPTIONS}), []


def _allowance(given: object) -> int | str:
    text = str(given).strip().lower()
    if text == "equal":
        return text
    if not re.fullmatch(r"[0-9]{1,6}", text):
        raise BadValue(f"{given!r} is not valid here. Give a number of GPUs, or `equal`.")
    return int(text)

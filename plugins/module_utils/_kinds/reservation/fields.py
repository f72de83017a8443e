"""A reservation's fields, and what a declaration of them must be like."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from ..._model.conf_values import ExactName, Hosts, Members
from ..._model.dates import moment
from ..._model.errors import BadValue, suggestion
from ..._model.fields import Field, by_name
from ..._model.notation import hosts
from ..._model.objects import ACCOUNT, PARTITION, Values
from ..._model.releases import (
    RESERVATIONS_CAN_HOLD_GRES,
    RESERVATIONS_HAVE_COMMENTS,
    SUPPORTED,
    USERS_CAN_DELETE_RESERVATIONS,
)
from ..._model.tres import amounts, canonical
from ..._model.values import UNSET, Count, Duration, ValueType, clock, items, joined
from ..._model.vocabulary import Flags
from ..license import counts_in, parse_license
from ..limits import TRES
from .schedule import REPEATS

ALL = "ALL"
# Slurm sets these by how a reservation was made.
IMPLIED_FLAGS = ("spec_nodes", "all_nodes", "part_nodes", "force_start")
_FLAGS = {
    **dict.fromkeys(("any_nodes", "flex", "ignore_jobs", "magnetic", "maint", "no_hold_jobs_after_end"), SUPPORTED),
    **dict.fromkeys(("overlap", "replace", "replace_down", "static"), SUPPORTED),
    "user_delete": USERS_CAN_DELETE_RESERVATIONS,
}
_OTHER_SPELLINGS = {"license_only": "any_nodes", "maintenance": "maint", "static_alloc": "static"}
_YEARS = range(1971, 2200)


class _Moment(ValueType):
    json_types = ("string", "integer")
    is_date = True

    def __init__(self, keeps_dates: bool = False) -> None:
        self._keeps_dates = keeps_dates
        self.summary = "A time such as 2027-03-02T08:00:00, or a date, in the controller's time zone."

    def _parse(self, value: object) -> str:
        when = datetime.fromtimestamp(moment(value))
        if when.year not in _YEARS:
            raise BadValue(f"{value} is in the year {when.year}. Correct that.")
        return when.date().isoformat() if self._keeps_dates and ":" not in str(value) else when.isoformat()


class _Length(Duration):
    def __init__(self) -> None:
        super().__init__(step=1)
        self.summary += " Slurm takes `unlimited` as 365 days."

    def parse(self, value: object) -> str:
        length = super().parse("365-0" if str(value).lower() in ("unlimited", "infinite") else value)
        if length == clock(0):
            raise BadValue("a reservation takes some time. Write how long it lasts.")
        return length


class _Repeat(ValueType):
    summary = f"One of {', '.join(f'`{word}`' for word in REPEATS)}."

    def _parse(self, value: object) -> str:
        if str(value).lower() not in REPEATS:
            raise BadValue(f"{value!r} is not a way to repeat.{suggestion(str(value), REPEATS) or f' {self.summary}'}")
        return str(value).lower()


class _Flags(Flags):
    def _parse(self, value: object) -> str:
        words = [_OTHER_SPELLINGS.get(word.lower(), word.lower()) for word in self._words(value)]
        if repeat := next((word for word in words if word in REPEATS), ""):
            raise BadValue(f"take {repeat} out of the flags, and write `repeat: {repeat}`.")
        if "purge_comp" in words:
            raise BadValue('take purge_comp out of the flags, and write `purge_comp: "00:05:00"`.')
        if "time_float" in words:
            raise BadValue("a reservation with time_float has no times to hold it to. Make it with scontrol.")
        return joined(word for word in words if word not in IMPLIED_FLAGS)


class _Licenses(ValueType):
    summary = "A map of licenses to counts, such as {matlab: 10}, or the same as `matlab:10`."
    json_types = ("object", "array", "string", "integer")

    def _parse(self, value: object) -> str:
        if isinstance(value, dict):
            pairs = list(value.items())
        else:
            given = value if isinstance(value, list) else str(value).split(",")
            pairs = [(name, count or 1) for name, __, count in (str(item).strip().partition(":") for item in given)]
        counts = {parse_license(name): _POSITIVE.parse(count) for name, count in pairs}
        if len(counts) < len(pairs):
            raise BadValue("a license is given twice. Remove one.")
        return joined(f"{name}:{count}" for name, count in counts.items() if count)

    def read(self, text: str) -> str:
        return joined(f"{name}:{count}" for name, count in counts_in(text).items())

    def show(self, value: str) -> Any:
        return dict(counts_in(value)) or UNSET


class _Positive(Count):
    summary = "A whole number, 1 or more."

    def _parse(self, value: object) -> str:
        count = super()._parse(value)
        if count == "0":
            raise self._unfit(value)
        return count


class _Line(ValueType):
    summary = "One line of text."

    def _means_unset(self, value: object) -> bool:
        return value in (UNSET, -1)

    def _parse(self, value: object) -> str:
        if not isinstance(value, str):
            raise BadValue(f"YAML read this as {value!r}, not as text. Put it in quotes.")
        if not value.isprintable():
            raise self._unfit(value)
        return value

    def show(self, value: str) -> Any:
        return value or UNSET


_POSITIVE = _Positive()
_DELAY = Duration(step=1, blank=clock(0))
_SHUTS_OUT = "With a minus before each, all but these."

# fmt: off
FIELDS = by_name(
    Field("start", "StartTime start_time", _Moment(), "When it begins. If it repeats, the first time.",
          required=True, moves=True),
    Field("duration", "Duration", _Length(), "How long it lasts, by the clock on the wall.", required=True),
    Field("repeat", "repeat", _Repeat(), "How it repeats."),
    Field("until", "until", _Moment(keeps_dates=True), "The last day or time at which one that repeats may begin."),
    Field("nodes", "Nodes", Hosts(everything=ALL), "The nodes, or ALL."),
    Field("node_count", "NodeCnt node_cnt", _POSITIVE, "How many nodes Slurm is to pick."),
    Field("core_count", "CoreCnt core_cnt cores", _POSITIVE, "How many cores it holds in all, and not whole nodes."),
    Field("partition", "PartitionName", ExactName("a partition"),
          "Where Slurm picks nodes or cores. Without a count, all of its nodes.", refers=PARTITION, loose=True),
    Field("features", "Features", _Line(), "What the nodes that Slurm picks must have, as in --constraint."),
    Field("tres", "TRES", TRES, "The GRES that it holds. cpu, node and license/NAME stand for the fields of their own.",
          needs=RESERVATIONS_CAN_HOLD_GRES),
    Field("licenses", "Licenses", _Licenses(), "The licenses that it holds."),
    Field("users", "Users", Members("logins", keep_case=True), f"Who may use it. {_SHUTS_OUT}"),
    Field("groups", "Groups", Members("Unix groups", keep_case=True), "Whose members may use it, in place of users.",
          names_groups=True),
    Field("accounts", "Accounts", Members("accounts"), f"Under which accounts jobs may use it. {_SHUTS_OUT}",
          refers=ACCOUNT, loose=True),
    Field("flags", "Flags", _Flags("a reservation's flag", _FLAGS), "The exact set. user_delete needs Slurm 24.05."),
    Field("purge_comp", "purge_comp", _DELAY, "Slurm ends it once it has had no job for this long."),
    Field("max_start_delay", "MaxStartDelay", _DELAY,
          "For how long jobs that have --signal=R may reach into it, until they are preempted."),
    Field("comment", "Comment", _Line(), "What it is for.", needs=RESERVATIONS_HAVE_COMMENTS),
)
END = Field("end", "EndTime end_time", _Moment(), "When it ends, in place of duration. If it repeats, the first time.")
# fmt: on

SCHEDULE = ("start", "duration", "repeat", "until")
SIZES = ("nodes", "node_count", "core_count", "tres")


def is_in_part(values: Values) -> bool:
    """Whether it holds cores or GRES, and not whole nodes."""
    return "core_count" in values or "tres" in values


def is_picked(values: Values) -> bool:
    """Whether Slurm chooses nodes, cores or GRES for it, which it does within one partition."""
    return "node_count" in values or is_in_part(values)


def has_nodes(values: Values) -> bool:
    return any(values.get(name) for name in (*SIZES, "partition"))


def named_nodes(values: Values) -> set[str]:
    return set() if values.get("nodes") == ALL else set(hosts(values.get("nodes", "")))


def has_flag(values: Values, *flags: str) -> bool:
    return not set(flags).isdisjoint(items(values.get("flags", "")))


def shares_nodes(values: Values) -> bool:
    return has_flag(values, "maint", "overlap")


def may_overlap(one: Values, other: Values) -> bool:
    return shares_nodes(one) or shares_nodes(other)


def fold(given: Values) -> Values:
    """One form for what can be said in several ways."""
    values = dict(given)
    for name in ("start", "duration"):
        if values.get(name) == "":
            raise BadValue(f"a reservation always has a {name}. Give one, or leave the key out.")
    if end := values.pop("end", ""):
        values["duration"] = _duration_up_to(end, values)
    if values.get("tres"):
        _spread_tres(values)
    if values.get("partition") and values.get("nodes") == ALL:
        values["nodes"] = ""
    elif values.get("nodes") == ALL:
        values["partition"] = ""  # or Slurm would take only the nodes of one that it had
    if values.get("licenses") and values.get("flags") and "start" in values and not has_nodes(values):
        values["flags"] = without(values["flags"], ["any_nodes"])  # which one without nodes always has
    if fault := next(contradictions(values), ""):
        raise BadValue(fault)
    return values


def without(members: str, going: Iterable[str]) -> str:
    return joined(set(items(members)).difference(going))


def _duration_up_to(end: str, values: Values) -> str:
    if "start" not in values or "duration" in values:
        raise BadValue("`end` needs `start`, and stands in place of `duration`. Give start, and one of the two.")
    length = datetime.fromisoformat(end) - datetime.fromisoformat(values["start"])
    if length.total_seconds() <= 0:
        raise BadValue(f"it would end at {end}, which is not after its start. Correct one of the two.")
    return clock(int(length.total_seconds()))


def _spread_tres(values: dict[str, str]) -> None:
    counts = amounts(values["tres"])
    licenses = joined(f"{name.partition('/')[2]}:{count}" for name, count in counts.items() if "license/" in name)
    own = {"core_count": str(counts.get("cpu", "")), "node_count": str(counts.get("node", "")), "licenses": licenses}
    for name, value in own.items():
        if value and name in values:
            raise BadValue(f"`tres` says what {name} does. Keep one of the two.")
        if value:
            values[name] = value
    for name, count in counts.items():
        if not count or not (name in ("cpu", "node") or name.startswith(("gres/", "license/"))):
            raise BadValue(f"a reservation cannot hold {name}={count}. It takes cpu, node, gres/NAME and license/NAME.")
    values["tres"] = canonical({name: count for name, count in counts.items() if name.startswith("gres/")})


def contradictions(values: Values) -> Iterator[str]:
    """What Slurm refuses on any cluster."""
    for one, other in (("users", "groups"), ("nodes", "node_count")):
        if values.get(one) and values.get(other):
            yield f"it would have both {one} and {other}. Leave one out, or write `unset` for it."
    for name in ("users", "accounts"):
        if len({member.startswith("-") for member in items(values.get(name, ""))}) > 1:
            yield f"{name} has some with a minus and some without. Name either who may use it, or who may not."
    is_counted = any(map(values.get, ("node_count", "core_count", "tres")))
    if is_counted and (values.get("nodes") == ALL or (has_flag(values, "any_nodes") and not values.get("nodes"))):
        yield "a count of nodes, cores or GRES goes with neither `nodes: ALL` nor the flag any_nodes. Take one out."
    is_fixed = (
        values.get("nodes") or values.get("core_count") or values.get("tres") or has_flag(values, "static", "maint")
    )
    if has_flag(values, "replace", "replace_down") and is_fixed:
        yield "the flags replace and replace_down go only with a node_count, and not with maint or static."

"""What slurmctld shows of reservations, and what that means beside the schedules that they were given."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache

from ..._model.cluster import Live
from ..._model.declared import DUE, OVERDUE, Declared
from ..._model.errors import counted, listed
from ..._model.notation import hosts, ranged
from ..._model.notices import Notice
from ..._model.objects import RESERVATION, Key, Values, overlaid
from ..._model.record import Entry
from ..._model.releases import RESERVED_CORES_ARE_PICKED_AS_FOR_A_JOB
from ..._model.tres import amounts, canonical
from ..._model.values import items, joined
from ..kind import Moment
from ..reading import Database
from .fields import ALL, FIELDS, IMPLIED_FLAGS, SCHEDULE, has_nodes, is_in_part, is_picked, without
from .schedule import REPEATS, Schedule, has_ended, has_schedule, held_slot, wall

_LINE = re.compile(r"^ReservationName=(.*?) (StartTime=.*?)(?: Comment=(.*?))? *$", re.M)
_AS_SHOWN = ("partition", "features", "licenses", "users", "groups", "accounts", "max_start_delay")
_WITHOUT_FIELD = ("BurstBuffer", "QOS", "AllowedPartitions", "Watts")


def shown_reservations(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """The name and the settings of each, out of `scontrol --oneliner show reservation`."""
    for name, rest, comment in _LINE.findall(text):
        pairs = re.findall(r"(?:^| +)([A-Z]\w+)=(.*?)(?= +[A-Z]\w+=|$)", rest)
        yield name, {**{key: value for key, value in pairs if value not in ("(null)", "n/a")}, "Comment": comment}


def read(database: Database) -> Live:
    """`details` has what Slurm holds now: the times, the repeat flag, the nodes, and the counts."""
    objects, details, odd = {}, {}, []
    cpus = cache(lambda: dict(re.findall(r"^NodeName=(\S+) .*?CPUTot=([0-9]+)", database.shown("node"), re.M)))
    for name, shown in shown_reservations(database.shown("reservation")):
        key, flags = Key(RESERVATION, name), items(shown.get("Flags", "").lower())
        details[key] = {
            "start": shown["StartTime"],
            "end": shown["EndTime"],
            "repeat": next((flag for flag in flags if flag in REPEATS), ""),
            "nodes": ranged(hosts(shown.get("Nodes", ""))),
            "node_count": shown["NodeCnt"],
            "core_count": shown["CoreCnt"],
        }
        if "time_float" in flags or not shown["EndTime"][:1].isdigit() or any(map(shown.get, _WITHOUT_FIELD)):
            details[key]["odd"] = "yes"
            odd.append(name)
        else:
            has_cores = "NodeName" in shown
            if not has_cores and not RESERVED_CORES_ARE_PICKED_AS_FOR_A_JOB.holds_on(database.facts.controller_version):
                whole = sum(int(cpus().get(node, 0)) for node in hosts(details[key]["nodes"]))
                has_cores = amounts(shown.get("TRES", "")).get("cpu", whole) < whole
            objects[key] = _values(shown, flags, details[key], has_cores)
    note = f"{counted(len(odd), 'reservation')} with time_float, or with {' or '.join(_WITHOUT_FIELD)}: {listed(odd)}."
    return Live(objects, details=details, unexpressed=(note,) if odd else ())


def _values(shown: Mapping[str, str], flags: Sequence[str], details: Values, has_cores: bool) -> Values:
    values = {name: FIELDS[name].type.read(shown.get(FIELDS[name].key, "")) for name in _AS_SHOWN}
    values.update(start=details["start"], duration=held_slot(details).duration, repeat=details["repeat"])
    values["comment"] = shown["Comment"].strip()
    values["tres"] = canonical(
        {name: count for name, count in amounts(shown.get("TRES", "")).items() if "gres/" in name}
    )
    if has_cores and not values["tres"]:
        values["core_count"] = details["core_count"]
    if "part_nodes" in flags:
        pass  # the partition says it all
    elif "spec_nodes" in flags or "all_nodes" in flags:
        values["nodes"] = ALL if "all_nodes" in flags else details["nodes"]
    elif details["nodes"] and not has_cores:
        values["node_count"] = details["node_count"]
    purge = next((flag for flag in flags if flag.startswith("purge_comp")), "")
    values["purge_comp"] = purge.partition("=")[2]
    values["flags"] = joined(set(flags).difference(IMPLIED_FLAGS, REPEATS, [purge]))
    if not details["nodes"]:
        values["flags"] = without(values["flags"], ["any_nodes"])
    return overlaid(values, {})


def interpret(live: Live, given: Mapping[Key, Sequence[Values]], now: int) -> Live:
    """One that has ended, and only waits for Slurm to purge it, counts as gone."""
    objects, due, time = dict(live.objects), dict(live.due), wall(now)
    for key, values in live.objects.items():
        if key.kind != RESERVATION:
            continue
        details, known = live.details[key], given.get(key, ())
        if has_ended(details, time):
            del objects[key]
            continue
        schedule, note = _as_scheduled(values, details, known, time)
        objects[key] = overlaid(_as_chosen(values, details, known), schedule)
        if note:
            due[key] = note
    return replace(live, objects=objects, due=due)


def as_held(details: Values) -> Values:
    """Slurm has no `until`. Without its flag it has one slot, though that may be the last of a declared schedule."""
    if details["repeat"]:
        return {"until": ""}
    return {"start": details["start"], "duration": held_slot(details).duration, "repeat": "", "until": ""}


def _as_chosen(values: Values, details: Values, known: Sequence[Values]) -> Values:
    """Slurm shows all that it has picked, whichever part of that it was told."""
    given = next(filter(has_nodes, known), None)
    if given is None:
        return values
    patch: dict[str, str] = {}
    # With GRES, it takes more cores if it sees fit.
    cores = given.get("core_count", "")
    if cores == details["core_count"] or (cores and "tres" in values and int(cores) < int(details["core_count"])):
        patch.update(core_count=cores, node_count="")
    if given.get("node_count") and "nodes" not in values and is_in_part({**values, **patch}):
        patch["node_count"] = details["node_count"]
    if given.get("tres") and amounts(given["tres"]).items() <= amounts(values.get("tres", "")).items():
        patch["tres"] = given["tres"]  # beside a GRES with a type, it shows the one without
    return overlaid(values, patch)


def _as_scheduled(values: Values, details: Values, known: Sequence[Values], now: datetime) -> tuple[Values, str]:
    """The first schedule that Slurm is keeping to, and a note if Slurm would now go on beyond its `until`."""
    held, flag = held_slot(details), details["repeat"]
    for names in (SCHEDULE, ("start", "repeat", "until")):  # somebody may have changed only the duration
        for given in known:
            stated = overlaid(values, {name: given[name] for name in names if name in given})
            schedule = Schedule.of(stated)
            if flag not in ("", schedule.repeat) or not schedule.is_at(held, flag, now):
                continue
            found = {name: stated.get(name, "") for name in SCHEDULE}
            if flag == schedule.flag_for(held) and (flag or held.start <= max(schedule.last_start, now)):
                return found, ""
            if flag:
                return {**found, "until": ""}, f"{DUE}: Slurm must stop repeating it, as `until` is {stated['until']}"
    return {}, ""


def resolve(declared: Declared, moment: Moment) -> Declared:
    """Without those that are over, and with the partition that Slurm would fill in."""
    present, ended, warnings, now = dict(declared.present), dict(declared.ended), [], wall(moment.now)
    for key, given in declared.present.items():
        if key.kind != RESERVATION:
            continue
        values, exists = overlaid(moment.as_found(key), given), key in moment.live.objects
        if not has_schedule(values) or not _is_over(values, exists, now):
            present[key] = _with_its_partition(given, values, moment)
            continue
        del present[key]
        message = f"{key} is over, and is not made again. It can be deleted from the inventory."
        if exists and (moment.mine.get(key, Entry()).created or key in moment.live.due):
            ended[key] = f"{OVERDUE}: it is over, but Slurm still has it"
        elif exists:
            message = f"{key} is over, so this line does nothing. Slurm has another of that name, which stays."
        warnings.append(Notice("reservation_over", declared.path(key), message, (key.name,)))
    return replace(declared, present=present, ended=ended).with_findings(warnings=warnings)


def _with_its_partition(given: Values, values: Values, moment: Moment) -> Values:
    """Slurm picks in the partition that it was found with, or else in the default one."""
    if given.get("partition"):
        return {**given, "nodes": ""} if values.get("nodes") == ALL else given  # which then means the partition's
    if not is_picked(values):
        return given
    default = next((other.name for other, shown in moment.live.running.items() if "default" in shown), "")
    return {**given, "partition": values.get("partition") or default}


def _is_over(values: Values, exists: bool, now: datetime) -> bool:
    schedule = Schedule.of(values)
    slot = schedule.current(now)
    if slot is None:
        return schedule.start <= now  # one that has no slot at all is an error
    # Slurm may have purged its last slot.
    return "purge_comp" in values and not exists and slot.start <= now and not schedule.flag_for(slot)

"""The commands for reservations. order.py sees to it that only what Slurm can change in place is modified."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta

from ..._model.command import Command
from ..._model.objects import Key, Values, differing, overlaid
from ..._model.steps import Create, Delete, Modify
from ..._model.values import clock, items
from ..writing import Destination
from .fields import ALL, FIELDS, has_nodes, is_in_part
from .schedule import Schedule, Slot, has_ended, held_slot, is_late, wall

_PLAIN = ("partition", "features", "tres", "licenses", "users", "groups", "accounts", "max_start_delay", "comment")
_SIZES = ("nodes", "node_count", "core_count")
_FIXED = ("partition", "features", "tres", "core_count")
_LASTING_FLAGS = frozenset(("overlap", "replace", "replace_down", "no_hold_jobs_after_end"))
# For some seconds after slurmctld has started, it picks no node.
_EARLY = ("invalid account", "invalid license", "nodes are busy", "node configuration is not available")
_UPDATE_TOLERANCE = timedelta(seconds=30)  # an update takes a start that is up to a minute old


def _scontrol(verb: str, key: Key, words: list[str]) -> Command:
    return Command(["scontrol", verb, f"ReservationName={key.name}", *words], early=_EARLY if words else ())


def _times(slot: Slot, now: datetime) -> list[str]:
    """With an end and not a duration, which would count an hour of daylight saving."""
    return [f"StartTime={'now' if is_late(slot, now) else slot.start.isoformat()}", f"EndTime={slot.end.isoformat()}"]


def _creation(key: Key, values: Values, now: datetime) -> Command:
    schedule = Schedule.of(values)
    slot = schedule.to_create(now)
    if slot is None:
        raise ValueError(f"{key} is over")  # the review refuses that
    flags = [*items(values.get("flags", "")), schedule.flag_for(slot)]
    words = [f"{FIELDS[name].key}={values[name]}" for name in (*_SIZES, *_PLAIN) if name in values]
    if not has_nodes(values):
        flags.append("any_nodes")
    elif not is_in_part(values) and "nodes" not in values and "node_count" not in values:
        words.append(f"Nodes={ALL}")
        flags.append("part_nodes")
    if "purge_comp" in values:
        flags.append(f"purge_comp={values['purge_comp']}")
    if any(flags):
        words.append(f"Flags={','.join(filter(None, flags))}")
    return _scontrol("create", key, [*_times(slot, now), *words])


def update_words(before: Values, after: Values, details: Values, now: datetime) -> list[str] | None:
    """None if Slurm cannot make this change in place."""
    patch = differing(before, after)
    times = _new_times(Schedule.of(after), details, now)
    if times is None or _is_fixed(before, after, patch):
        return None
    slot, words = times
    for name in (name for name in (*_SIZES, *_PLAIN) if name in patch):
        words.append(f"{FIELDS[name].key}={patch[name] or (clock(0) if name == 'max_start_delay' else '')}")
    old = {*items(before.get("flags", "")), details["repeat"]} - {""}
    new = {*items(after.get("flags", "")), Schedule.of(after).flag_for(slot)} - {""}
    if (
        not _LASTING_FLAGS.isdisjoint(old - new)
        or {"maint", "static"} <= new - old
        or {"replace", "replace_down"} <= new
    ):
        return None
    flags = [*(f"-{flag}" for flag in sorted(old - new)), *(f"+{flag}" for flag in sorted(new - old))]
    if "purge_comp" in patch:
        flags.append(f"+purge_comp={patch['purge_comp']}" if patch["purge_comp"] else "-purge_comp")
    return [*words, f"Flags={','.join(flags)}"] if flags else words


def _is_fixed(before: Values, after: Values, patch: Values) -> bool:
    if not patch.keys().isdisjoint(_FIXED):
        return True
    for name in ("nodes", "node_count"):
        if name in patch and (is_in_part(before) or name not in before or name not in after):
            return True
    # In an update, a minus takes a member out of the list.
    lists = (values.get(name, "") for name in ("users", "accounts") if name in patch for values in (before, after))
    return any(members.startswith("-") for members in lists)


def _new_times(schedule: Schedule, details: Values, now: datetime) -> tuple[Slot, list[str]] | None:
    """The slot that Slurm is to hold, and the words that move it there. None if it has begun, and so cannot move."""
    held, current, slot = held_slot(details), schedule.current(now), schedule.to_create(now)
    if current is None or slot is None:
        return None
    is_kept = held.start <= max(schedule.last_start, now) and schedule.is_at(held, schedule.flag_for(current), now)
    if is_kept:
        return held, []
    if held.start > now:
        is_too_old = not is_late(slot, now) and slot.start < now - _UPDATE_TOLERANCE
        return None if is_too_old else (slot, _times(slot, now))
    if held.start == current.start or (current.start <= now and not schedule.flag_for(current)):
        return current, [f"EndTime={current.end.isoformat()}"]
    return None


def create(step: Create, destination: Destination) -> Iterator[Command]:
    now = wall(destination.now)
    for key, values in step.objects.items():
        details = destination.details.get(key)
        if details and has_ended(details, now):
            yield _scontrol("delete", key, [])
        yield _creation(key, values, now)


def modify(step: Modify, destination: Destination) -> Iterator[Command]:
    now = wall(destination.now)
    for key, patch in step.patches.items():
        before = step.before[key]
        if words := update_words(before, overlaid(before, patch), destination.details[key], now):
            yield _scontrol("update", key, words)


def delete(step: Delete, destination: Destination) -> Iterator[Command]:
    return (_scontrol("delete", key, []) for key in step.keys)

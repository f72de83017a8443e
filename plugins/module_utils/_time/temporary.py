"""Temporary entries, as fields on top of the ordinary policy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .._model.declared import Declared
from .._model.errors import Problem, suggestion
from .._model.objects import ASSOCIATION, QOS, Key, State, Values, is_delta, overlaid
from .._model.timeline import Temporary
from .._model.tres import amounts, canonical
from .lists import is_access_list, with_delta

_FROM_A_LIST = ("unix_groups", "users_from")


def fitted(entries: Sequence[Temporary], base: Declared, ordinary: State) -> list[Temporary]:
    """A user who is named without partitions stands for the associations that they have in that account.

    Of those who come from a group or a roster, one who is declared absent is left out.
    """
    theirs: defaultdict[Key, list[Key]] = defaultdict(list)
    for key in ordinary:
        if key.kind == ASSOCIATION:
            theirs[key._replace(partition="")].append(key)

    def meant_by(key: Key, own: Declared) -> Sequence[Key]:
        path = own.path(key)
        if key.kind != ASSOCIATION or path[-2] == "partitions":
            return [key]
        if base.is_absent(key) and not set(path).isdisjoint(_FROM_A_LIST):
            return []
        return theirs.get(key, [key])

    result = []
    for entry in entries:
        own = entry.declared
        origin = {meant: key for key in own.present for meant in meant_by(key, own)}
        declared = replace(
            own,
            present={meant: own.present[key] for meant, key in origin.items()},
            paths={meant: own.path(key) for meant, key in origin.items()},
            field_paths={
                (meant, name): own.path(key, name) for meant, key in origin.items() for name in own.present[key]
            },
        )
        tres_given = {
            (meant, name): entry.tres_given[key, name]
            for meant, key in origin.items()
            for name in own.present[key]
            if (key, name) in entry.tres_given
        }
        result.append(replace(entry, declared=declared, tres_given=tres_given))
    return result


def against_absent(entry: Temporary, base: Declared) -> Iterator[Problem]:
    for key in entry.declared.present:
        if base.is_absent(key):
            message = f"{entry} names {key}, which is declared absent. Take it out of the entry, or end the entry."
            yield Problem(entry.declared.path(key), message)


def set_on(key: Key, values: Values, entries: Sequence[Temporary]) -> dict[str, str]:
    """The fields that these entries set on an object that has `values`, as they are afterwards."""
    settings = [(entry, name, value) for entry in entries for name, value in entry.declared.present[key].items()]
    patch: dict[str, str] = {}
    # An exact list comes first, so that qos_add extends it.
    for entry, name, value in sorted(settings, key=lambda setting: is_delta(setting[2])):
        below = patch.get(name, values.get(name, ""))
        if is_access_list(key, name) and is_delta(value):
            value = with_delta(below, value)
        elif (key, name) in entry.tres_given:
            kept = {tres: count for tres, count in amounts(below).items() if tres not in entry.tres_given[key, name]}
            value = canonical({**kept, **amounts(value)})
        patch[name] = value
    return patch


def emptied_list(key: Key, values: Values, entries: Sequence[Temporary]) -> Iterator[Problem]:
    """qos_remove must leave something of an exact list of QOS. Without one, the parent's list would hold."""
    exact = values.get("qos", "") if is_access_list(key, "qos") else ""
    removing = [entry for entry in entries if is_delta(entry.declared.present[key].get("qos", ""))] if exact else []
    if removing and not is_delta(exact) and is_delta(set_on(key, values, entries)["qos"]):
        message = (
            f"{removing[-1]} takes the last QOS from {key}, and Slurm would then give it those of its parent. "
            "Add another QOS, or stop its jobs with grp_submit_jobs: 0."
        )
        yield Problem(removing[-1].declared.path(key, "qos"), message)


def by_object(entries: Sequence[Temporary]) -> Mapping[Key, list[Temporary]]:
    naming: dict[Key, list[Temporary]] = {}
    for entry in entries:
        for key in entry.declared.present:
            naming.setdefault(key, []).append(entry)
    return naming


def patches_of(entries: Sequence[Temporary], ordinary: State) -> tuple[dict[Key, Values], list[Problem]]:
    """For each object that these entries name: the fields that they set."""
    naming = by_object(entries)
    models = {key: (model, entry) for entry in entries for key, model in entry.models.items()}
    problems = []

    def patch_of(key: Key, copies: Sequence[Key]) -> Values:
        inherited: Values = {}
        if key in models:
            model, entry = models[key]
            path = (*entry.declared.path(key), "like")
            if model in (key, *copies):
                problems.append(Problem(path, f"{key} would be like itself. Name another QOS."))
            elif model in ordinary or model in naming:
                inherited = fields_to_copy(overlaid(ordinary.get(model, {}), patch_of(model, [*copies, key])))
            else:
                problems.append(Problem(path, no_such_model(model, ordinary)))
        return {**inherited, **set_on(key, {**ordinary.get(key, {}), **inherited}, naming.get(key, ()))}

    for key, theirs in naming.items():
        problems.extend(emptied_list(key, ordinary.get(key, {}), theirs))
    return {key: patch_of(key, ()) for key in naming}, problems


def fields_to_copy(model: Values) -> dict[str, str]:
    return {name: value for name, value in model.items() if name != "description"}


def no_such_model(model: Key, state: State) -> str:
    hint = suggestion(model.name, [key.name for key in state if key.kind == QOS])
    return f"{model} does not exist.{hint or ' Declare it, or name another.'}"

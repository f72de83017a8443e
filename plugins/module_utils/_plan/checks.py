"""What is wrong with a target, given the live cluster. Faults that the cluster already has are not held against it.

Here are the checks that hold for every kind of object. Each kind's file has its own.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import cache

from .._kinds.kind import Proposal
from .._kinds.registry import FIELDS, KINDS, references
from .._model.cluster import Facts, Live
from .._model.declared import Declared
from .._model.errors import Problem, listed, suggestion
from .._model.fields import Field
from .._model.generated import is_generated_qos
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, USER, Key
from .._model.releases import SUPPORTED, Difference, release
from .._model.tres import tres_suggestion
from .._model.values import items
from .._model.vocabulary import Vocabulary
from .existence import DECLARED_ABSENT, DROPPED, UNDECLARED
from .lineage import taken_along
from .newer import unknown_to_anyone

_Removed = Mapping[Key, str]  # with the reason
_WITH_LOOSE_FIELDS = {kind for kind, fields in FIELDS.items() if any(field.loose for field in fields.values())}


def problems_of(proposal: Proposal, removed: _Removed) -> list[Problem]:
    values = list(_unsupported(proposal))
    structure = [*_missing(proposal, removed), *_still_needed(proposal, removed), *_sharing_a_path(proposal, removed)]
    for kind in KINDS.values():
        values += kind.checks.values(proposal)
        structure += kind.checks.structure(proposal)
        structure += kind.checks.cycles(proposal.declared, proposal.objects, proposal.live.objects)
    if structure:
        return values + structure
    for kind in KINDS.values():
        values += kind.checks.inheritance(proposal)
    return values


def offline_problems(declared: Declared, newer_values: Collection[str] = ()) -> list[Problem]:
    """What is wrong on any cluster."""
    problems = [*declared.problems, *unknown_to_anyone(declared, newer_values)]
    for kind in KINDS.values():
        problems += kind.checks.cycles(declared, declared.present, {})
        problems += kind.checks.offline(declared)
    for key, values in declared.present.items():
        for name, __, other in references(key, values, with_loose=True):
            if other in declared.absent:
                problems.append(Problem(declared.path(key, name), _would_go(other, DECLARED_ABSENT)))
    return problems


def _would_go(key: Key, reason: str) -> str:
    return f"{key} would be removed ({reason}). Keep it, or take it out here."


def _sharing_a_path(proposal: Proposal, removed: _Removed) -> Iterator[Problem]:
    for going, staying in taken_along(removed, proposal.live):
        yield Problem(
            proposal.declared.path(going),
            f"Removing {going} would remove {staying} too. Slurm up to 24.11.1 has left the old name in its Lineage "
            f"when that user was renamed. Keep {going.user} with grp_submit_jobs: 0, or remove both and add "
            f"{staying.user} again in a later run.",
        )


def _exists(proposal: Proposal, key: Key) -> bool:
    """A user who has only a row in slurmdbd can still be named as a coordinator."""
    if key in proposal.objects:
        return True
    return key.kind == USER and (key in proposal.live.dormant or key in proposal.live.elsewhere)


def _unsupported(proposal: Proposal) -> Iterator[Problem]:
    @cache
    def messages(kind: str, name: str, value: str) -> list[str]:
        return list(_why_unsupported(FIELDS[kind][name], value, proposal.facts))

    for key, values in proposal.declared.present.items():
        for name, value in values.items():
            for message in messages(key.kind, name, value):
                yield proposal.problem(key, name, message)


def _why_unsupported(field: Field, value: str, facts: Facts) -> Iterator[str]:
    """The field, the words or the TRES that this cluster lacks."""
    if value and not field.needs.holds_on(facts.version):
        yield _too_new(field.name, field.needs, facts)
    elif isinstance(field.type, Vocabulary):
        for word in items(value):
            needs = field.type.known.get(word, SUPPORTED)
            if not needs.holds_on(facts.version):
                yield _too_new(word, needs, facts)
    for tres in sorted(field.type.tres_in(value) - facts.tres):
        hint = tres_suggestion(tres, facts.tres) or " Add it to AccountingStorageTRES and restart slurmctld."
        yield f"Slurm does not track the TRES {tres}.{hint}"


def _too_new(what: str, needs: Difference, facts: Facts) -> str:
    return f"{what} needs Slurm {release(needs.since)}, and this cluster has {release(facts.version)}. Leave it out."


def _missing(proposal: Proposal, removed: _Removed) -> Iterator[Problem]:
    """Declared objects that name something which will not exist."""
    for key, values in proposal.declared.present.items():
        # The kinds' own checks cover objects that cannot exist, and a user's defaults.
        if key not in proposal.objects or key.kind == USER:
            continue
        named = [(name, other) for name, __, other in references(key, values)]
        if key.kind in _WITH_LOOSE_FIELDS:
            had = set(references(key, proposal.live.objects.get(key, {}), with_loose=True))
            loose = set(references(key, values, with_loose=True)) - set(references(key, values))
            named += [(one[0], one[2]) for one in sorted(loose) if one not in had or one[2] in removed]
        if key.kind == ASSOCIATION:
            named.append(("", Key(ACCOUNT, key.name)))
        for name, other in named:
            if not _exists(proposal, other):
                yield proposal.problem(key, name, _why_missing(proposal, other, removed.get(other)))


def _why_missing(proposal: Proposal, key: Key, removal_reason: str | None) -> str:
    if removal_reason == UNDECLARED:
        return f"{key} is not declared, so exclusive would remove it. Declare it, or ignore it."
    if removal_reason:
        return _would_go(key, removal_reason)
    if key.kind == PARTITION:
        return f"slurm.conf has no {key}.{suggestion(key.name, proposal.names_of(key.kind)) or ' Add it there first.'}"
    todo = " Add them to an account's users." if key.kind == USER else " Declare it."
    return f"{key} does not exist.{suggestion(key.name, proposal.names_of(key.kind)) or todo}"


def dependants_of(proposal: Proposal, removed: _Removed) -> dict[Key, list[str]]:
    """For each object that would be removed: what depends on it without being declared so."""
    dependants: dict[Key, list[str]] = {}
    if removed:
        for needed, dependant in (*_needs_of_objects(proposal, removed), *_needs_from_outside(proposal.live, removed)):
            dependants.setdefault(needed, []).append(dependant)
    return dependants


def _still_needed(proposal: Proposal, removed: _Removed) -> Iterator[Problem]:
    for key, names in sorted(dependants_of(proposal, removed).items()):
        reason = removed.get(key, DECLARED_ABSENT)
        todo = "declare it again" if reason in (DROPPED, UNDECLARED) else "keep it"
        message = (
            f"{key} would be removed ({reason}), but this depends on it: {listed(names)}. "
            f"Change or remove that first, or {todo}."
        )
        yield proposal.problem(key, "", message)


def _needs_of_objects(proposal: Proposal, removed: _Removed) -> Iterator[tuple[Key, str]]:
    declared = proposal.declared
    for key, values in proposal.objects.items():
        if key.kind == USER:
            continue  # their default account moves by itself
        for name, __, other in references(key, values):
            if other in removed and not _exists(proposal, other) and name not in declared.present.get(key, {}):
                yield other, f"{key} ({name})"
        if key.kind == ASSOCIATION and key not in declared.present:
            for whole in (Key(ACCOUNT, key.name), Key(USER, key.user)):
                if whole in removed or whole in declared.absent:
                    yield whole, str(key)


def _needs_from_outside(live: Live, removed: _Removed) -> Iterator[tuple[Key, str]]:
    """Of partitions that only slurmctld has, and of other clusters."""
    for key, values in live.running.items():
        if key in live.objects or is_generated_qos(values.get("qos", "")):
            continue
        for name, __, other in references(key, values):
            if other in removed:
                yield other, f"{key} ({name}), which is not in slurm.conf"
    for key in removed:
        if key.kind == QOS and key in live.elsewhere:
            yield key, f"cluster {live.elsewhere[key]}"

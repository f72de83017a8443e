"""What is wrong with a target, given the live cluster. Faults that the cluster already has are not held against it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from .._kinds.registry import FIELDS, references
from .._model.cluster import Facts, Live
from .._model.declared import Declared
from .._model.errors import Problem, listed, suggestion
from .._model.generated import is_generated_qos
from .._model.names import lower
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, ROOT, USER, Key, State, is_delta
from .._model.releases import OLDEST, QOS_LIST_CAN_BECOME_EMPTY, release
from .._model.tree import Access, accounts_by_user, all_access, ancestors
from .._model.tres import Tres, amounts
from .._model.values import items
from .._model.vocabulary import Vocabulary
from .newer import unknown_to_anyone
from .target import DECLARED_ABSENT, DROPPED, UNDECLARED, Target


def problems_of(declared: Declared, live: Live, target: Target, facts: Facts) -> list[Problem]:
    checker = _Checker(declared, live, target, facts)
    structure = [*checker.missing(), *checker.dependants(), *_cycles(declared, target.objects, live.objects)]
    # Inherited values mean nothing in a broken tree.
    return [
        *checker.support(),
        *checker.namesakes(),
        *structure,
        *checker.defaults(),
        *([] if structure else checker.access()),
    ]


def offline_problems(declared: Declared, newer_values: Collection[str] = ()) -> list[Problem]:
    """What is wrong on any cluster."""
    problems = [
        *declared.problems,
        *unknown_to_anyone(declared, newer_values),
        *_cycles(declared, declared.present, {}),
    ]
    for key, values in declared.present.items():
        for name, __, other in references(key, values):
            if other in declared.absent:
                problems.append(Problem(declared.path(key, name), _would_go(other, DECLARED_ABSENT)))
        if (
            key.kind != PARTITION
            and values.get("qos")
            and not is_delta(values["qos"])
            and Access().below(values).stranded
        ):
            problems.append(Problem(declared.path(key, "default_qos"), _stranded(str(key), values["default_qos"])))
    return problems


def _would_go(key: Key, reason: str) -> str:
    return f"{key} would be removed ({reason}). Keep it, or take it out here."


def _stranded(who: str, default: str) -> str:
    return (
        f"{who} would have the default QOS {default} without access to it. Add it to qos, or set another default_qos."
    )


class _Checker:
    def __init__(self, declared: Declared, live: Live, target: Target, facts: Facts) -> None:
        self.declared = declared
        self.live = live
        self.target = target
        self.objects = target.objects
        self.facts = facts

    def _problem(self, key: Key, name: str, message: str) -> Problem:
        return Problem(self.declared.path(key, name), message)

    def _names(self, kind: str) -> list[str]:
        return [key.name for key in self.objects if key.kind == kind]

    def _exists(self, key: Key) -> bool:
        return key in self.objects or (key.kind == USER and (key in self.live.dormant or key in self.live.elsewhere))

    def support(self) -> Iterator[Problem]:
        has = f"and this cluster has {release(self.facts.version)}. Leave it out"
        for key, values in self.declared.present.items():
            for name, value in values.items():
                field = FIELDS[key.kind][name]
                if value and field.since > self.facts.version:
                    yield self._problem(key, name, f"{name} needs Slurm {release(field.since)}, {has}.")
                elif isinstance(field.type, Vocabulary):
                    for word in items(value):
                        since = field.type.since.get(word, OLDEST)
                        if since > self.facts.version:
                            yield self._problem(key, name, f"{word} needs Slurm {release(since)}, {has}.")
                for tres in sorted(amounts(value).keys() - self.facts.tres) if isinstance(field.type, Tres) else ():
                    hint = (
                        suggestion(tres, self.facts.tres) or " Add it to AccountingStorageTRES and restart slurmctld."
                    )
                    yield self._problem(key, name, f"Slurm does not track the TRES {tres}.{hint}")

    def namesakes(self) -> Iterator[Problem]:
        """Under PreserveCaseUser, slurmdbd keeps a name's letter case, but its database does not tell by it."""
        known = [*self.live.objects, *self.live.dormant] if self.facts.keep_user_case else []
        spellings = {lower(key.name): key.name for key in known if key.kind == USER}
        for key in self.declared.present if self.facts.keep_user_case else ():
            other = spellings.setdefault(lower(key.user), key.user)
            if other != key.user:
                yield self._problem(key, "", f"slurmdbd would take {key.user} for its user {other}. Spell it that way.")

    def missing(self) -> Iterator[Problem]:
        for key, values in self.declared.present.items():
            if key not in self.objects:
                yield self._problem(key, "", self._cannot_create(key))
                continue
            named = [(name, other) for name, __, other in references(key, values) if key.kind != USER]
            for name, other in [*named, *([("", Key(ACCOUNT, key.name))] if key.kind == ASSOCIATION else [])]:
                if not self._exists(other):
                    yield self._problem(key, name, self._why_missing(other))

    def _cannot_create(self, key: Key) -> str:
        if key.kind == USER:
            hint = suggestion(key.name, self._names(USER))
            return f"{key} would have no association on this cluster.{hint} Add them to an account's users."
        if key in self.live.running:
            return f"{key} exists only in the running slurmctld, so a reconfigure drops it. Add it to slurm.conf."
        return f"slurm.conf has no {key}.{suggestion(key.name, self._names(PARTITION)) or ' Add it there first.'}"

    def _why_missing(self, key: Key) -> str:
        reason = self.target.removed.get(key)
        if reason == UNDECLARED:
            return f"{key} is not declared, so exclusive would remove it. Declare it, or ignore it."
        if reason:
            return _would_go(key, reason)
        todo = "Add them to an account's users." if key.kind == USER else "Declare it."
        return f"{key} does not exist.{suggestion(key.name, self._names(key.kind)) or f' {todo}'}"

    def dependants(self) -> Iterator[Problem]:
        removed = self.target.removed
        needs: defaultdict[Key, list[str]] = defaultdict(list)
        for key, values in self.objects.items() if removed else ():
            declared = self.declared.present.get(key, {})
            for name, __, other in references(key, values) if key.kind != USER else ():
                if other in removed and not self._exists(other) and name not in declared:
                    needs[other].append(f"{key} ({name})")
            if key.kind == ASSOCIATION and key not in self.declared.present:
                for whole in (Key(ACCOUNT, key.name), Key(USER, key.user)):
                    if whole in removed or whole in self.declared.absent:
                        needs[whole].append(str(key))
        for key, values in self.live.running.items():
            for name, __, other in references(key, values) if key not in self.live.objects else ():
                if other in removed and not is_generated_qos(values.get("qos", "")):
                    needs[other].append(f"{key} ({name}), which is not in slurm.conf")
        for key in removed:
            if key.kind == QOS and key in self.live.elsewhere:
                needs[key].append(f"cluster {self.live.elsewhere[key]}")
        for key, names in sorted(needs.items()):
            todo = "declare it again" if removed.get(key) in (DROPPED, UNDECLARED) else "keep it"
            yield self._problem(
                key,
                "",
                f"{key} would be removed ({removed.get(key, DECLARED_ABSENT)}), but this depends on it: "
                f"{listed(names)}. Change or remove that first, or {todo}.",
            )

    def defaults(self) -> Iterator[Problem]:
        accounts = accounts_by_user(self.objects)
        for key, given in self.declared.present.items():
            if key.kind != USER or key not in self.objects:
                continue
            choices = {
                "default_account": sorted(accounts[key.name]),
                "default_wckey": items(self.objects[key].get("wckeys", "")),
            }
            for name, own in choices.items():
                if name in given and given[name] not in (own or [""]):
                    todo = f"Choose one of {listed(own)}" if own else "Give them wckeys"
                    yield self._problem(key, name, f"{key} cannot have {given[name] or 'no value'} as {name}. {todo}.")

    def access(self) -> Iterator[Problem]:
        before = dict(all_access(self.live.objects, ROOT))
        faults: defaultdict[tuple[Key, str, str], list[Key]] = defaultdict(list)
        for key, access in all_access(self.objects, ROOT):
            unchanged = self._own_access(self.live.objects, key) == self._own_access(self.objects, key)
            was = before.get(key, Access(frozenset({""})))
            if access.stranded and not (unchanged and was.stranded):
                faults[(*self._cause(key), access.default)].append(key)
            elif (
                not access.allowed
                and key in before
                and not unchanged
                and not QOS_LIST_CAN_BECOME_EMPTY.holds_on(self.facts.version)
            ):
                faults[(*self._cause(key), "")].append(key)
        for (cause, name, default), keys in sorted(faults.items()):
            who = listed(sorted(keys))
            if default:
                yield self._problem(cause, name, _stranded(who, default))
            else:
                message = (
                    f"{who} would have no QOS at all, which this Slurm refuses. To stop jobs, set max_submit_jobs: 0."
                )
                yield self._problem(cause, name, message)

    @staticmethod
    def _own_access(state: State, key: Key) -> list[str | None]:
        return [state.get(key, {}).get(name) for name in ("qos", "default_qos", "parent")]

    def _cause(self, key: Key) -> tuple[Key, str]:
        """The nearest declared field that bears on an association's access."""
        for step in (key, *ancestors(self.objects, key)):
            for name in ("default_qos", "qos", "parent"):
                if name in self.declared.present.get(step, {}):
                    return step, name
        return key, ""


def _cycles(declared: Declared, state: State, before: State) -> Iterator[Problem]:
    for key, values in state.items():
        if key.kind == ACCOUNT and values.get("parent") != before.get(key, {}).get("parent"):
            above = ancestors(state, key)
            if key in above:
                chain = " > ".join(step.name for step in [key, *above])
                yield Problem(
                    declared.path(key, "parent"), f"the parents form a cycle: {chain}. Give one another parent."
                )
        if key.kind == QOS and values.get("preempt") != before.get(key, {}).get("preempt"):
            loop = _preempt_loop(state, key)
            if loop:
                yield Problem(declared.path(key, "preempt"), f"preemption forms a cycle: {' > '.join(loop)}. Break it.")


def _preempt_loop(state: State, start: Key) -> list[str]:
    paths, seen = [[start.name]], set()
    while paths:
        path = paths.pop(0)
        for name in items(state.get(Key(QOS, path[-1]), {}).get("preempt", "")):
            if name == start.name:
                return [*path, name]
            if name not in seen:
                seen.add(name)
                paths.append([*path, name])
    return []

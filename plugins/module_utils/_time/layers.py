"""What all dated entries together lay on top of the ordinary policy at one time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .._kinds.registry import initial
from .._limits.effective import Effective
from .._model.applied import Used
from .._model.cluster import Facts
from .._model.errors import Path, Problem, suggestion
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, ROOT, USER, Key, State, Values, overlaid
from .._model.timeline import Allocation, Period, Temporary
from .._model.values import items
from .allocations import qos_values, under_allocations
from .lists import extended
from .temporary import by_object, emptied_list, no_such_model, patches_of, set_on

# The lists that a QOS joins if they name the one that it is like. Otherwise it would go around them.
_JOINED = {PARTITION: ("allow_qos", "deny_qos"), QOS: ("preempt",)}


@dataclass(frozen=True)
class Layers:
    patches: dict[Key, Values] = field(default_factory=dict)
    paths: dict[Key, Path] = field(default_factory=dict)
    field_paths: dict[tuple[Key, str], Path] = field(default_factory=dict)
    notes: dict[Key, str] = field(default_factory=dict)  # which entry has a part in the object
    models: dict[Key, Key] = field(default_factory=dict)  # of each new QOS that is open
    budgets: dict[Key, Key] = field(default_factory=dict)  # as Declared has them
    problems: list[Problem] = field(default_factory=list)

    def add(self, key: Key, patch: Values, path: Path, note: str) -> None:
        self.patches[key] = {**self.patches.get(key, {}), **patch}
        self.paths.setdefault(key, path)
        self.notes.setdefault(key, note)


@dataclass(frozen=True)
class Timeline:
    """The dated entries of an inventory, and what they lie on."""

    entries: Sequence[Temporary]
    allocations: Sequence[Allocation]
    ordinary: State  # the policy as it would be without them
    facts: Facts
    used: Mapping[str, Used]

    def at(self, time: int | None) -> Layers:
        """Without a time, as if all were in force at once."""

        def holds(period: Period) -> bool:
            return time is None or period.holds_at(time)

        layers, entries = Layers(), [entry for entry in self.entries if holds(entry.period)]
        patches, problems = patches_of(entries, self.ordinary)
        layers.problems.extend(problems)
        for entry in entries:
            layers.field_paths.update(entry.declared.field_paths)
            layers.models.update({key: model for key, model in entry.models.items() if key not in self.ordinary})
            for key in entry.declared.present:
                layers.add(key, patches[key], entry.declared.path(key), f"{entry}: {entry.reason}")
        if self.allocations:
            self._add_allocations(layers, entries, [one for one in self.allocations if holds(one.period)])
        self._join_lists(layers)
        return layers

    def models(self) -> dict[Key, Path]:
        """Each QOS that another is like at some time, with the entry that says so."""
        policy = Effective(self.ordinary, self.facts)
        found = {_model_of(allocation, policy): allocation.path for allocation in self.allocations}
        for entry in self.entries:
            found.update({model: entry.declared.path(key) for key, model in entry.models.items()})
        return found

    def state_with(self, layers: Layers) -> dict[Key, Values]:
        state = dict(self.ordinary)
        for key, patch in layers.patches.items():
            if key in state or key.kind not in (USER, PARTITION):
                state[key] = overlaid(state[key] if key in state else initial(key, ROOT.name), patch)
        for key in layers.patches:
            user = Key(USER, key.user)
            if key.kind == ASSOCIATION and user not in state:
                state[user] = overlaid({}, layers.patches.get(user, {}))
        return state

    def _add_allocations(self, layers: Layers, entries: Sequence[Temporary], in_force: Sequence[Allocation]) -> None:
        state, open_qos = self.state_with(layers), {allocation.qos for allocation in in_force}
        policy = Effective(state, self.facts)
        for allocation in self.allocations:
            qos, is_open = allocation.qos, allocation.qos in open_qos
            model = _model_of(allocation, policy)
            values = qos_values(allocation, state.get(model, {}), self.used.get(qos.name), is_open)
            layers.add(qos, values, allocation.path, f"{allocation}" if is_open else f"{allocation}, closed")
            layers.budgets[qos] = qos
            if is_open:
                layers.models[qos] = model
                layers.problems.extend(_lacking(allocation, model, state))
        naming = by_object(entries)
        for key, allocation, patch in under_allocations([one for one in in_force if one.account in state], state):
            if key.kind == ACCOUNT:
                layers.budgets[key] = allocation.qos
            if patch:
                # An exception for somebody holds under an allocation too.
                own = set_on(key, patch, naming.get(key, ())) if key in self.ordinary else {}
                layers.problems.extend(emptied_list(key, patch, naming.get(key, ())) if own else ())
                patch = {name: own.get(name, value) for name, value in patch.items()}
                layers.add(key, patch, allocation.path, str(allocation))

    def _join_lists(self, layers: Layers) -> None:
        if not layers.models:
            return
        copies: dict[str, list[Key]] = {}
        for key, model in layers.models.items():
            copies.setdefault(model.name, []).append(key)
        for holder in [key for key in {**self.ordinary, **layers.patches} if key.kind in _JOINED]:
            values = {**self.ordinary.get(holder, {}), **layers.patches.get(holder, {})}
            for name in _JOINED[holder.kind]:
                if joining := _all_copies(items(values.get(name, "")), copies):
                    patch = {name: extended(holder, name, values[name], [key.name for key in joining])}
                    layers.add(holder, patch, layers.paths[joining[0]], "a QOS joins the lists of the one it is like")


def _model_of(allocation: Allocation, policy: Effective) -> Key:
    return allocation.model or Key(QOS, policy.default_qos(allocation.account))


def _all_copies(names: Sequence[str], copies: Mapping[str, Sequence[Key]]) -> list[Key]:
    """The QOS that are like one of these, or like one that is."""
    found: dict[Key, None] = {}
    pending = list(names)
    while pending:
        new = [key for key in copies.get(pending.pop(), ()) if key not in found]
        found.update(dict.fromkeys(new))
        pending += [key.name for key in new]
    return list(found)


def _lacking(allocation: Allocation, model: Key, state: State) -> Iterator[Problem]:
    if allocation.account not in state:
        hint = suggestion(allocation.account.name, [key.name for key in state if key.kind == ACCOUNT])
        yield Problem((*allocation.path, "account"), f"{allocation.account} does not exist.{hint or ' Declare it.'}")
    elif model not in state:
        yield Problem((*allocation.path, "like"), no_such_model(model, state))

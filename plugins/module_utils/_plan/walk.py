"""A copy of the cluster's state, which takes steps the way that Slurm would, and lists them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from .._kinds.registry import FIELDS, KINDS, initial
from .._model.cluster import Live
from .._model.objects import ACCOUNT, ASSOCIATION, NORMAL, QOS, ROOT, USER, Key, State, Values, differing, overlaid
from .._model.steps import Create, Delete, Modify, Stage, Step
from .._model.tree import children_of, parent_of

# `add` gives an account's flags to its association but not to an old row, or the reverse. `load` knows none.
_SET_AFTER_CREATION = {QOS: ("preempt",), ACCOUNT: ("coordinators", "flags")}


def of_kind(kind: str, keys: Iterable[Key]) -> list[Key]:
    return sorted(key for key in keys if key.kind == kind)


class Walk:
    def __init__(self, live: Live) -> None:
        self.live = live
        self.state = dict(live.objects)
        self.children = children_of(live.objects)
        # Each value that a field has had so far, for the fields that have changed.
        self.passed: defaultdict[Key, dict[str, tuple[str, ...]]] = defaultdict(dict)
        self._steps: list[Step] = []
        self._touched: set[Key] = set()
        self._as_deleted: dict[Key, Values] = {}

    def end_stage(self) -> Stage:
        """The steps since the end of the last stage."""
        stage = Stage(tuple(self._steps), {key: self.state.get(key) for key in sorted(self._touched)})
        self._steps, self._touched = [], set()
        return stage

    def patches_towards(self, goal: State, keys: Iterable[Key]) -> dict[Key, dict[str, str]]:
        return {key: differing(self.state[key], goal[key]) for key in keys if self.state[key] != goal[key]}

    def create_missing(self, goal: State, keys: Iterable[Key]) -> None:
        """Create those that do not exist, with as many of their values as a new object can be given."""
        missing = [key for key in keys if key not in self.state]
        if missing:
            self._steps.append(Create({key: self._create_one(key, goal[key]) for key in missing}))

    def modify(self, patches: State, even_if_equal: bool = False) -> None:
        needed = {}
        for key, patch in sorted(patches.items()):
            now = self.state[key]
            changing = {name: value for name, value in patch.items() if even_if_equal or now.get(name, "") != value}
            if changing:
                needed[key] = changing
        if needed:
            self._steps.append(Modify(needed, {key: self.state[key] for key in needed}))
        for key, patch in needed.items():
            self.assume(key, overlaid(self.state[key], patch))

    def delete(self, keys: Sequence[Key], keep_rows: bool = False) -> None:
        if not keys:
            return
        self._steps.append(Delete(tuple(keys), keep_rows))
        # A user takes their associations along, and goes with their last one.
        users = {key.name for key in keys if key.kind == USER}
        gone = {*keys, *(key for key in self.state if key.user in users)}
        remaining_users = {key.user for key in self.state if key not in gone}
        gone |= {Key(USER, key.user) for key in gone if key.user and key.user not in remaining_users}
        self._touched |= gone
        for key in gone:
            del self.state[key]

    def delete_to_make_anew(self, keys: Sequence[Key]) -> None:
        """Their fields then pass from the old values to the new, as if they had been modified."""
        self._as_deleted.update((key, self.state[key]) for key in keys)
        self.delete(keys)

    def assume(self, key: Key, values: Values) -> None:
        """Note that Slurm now holds these values. This adds no step."""
        old_values = self.state.get(key) or self._as_deleted.pop(key, {})
        in_passing = KINDS[key.kind].in_passing(old_values, values)
        for name, value in (*differing(old_values, values).items(), *in_passing):
            so_far = self.passed[key].get(name, (old_values.get(name, ""),))
            self.passed[key][name] = (*so_far, value)
        old_parent = parent_of(self.state, key)
        if old_parent and key in self.state:
            self.children[old_parent].discard(key)
        self.state[key] = values
        self._touched.add(key)
        new_parent = parent_of(self.state, key)
        if new_parent:
            self.children[new_parent].add(key)

    def _create_one(self, key: Key, values: Values) -> Values:
        """Gives the values that have to be sent."""
        usual = initial(key, values.get("parent", ROOT.name))
        if key == NORMAL:
            usual["description"] = NORMAL.name  # sacctmgr does not give it the one that slurmdbd does
        from_row = self._kept_from_row(key)
        not_sent = (*from_row, *_SET_AFTER_CREATION.get(key.kind, ()))
        sent = {
            name: value
            for name, value in values.items()
            if name not in not_sent and (value != usual.get(name) or name == "parent")
        }
        self.assume(key, overlaid(usual, {**sent, **from_row}))
        user = Key(USER, key.user)
        if key.kind == ASSOCIATION and user not in self.state:
            self.assume(user, overlaid(self.live.dormant.get(user, {}), {"default_account": key.name}))
        return sent

    def _kept_from_row(self, key: Key) -> Values:
        """Adding an account to a cluster does not change the row that slurmdbd has for it.

        The flags are left out, since those that count are the new association's.
        """
        if key not in self.live.dormant or key.kind != ACCOUNT:
            return {}
        row = self.live.dormant[key]
        return {name: row.get(name, "") for name, field in FIELDS[key.kind].items() if field.shared and name != "flags"}

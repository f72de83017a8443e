"""The sacctmgr commands for a plan's steps. Objects that get the same change share a command."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .._kinds.registry import FIELDS
from .._model.command import Command
from .._model.fields import USERS_ARE_COORDS
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, USER, Key, State, Values, is_delta
from .._model.steps import Create, Delete, Modify, Step
from .._model.tres import amounts
from .._model.values import items

# With more commands than this to create associations, one `load` is faster.
_MOST_ADD_COMMANDS = 20
_MOST_LOAD_LINE = 4000
_MOST_LOAD_LINES = 5000  # so that a run can report progress, and each ends well within command_timeout
# One word of a command line holds 128 KiB, and a name up to 255 bytes.
_MOST_NAMES = 500
_BARE = re.compile(r"[\w@%+,./:=-]*", re.ASCII)
_FIT_TO_LOAD = re.compile(r"""[^\x00-\x1f\x7f"'\\#]*""")

_Settings = tuple[tuple[str, str], ...]


def _word(key: str, value: str) -> str:
    return f"{key}={value}" if _BARE.fullmatch(value) else f'{key}="{value}"'


def _chunks(names: Iterable[str]) -> Iterator[str]:
    ordered = sorted(set(names))
    for start in range(0, len(ordered), _MOST_NAMES):
        yield ",".join(ordered[start : start + _MOST_NAMES])


def _sacctmgr(*words: str, settings: _Settings = (), stdin: str = "") -> Command:
    return Command(["sacctmgr", "-i", *words, *(_word(key, value) for key, value in settings)], stdin)


def _settings(key: Key, patch: Values, before: Values) -> _Settings:
    settings = []
    for name, field in FIELDS[key.kind].items():
        if name not in patch:
            continue
        old, new = before.get(name, ""), patch[name]
        if field.merges_with:
            old = ",".join(f"{tres}=0" for tres in [*amounts(old), *amounts(before.get(field.merges_with, ""))])
        if name == "qos" and is_delta(new):
            new = ",".join(member for member in items(new) if member not in items(old))
        if name == "preempt" and not new and not old:
            # Taking something out of an empty list is the one way to have slurmdbd rebuild it with no member.
            new = f"-{key.name}"
        settings.append((field.key, field.type.write(new, old)))
    return tuple(settings)


class Commands:
    """Takes the steps in order, and keeps track of which associations exist."""

    def __init__(self, cluster: str, live: State) -> None:
        self._cluster_name = cluster
        self._cluster = _word("cluster", cluster)
        self._accounts: defaultdict[tuple[str, str], set[str]] = defaultdict(set)  # by user and partition
        self._track(live, exist=True)

    def of(self, steps: Iterable[Step]) -> list[Command]:
        commands: list[Command] = []
        for step in steps:
            if isinstance(step, Create):
                commands += self._create(step.objects)
                self._track(step.objects, exist=True)
            elif isinstance(step, Modify):
                commands += self._modify(step)
            else:
                commands += self._delete(step)
                self._track(step.keys, exist=False)
        return commands

    def _track(self, keys: Iterable[Key], exist: bool) -> None:
        for key in keys:
            if key.kind == ASSOCIATION:
                accounts = self._accounts[key.user, key.partition]
                (accounts.add if exist else accounts.discard)(key.name)

    def _create(self, objects: State) -> list[Command]:
        settings = {key: _settings(key, values, {}) for key, values in objects.items()}
        commands = list(self._add(settings))
        if len(commands) <= _MOST_ADD_COMMANDS or next(iter(objects)).kind == QOS:
            return commands
        lines = {key: _load_lines(key, objects[key], given) for key, given in settings.items()}
        loadable = sorted(filter(None, lines.values()))
        loads = [self._load(loadable[at : at + _MOST_LOAD_LINES]) for at in range(0, len(loadable), _MOST_LOAD_LINES)]
        return [*loads, *self._add({key: given for key, given in settings.items() if not lines[key]})]

    def _load(self, lines: Sequence[tuple[str, str]]) -> Command:
        text, parent = [f'Cluster - "{self._cluster_name}"'], ""
        for above, line in lines:
            text += [line] if above == parent else [above, line]
            parent = above
        return _sacctmgr("load", "file=/dev/stdin", stdin="\n".join([*text, ""]))

    def _add(self, settings: Mapping[Key, _Settings]) -> Iterator[Command]:
        groups: defaultdict[tuple[str, str, str, _Settings], list[str]] = defaultdict(list)
        for key, given in settings.items():
            account = key.name if key.kind == ASSOCIATION else ""
            groups[key.kind, account, key.partition, given].append(key.user or key.name)
        for (kind, account, partition, given), members in groups.items():
            where = [] if kind == QOS else [self._cluster]
            where += [_word(key, value) for key, value in (("account", account), ("partition", partition)) if value]
            for names in _chunks(members):
                yield _sacctmgr("add", USER if account else kind, _word("name", names), *where, settings=given)

    def _modify(self, step: Modify) -> Iterator[Command]:
        groups: defaultdict[tuple[str, _Settings], list[Key]] = defaultdict(list)
        first: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        last: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        for key, whole in step.patches.items():
            patch, before = dict(whole), step.before[key]
            for name, noun, selector in (("coordinators", "coordinator", "names"), ("wckeys", "user", "wckey")):
                if name in patch:
                    old, new = set(items(before.get(name, ""))), set(items(patch.pop(name)))
                    for verb, members, batch in (("add", new - old, first), ("delete", old - new, last)):
                        for names in _chunks(members):
                            batch[verb, noun, _word(selector, names)].append(key.name)
            if set(items(whole.get("wckeys", ""))) - set(items(before.get("wckeys", ""))) and "default_wckey" in before:
                patch.setdefault("default_wckey", before["default_wckey"])  # 24.11 makes a new one the default
            if patch.get("default_wckey") == "":
                del patch["default_wckey"]  # it goes with the last WCKey
            # sacctmgr sends a user's fields down different paths, so each has its own command.
            for part in [{name: patch[name]} for name in patch] if key.kind == USER else [patch] if patch else []:
                groups[key.kind, _settings(key, part, before)].append(key)
        yield from self._memberships(first)
        yield from self._renew_flags(step)
        for (kind, settings), keys in groups.items():
            # Without `user=`, Slurm checks an account's users against the account's default QOS.
            # With a cluster, it leaves a user's admin level alone.
            extra = {QOS: [], ACCOUNT: [self._cluster, "user="]}.get(kind, [self._cluster])
            for where in self._select(keys, [] if settings[0][0] == "AdminLevel" else extra):
                yield _sacctmgr("modify", *where, "set", settings=settings)
        yield from self._memberships(last)

    def _renew_flags(self, step: Modify) -> Iterator[Command]:
        """slurmdbd takes UsersAreCoords off only if its cache has it, and a change to the parent wipes it there."""
        losing = [
            key.name
            for key, patch in step.patches.items()
            if key.kind == ACCOUNT
            and "flags" in patch
            and USERS_ARE_COORDS in set(items(step.before[key].get("flags", ""))) - set(items(patch["flags"]))
        ]
        for names in _chunks(losing):
            yield _sacctmgr("modify", ACCOUNT, "where", _word("name", names), "set", f"Flags={USERS_ARE_COORDS}")

    def _memberships(self, batch: Mapping[tuple[str, ...], list[str]]) -> Iterator[Command]:
        for (verb, noun, members), holders in batch.items():
            for names in _chunks(holders):
                where = [_word("account", names)] if noun == "coordinator" else [_word("name", names), self._cluster]
                yield _sacctmgr(verb, noun, *where, members)

    def _delete(self, step: Delete) -> Iterator[Command]:
        kind = step.keys[0].kind
        if kind == ASSOCIATION and step.keep_rows:
            yield from self._delete_through_accounts(step.keys)
            return
        scope = []
        if kind == ASSOCIATION or step.keep_rows:
            scope.append(self._cluster)
        if kind == ACCOUNT and step.keep_rows:
            # From 25.11, only a condition on the partition keeps slurmdbd from reading _ and % as wildcards.
            scope.append("partition=")
        for where in self._select(step.keys, scope):
            yield _sacctmgr("delete", *where)

    def _delete_through_accounts(self, associations: Sequence[Key]) -> Iterator[Command]:
        """Unlike `delete user`, `delete account` leaves the row of a user whose last association it deletes."""
        partitions: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for key in sorted(associations):
            partitions[key.name, key.user].append(_word("partition", key.partition))
        for (account, user), words in partitions.items():
            yield _sacctmgr(
                "delete", ACCOUNT, "where", _word("name", account), _word("user", user), self._cluster, *words
            )

    def _select(self, keys: Sequence[Key], extra: list[str]) -> Iterator[list[str]]:
        """The entity and conditions of as few commands as select exactly these objects, which are of one kind."""
        if keys[0].kind != ASSOCIATION:
            for names in _chunks(key.name for key in keys):
                yield [keys[0].kind, "where", _word("name", names), *extra]
            return
        chosen: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for key in keys:
            chosen[key.partition][key.user].add(key.name)
        for partition, by_user in sorted(chosen.items()):
            for users, accounts in self._products(partition, by_user):
                for names in _chunks(users):
                    for in_accounts in _chunks({name for user in items(names) for name in by_user[user] & accounts}):
                        # An empty partition selects the association without one. No partition would select them all.
                        where = [
                            _word("name", names),
                            *extra,
                            _word("account", in_accounts),
                            _word("partition", partition),
                        ]
                        yield [USER, "where", *where]

    def _products(self, partition: str, by_user: Mapping[str, set[str]]) -> Iterator[tuple[list[str], set[str]]]:
        """Sets of users and accounts, such that every association in a product of the two is a chosen one."""
        accounts = {name for names in by_user.values() for name in names}
        apart: defaultdict[str, list[str]] = defaultdict(list)
        together = []
        for user, names in by_user.items():
            if self._accounts[user, partition] & accounts == names:
                together.append(user)
                continue
            for name in names:
                apart[name].append(user)
        yield together, accounts
        yield from ((users, {name}) for name, users in sorted(apart.items()))


def _load_lines(key: Key, values: Values, settings: _Settings) -> tuple[str, str] | None:
    """The Parent line and the object's own line, unless the file format cannot carry them."""
    parent = key.name if key.kind == ASSOCIATION else values["parent"]
    pairs = [("Partition", key.partition)] * bool(key.partition) + [pair for pair in settings if pair[0] != "Parent"]
    name = key.user or key.name
    line = f'{"User" if key.user else "Account"} - "{name}"' + "".join(f':{left}="{right}"' for left, right in pairs)
    texts = [parent, name, *(value for __, value in pairs)]
    fits = all(_FIT_TO_LOAD.fullmatch(text) and text == text.strip() for text in texts) and "=" not in parent + name
    return (f'Parent - "{parent}"', line) if fits and len(line.encode()) < _MOST_LOAD_LINE else None

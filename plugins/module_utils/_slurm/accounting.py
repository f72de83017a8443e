"""Reading QOS, accounts, associations and users from slurmdbd, in a number of calls that does not grow with them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from .._kinds.registry import FIELDS, references
from .._model.cluster import Facts, Live
from .._model.errors import SlurmError, counted, listed
from .._model.fields import USERS_ARE_COORDS, Field
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, ROOT, USER, Key, overlaid
from .._model.releases import (
    ACCOUNTS_HAVE_FLAGS,
    ASSOCIATIONS_HAVE_LINEAGES,
    PREEMPT_MODE_CAN_BE_PRIORITY,
    TEXT_IS_TRIMMED,
)
from .._model.values import Text, items, joined, trimmed
from .._model.vocabulary import NAMELESS, PreemptMode
from .coordinators import Post, unnamed_posts
from .runner import Runner, reading
from .table import show

_Row = Mapping[str, str]
_Objects = dict[Key, dict[str, str]]
_USER_FIELDS = (FIELDS[USER]["admin_level"], FIELDS[USER]["default_wckey"])
_FLAGS = FIELDS[ACCOUNT]["flags"]


@reading("sacctmgr show")
def read_accounting(runner: Runner, facts: Facts) -> Live:
    return _Reader(runner, facts).read()


def _column(field: Field) -> str:
    return field.column or field.key


@cache
def _canonical(field: Field, text: str) -> str:
    return field.type.read(text)


def _values(row: _Row, fields: Iterable[Field]) -> dict[str, str]:
    values = ((field, row[_column(field)]) for field in fields)
    return overlaid({field.name: _canonical(field, text) for field, text in values if text}, {})


class _Reader:
    def __init__(self, runner: Runner, facts: Facts) -> None:
        self.runner = runner
        self.facts = facts
        self.objects: _Objects = {}
        self.dormant: _Objects = {}
        self.ids: dict[Key, str] = {}
        self.elsewhere: dict[Key, str] = {}
        self.unexpressed: list[str] = []
        self.lineage = ["Lineage"] * (ASSOCIATIONS_HAVE_LINEAGES.holds_on(facts.version))
        self.lineages: dict[Key, str] = {}
        self.other_lineages: set[str] = set()
        self.account_fields = [field for field in self._fields(ACCOUNT) if field.shared]
        self.association_flags: dict[Key, list[str]] = {}
        self.members: set[Post] = set()  # on every cluster

    def _tables(self) -> dict[str, list[dict[str, str]]]:
        """Side by side, since most of each call is spent waiting for slurmdbd."""
        # Ids repeat from one cluster to the next, and other clusters' limits are of no interest.
        here = f"cluster={self.facts.cluster}"
        places = ["ID", "Account", "User", "Partition", "ParentName", *self.lineage]
        if ACCOUNTS_HAVE_FLAGS.holds_on(self.facts.version):
            places.append("Flags")
        asked: dict[str, tuple[list[str], list[str], Sequence[Field]]] = {
            ASSOCIATION: (["association", "WOPLimits", "WithRawQOS", here], places, self._fields(ASSOCIATION)),
            USER: (["user"], ["User"], _USER_FIELDS),
            "defaults": (["association", "OnlyDefaults", "WOPLimits", here], ["ID", "User"], ()),
            QOS: (["qos"], ["Name"], self._fields(QOS)),
            ACCOUNT: (["account", "WithCoordinators"], ["Account"], self.account_fields),
            "wckeys": (["wckey", here], ["User", "WCKey"], ()),
            "clusters": (["cluster"], ["Cluster"], ()),
        }
        with ThreadPoolExecutor(len(asked)) as pool:
            return dict(zip(asked, pool.map(lambda request: self._show(*request), asked.values())))

    def read(self) -> Live:
        self.tables = self._tables()
        self._qos()
        self._associations()
        if ROOT not in self.objects:
            raise SlurmError(
                f"slurmdbd has no cluster {self.facts.cluster}, or hides it from this user. "
                f"Run as root or SlurmUser, or run `sacctmgr add cluster {self.facts.cluster}`."
            )
        numbers = {row["ID"] for row in self.tables["defaults"] if row["User"]}
        defaults = frozenset(key for key, number in self.ids.items() if number in numbers)
        self._users(defaults)
        self._accounts()
        self._note_unexpressed()
        return Live(
            self.objects,
            {},
            self.ids,
            defaults,
            self.dormant,
            self.elsewhere,
            tuple(self.unexpressed),
            self.lineages,
            frozenset(self.other_lineages),
        )

    def _show(self, what: list[str], names: list[str], fields: Iterable[Field]) -> list[dict[str, str]]:
        texts = [_column(field) for field in fields if isinstance(field.type, Text)]
        plain = [_column(field) for field in fields if not isinstance(field.type, Text)]
        rows = show(self.runner, what, [*names, *plain], texts)
        if TEXT_IS_TRIMMED.holds_on(self.facts.version):
            # A text from before the upgrade of Slurm may have white space around it, which could not be written again.
            for row in rows:
                row.update({column: trimmed(row[column]) for column in texts})
        return rows

    def _fields(self, kind: str) -> list[Field]:
        return [field for field in FIELDS[kind].values() if field.since <= self.facts.version]

    def _qos(self) -> None:
        fields = self._fields(QOS)
        for row in self.tables[QOS]:
            self.objects[Key(QOS, row["Name"])] = _values(row, fields)
        if PREEMPT_MODE_CAN_BE_PRIORITY.holds_on(self.facts.version):
            self._spell_out_preempt_modes()

    def _spell_out_preempt_modes(self) -> None:
        """Slurm stores within together with priority, but prints that as `within,unknown`. Its filter can tell."""
        garbled = [key for key, values in self.objects.items() if values.get("preempt_mode") == f"within,{NAMELESS}"]
        if not garbled:
            return
        having = {
            word: {row["Name"] for row in show(self.runner, ["qos", "where", f"PreemptMode={word}"], ["Name"])}
            for word in ("priority", *PreemptMode.ACTIONS)
        }
        for key in garbled:
            words = [word for word, names in having.items() if key.name in names]
            if "priority" in words:
                self.objects[key]["preempt_mode"] = ",".join(["within", *words])

    def _associations(self) -> None:
        fields = self._fields(ASSOCIATION)
        for row in self.tables[ASSOCIATION]:
            if row["User"]:
                key, values = Key(ASSOCIATION, row["Account"], row["User"], row["Partition"]), _values(row, fields)
                self.objects[Key(USER, key.user)] = {}
                self.members.add((key.user, key.name))
            else:
                key, values = (
                    Key(ACCOUNT, row["Account"]),
                    overlaid(_values(row, fields), {"parent": row["ParentName"]}),
                )
            self.objects[key], self.ids[key] = values, row["ID"]
            if flags := _canonical(_FLAGS, row.get("Flags", "")):
                self.association_flags[key] = items(flags)
            if self.lineage:
                self.lineages[key] = row["Lineage"]
        others = [row["Cluster"] for row in self.tables["clusters"] if row["Cluster"] != self.facts.cluster]
        where = ["association", "WOPLimits", "WithRawQOS", f"cluster={','.join(others)}"]
        columns = ["Cluster", "Account", "User", "QOS", "DefaultQOS", *self.lineage]
        for row in show(self.runner, where, columns) if others else ():
            self.other_lineages.add(row.get("Lineage", ""))
            self.members.add((row["User"], row["Account"]))
            used = [Key(QOS, name.lstrip("+-")) for name in items(row["QOS"]) + items(row["DefaultQOS"])]
            for key in (Key(USER, row["User"]) if row["User"] else Key(ACCOUNT, row["Account"]), *used):
                self.elsewhere.setdefault(key, row["Cluster"])

    def _row(self, key: Key) -> dict[str, str]:
        return self.objects[key] if key in self.objects else self.dormant.setdefault(key, {})

    def _users(self, defaults: Iterable[Key]) -> None:
        for row in self.tables[USER]:
            self._row(Key(USER, row["User"])).update(_values(row, _USER_FIELDS))
        for key in sorted(defaults):
            self.objects[Key(USER, key.user)].setdefault("default_account", key.name)
        wckeys: defaultdict[str, list[str]] = defaultdict(list)
        for row in self.tables["wckeys"]:
            # Slurm itself adds one with a star for each job that names none.
            if row["WCKey"] and not row["WCKey"].startswith("*"):
                wckeys[row["User"]].append(row["WCKey"])
        for user, names in wckeys.items():
            self._row(Key(USER, user))["wckeys"] = joined(names)

    def _accounts(self) -> None:
        for row in self.tables[ACCOUNT]:
            self._row(Key(ACCOUNT, row["Account"])).update(_values(row, self.account_fields))
        for key, values in self.objects.items():
            if key.kind == ACCOUNT:
                # The association's UsersAreCoords is the one that acts. The row's differs after some deletions.
                flags = set(items(values.get("flags", ""))) - {USERS_ARE_COORDS}
                flags |= {USERS_ARE_COORDS}.intersection(self.association_flags.get(key, ()))
                self.objects[key] = overlaid(values, {"flags": joined(flags)})
        rows = {key: values for key, values in {**self.dormant, **self.objects}.items() if key.kind == ACCOUNT}
        unnamed = unnamed_posts(self.runner, self.facts, rows, self.objects, self.members)
        for key, values in rows.items():
            named = [user for user in items(values.pop("coordinators", "")) if (user, key.name) not in unnamed]
            if named:
                values["coordinators"] = joined(named)

    def _note_unexpressed(self) -> None:
        here = [key for key in self.dormant if key not in self.elsewhere]
        users = {key: values for key, values in self.objects.items() if key.kind == USER}
        notes = {
            "without an association on any cluster": [str(key) for key in here],
            "without a default account, which a rebuild gives them": [
                key.name for key, values in users.items() if "default_account" not in values
            ],
            "with WCKeys but no default one, which a rebuild gives them": [
                key.name for key, values in users.items() if "wckeys" in values and "default_wckey" not in values
            ],
            "with a flag on their association that no field holds": [
                f"{key} ({flag})"
                for key, flags in self.association_flags.items()
                for flag in flags
                if flag not in items(self.objects[key].get("flags", ""))
            ],
            "with a coordinator who has no association on this cluster": [
                str(key)
                for key, values in self.objects.items()
                if "coordinators" in values
                and any(o.kind == USER and o not in users for *__, o in references(key, values))
            ],
        }
        for what, names in notes.items():
            if names:
                self.unexpressed.append(f"{counted(len(names), 'object')} {what}: {listed(sorted(names), 50)}.")

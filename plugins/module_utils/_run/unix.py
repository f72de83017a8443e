"""Unix users and groups, as the controller sees them."""

from __future__ import annotations

import grp
import pwd
from collections import defaultdict
from collections.abc import Iterable

from .._model.declared import Declared
from .._model.errors import BadValue, Problem
from .._model.names import parse_name
from .._model.objects import ASSOCIATION, Key


def login(name: str) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(name)
    except (KeyError, ValueError):
        return None


def add_group_members(declared: Declared, known_users: Iterable[str], keep_user_case: bool) -> None:
    """Declare an association for each member of an account's groups whom the account does not name itself."""
    if not declared.groups:
        return
    # A directory service may not list its users. Asking for those that Slurm knows keeps them from being dropped.
    primary: defaultdict[int, set[str]] = defaultdict(set)
    listed = {entry.pw_name: entry for entry in pwd.getpwall()}
    for entry in [*listed.values(), *filter(None, (login(name) for name in known_users if name not in listed))]:
        primary[entry.pw_gid].add(entry.pw_name)
    named = {(key.name, key.user) for key in declared.paths if key.kind == ASSOCIATION}
    for account, groups in declared.groups.items():
        for index, name in enumerate(groups):
            path = (*declared.path(account), "unix_groups", index)
            try:
                group = grp.getgrnam(name)
                members = [parse_name(user, keep_user_case) for user in sorted({*group.gr_mem, *primary[group.gr_gid]})]
            except KeyError:
                message = f"the controller cannot resolve the group {name}. Check `getent group` and the spelling."
                declared.problems.append(Problem(path, message))
                continue
            except BadValue as error:
                declared.problems.append(Problem(path, str(error)))
                continue
            for user in members:
                key = Key(ASSOCIATION, account.name, user)
                if (account.name, user) not in named and not declared.is_absent(key):
                    declared.present[key] = {}
                    declared.paths.setdefault(key, path)


def check_probe_users(declared: Declared) -> None:
    for probe in declared.probes:
        if login(probe.user) is None:
            message = (
                f"{probe.user} has no Unix login on the controller, so no probe can run as them. Name another user."
            )
            declared.problems.append(Problem((*probe.path, "user"), message))

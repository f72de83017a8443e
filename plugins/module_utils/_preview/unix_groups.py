"""What the controller's Unix users and groups add to an inventory."""

from __future__ import annotations

from .._limits.lint import Logins
from .._model.declared import Declared
from .._model.errors import BadValue, Path, Problem
from .._model.names import parse_name
from .._model.objects import ASSOCIATION, USER, Key
from .._model.view import GROUP_MEMBERS, HAS_LOGIN, UNLOADED_USERS, View


def with_group_members(declared: Declared, view: View) -> Declared:
    """With an association for each member of an account's groups whom the account does not name itself."""
    if not declared.groups:
        return declared
    named = {(key.name, key.user) for key in declared.paths if key.kind == ASSOCIATION}
    paths: dict[Key, Path] = {}
    problems = []
    for account, groups in declared.groups.items():
        for index, group in enumerate(groups):
            path = (*declared.path(account), "unix_groups", index)
            try:
                members = _members(group, view)
            except BadValue as error:
                problems.append(Problem(path, str(error)))
                continue
            for user in members:
                key = Key(ASSOCIATION, account.name, user)
                if (account.name, user) not in named and not declared.is_absent(key):
                    paths.setdefault(key, path)
    return declared.with_objects({key: {} for key in paths}, paths).with_findings(problems)


def _members(group: str, view: View) -> list[str]:
    members = view.ask(GROUP_MEMBERS, group)
    if members is None:
        raise BadValue(f"the controller cannot resolve the group {group}. Check `getent group` and the spelling.")
    return [parse_name(user, view.facts.keep_user_case) for user in members]


def probes_without_login(declared: Declared, view: View) -> list[Problem]:
    cure = "has no Unix login on the controller, so no probe can run as them. Name another user."
    unfit = [probe for probe in declared.probes if not view.ask(HAS_LOGIN, probe.user)]
    return [Problem((*probe.path, "user"), f"{probe.user} {cure}") for probe in unfit]


def logins_of(declared: Declared, view: View) -> Logins:
    users = {key.user for key in declared.present if key.kind == ASSOCIATION}
    missing = {user for user in users if not view.ask(HAS_LOGIN, user)}
    in_slurm = {user for user in users - missing if Key(USER, user) in view.live.objects}
    return Logins(missing, not_loaded=in_slurm & view.ask(UNLOADED_USERS) if in_slurm else set())

"""Seeded account trees with shares, and changes to them."""

import copy

LOGINS = ("alice", "bob", "carol", "dave")
_USERS = (*LOGINS, "erin", "frank")
# Some sort one way by their names, and the other way by their paths.
_ACCOUNTS = ("a", "a-b", "a.c", "ab", "b", "c", "d", "e", "f", "g", "h", "i")
_SHARES = (1, 1, 1, 1, 2, 3, 10, 0, "parent")
HOME = "home"  # everybody's default account, so that the others can come and go


def _members(rng):
    return {user: {"fairshare": rng.choice(_SHARES)} for user in rng.sample(_USERS, rng.choice([0, 1, 2, 3, 4]))}


def _account(rng, accounts):
    return {"parent": rng.choice(["root", "root", *accounts]), "fairshare": rng.choice(_SHARES), "users": _members(rng)}


def random_tree(rng):
    accounts = {}
    for name in rng.sample(_ACCOUNTS, 9):
        accounts[name] = _account(rng, accounts)
    accounts[HOME] = {"fairshare": rng.choice(_SHARES), "users": {user: {} for user in _USERS}}
    accounts[HOME]["users"]["bob"] = {"partitions": {"*": {}, "gpu1": {"fairshare": 2}}}
    return {"accounts": accounts, "users": {user: {"default_account": HOME} for user in _USERS}}


def changed_tree(rng, policy):
    """An account comes after its parent, so that no move makes a cycle."""
    policy = copy.deepcopy(policy)
    accounts = policy["accounts"]
    for _ in range(rng.randint(2, 6)):
        names = [name for name in accounts if name != HOME]
        name, action = rng.choice(names), rng.choice(["shares", "move", "join", "join", "leave", "go", "come"])
        account, user = accounts[name], rng.choice(_USERS)
        if action == "shares":
            account["fairshare"] = rng.choice(_SHARES)
        elif action == "move":
            account["parent"] = rng.choice(["root", *names[: names.index(name)]])
        elif action == "join":  # or get other shares
            account["users"][user] = {"fairshare": rng.choice(_SHARES)}
        elif action == "leave" and account["users"]:
            del account["users"][rng.choice(sorted(account["users"]))]
        elif action == "go" and len(names) > 5:
            for child in [other for other in accounts.values() if other.get("parent") == name]:
                child["parent"] = account["parent"]
            del accounts[name]
        elif action == "come" and (unused := [one for one in _ACCOUNTS if one not in accounts]):
            accounts[rng.choice(unused)] = _account(rng, names)
    return policy


def members_of(policy):
    return [(account, user) for account, values in policy["accounts"].items() for user in values["users"]]

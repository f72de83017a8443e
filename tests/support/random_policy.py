"""Seeded random inventories over a few names, so that any two of them overlap and collide."""

import json
import os

SEEDS = range(int(os.environ.get("SEEDS", "2")))
QOS = ["q1", "q2", "q3", "q4"]
ACCOUNTS = ["a1", "a2", "a3", "lab@bio", "no"]
USERS = ["alice", "bob", "carol", "j.doe"]
PARTITIONS = ["gpu", "gpu1", "gpu2"]
TEXTS = ["plain", "a|b", "two\nlines", "x: y, z=1 #2", "{{ not a template }}", "Größe", "no", "unset"]


def _some(rng, names, most):
    return rng.sample(names, rng.randint(0, min(most, len(names))))


def _fields(rng, choices, most):
    return {name: rng.choice(choices[name]) for name in _some(rng, sorted(choices), most)}


_LIMITS = {
    "grp_jobs": [0, 5, "unset"],
    "grp_tres": [{"cpu": 8}, {"mem": "4G", "gres/gpu": 2}, "unset"],
    "max_tres_per_job": [{"cpu": 4}, {"gres/gpu": 0}, {"cpu": 2, "mem": 1500}],
    "max_wall": ["1-0", "02:00:00", "unset"],
    "priority": [0, 10],
}
_QOS_FIELDS = {
    **_LIMITS,
    "description": TEXTS,
    "flags": [[], ["DenyOnLimit"], ["NoDecay", "OverPartQOS"]],
    "usage_factor": [0, 0.5, 1],
    "max_tres_run_mins_per_user": [{"cpu": 50}, "unset"],
    "max_tres_run_mins_per_account": [{"mem": "1G"}, {"cpu": 7}],
    "preempt_mode": ["requeue", "cluster"],
}
_ASSOCIATION_FIELDS = {**_LIMITS, "fairshare": [0, 1, 50, "parent"], "max_jobs": [0, 3, "unset"]}


def _association(rng, qos):
    body = _fields(rng, _ASSOCIATION_FIELDS, 2)
    form = rng.choice(["none", "none", "list", "list", "delta", "inherit"])
    if form == "list":
        body["qos"] = [*_some(rng, qos, 2), rng.choice(qos)]
        if rng.random() < 0.7:
            body["default_qos"] = rng.choice(body["qos"])
    elif form == "delta":
        added, *others = rng.sample(qos, len(qos))
        body.update(qos_add=[added], qos_remove=_some(rng, others, 1))
        if rng.random() < 0.7:
            body["default_qos"] = added
    elif form == "inherit":
        body.update(qos="unset", default_qos="unset")
    return body


def _random_qos(rng):
    """A QOS preempts only later ones and normal, so there is no loop."""
    names = _some(rng, QOS, 4)
    qos = {name: _fields(rng, _QOS_FIELDS, 3) for name in names}
    for index, name in enumerate(names):
        if rng.random() < 0.5:
            qos[name]["preempt"] = _some(rng, [*names[index + 1 :], "normal"], 2)
    return qos


def _random_members(rng, qos, absent):
    members = {user: _association(rng, qos) for user in _some(rng, USERS, 3)}
    for user, member in members.items():
        if rng.random() < 0.4:
            places = {*_some(rng, ["*", *PARTITIONS], 2), rng.choice(["*", "gpu1"])}
            members[user] = {"partitions": {place: _association(rng, qos) for place in sorted(places)}}
        elif absent and not member and rng.random() < 0.5:
            member["state"] = "absent"
    return members


def _random_accounts(rng, qos, absent):
    accounts = {}
    for name in _some(rng, ACCOUNTS, 5):
        body = {**_association(rng, qos), **_fields(rng, {"description": TEXTS, "organization": TEXTS}, 1)}
        if rng.random() < 0.7:
            body["parent"] = rng.choice(["root", *accounts])
        body["users"] = _random_members(rng, qos, absent)
        accounts[name] = body
    return accounts


def _accounts_by_user(accounts):
    found = {}
    for name, body in accounts.items():
        for user, member in body.get("users", {}).items():
            if member.get("state") != "absent":
                found.setdefault(user, []).append(name)
    return found


def _add_absent(rng, section, names):
    for name in _some(rng, names, 1):
        section.setdefault(name, {"state": "absent"})


def random_policy(rng, absent=False):
    """It may be invalid on a given cluster: an inherited default QOS can be out of reach."""
    qos = _random_qos(rng)
    usable = [*qos, "normal"]
    accounts = _random_accounts(rng, usable, absent)
    homes = _accounts_by_user(accounts)
    for body in accounts.values():
        if rng.random() < 0.3:
            body["coordinators"] = _some(rng, sorted(homes), 2)
    if rng.random() < 0.3:
        accounts["root"] = _association(rng, usable)

    user_fields = {"admin_level": ["none", "operator"], "wckeys": [[], ["k1"], ["k1", "k2"], ["k2", "k3"]]}
    users = {
        user: _fields(rng, {**user_fields, "default_account": homes[user]}, 2) for user in _some(rng, sorted(homes), 3)
    }
    partitions = {
        name: _fields(rng, {"deny_qos": [_some(rng, usable, 2)], "allow_qos": [usable, "unset"], "qos": usable}, 2)
        for name in _some(rng, PARTITIONS, 2)
    }
    if absent:
        _add_absent(rng, qos, QOS)
        _add_absent(rng, accounts, ACCOUNTS)
    return {"qos": qos, "accounts": accounts, "users": users, "partitions": partitions}


def with_account_flags(rng, policy):
    """The cluster needs Slurm 24.05."""
    for body in policy["accounts"].values():
        if "state" not in body and rng.random() < 0.4:
            body["flags"] = rng.choice([[], ["UsersAreCoords"], ["UsersAreCoords"]])
    return policy


def random_features(rng):
    """The cluster needs support.gpus.PREEMPTION."""
    limit = {
        "partitions": rng.choice([["gpu"], ["gpu", "gpu_int"]]),
        "max_tres_per_user": rng.choice([{"gres/gpu": 3}, {"cpu": 8, "mem": "4G"}]),
        "accept": ["partition_associations", "per_user_total", "partition_qos"],
    }
    features = {"node_limits": [limit], "protected_gpus": {"qos": rng.choice([*QOS, "normal"]), "default": 2}}
    return {name: value for name, value in features.items() if rng.random() < 0.25}


_PARTITION_SETTINGS = {
    "max_time": ["1-0", "04:00:00", "unset"],
    "default_time": [30, "unset"],
    "hidden": [True, False],
    "priority_tier": [1, 5],
    "def_mem_per_cpu": ["1G", 500],
    "over_subscribe": ["no", "force:2"],
    "tres_billing_weights": [{"cpu": 1, "gres/gpu": 8}, {"mem": "0.25G"}, "unset"],
    "allow_groups": [["alice", "bob"], "unset"],
}
_SCHEDULES = [
    {"start": "2090-03-01T08:00:00", "duration": "10:00:00"},
    {"start": "2090-03-01T12:00:00", "end": "2090-03-03"},
    {"start": "2090-04-03T18:00:00", "duration": "02:00:00", "repeat": "weekday", "until": "2090-06-01"},
    {"start": "2090-04-03T09:00:00", "duration": "01:00:00", "repeat": "weekly", "until": "2090-04-05"},
    {"start": "2020-01-01T00:00:00", "duration": "01:00:00"},
]
# Each leaves Slurm one choice, so that making a reservation anew gives the same.
_SIZES = [{"nodes": "gpu1"}, {"nodes": "ALL"}, {"partition": "gpu2"}, {"node_count": 1, "partition": "gpu2"}]
_SIZES += [{"nodes": "gpu2", "core_count": 2}]
BY_HAND = """
sacctmgr -i add resource hand server=made count=9 type=license cluster=phoebe percentallowed=50
scontrol create ReservationName=by_hand StartTime=2089-01-01 Duration=60 Nodes=gpu2 Users=root Flags=weekly,overlap
"""


def with_reservations_and_more(rng, policy):
    """Also licenses and partitions' settings. Slurm may have reasons to refuse the reservations."""
    accounts = [name for name, body in policy["accounts"].items() if "state" not in body and name != "root"]
    for name in _some(rng, PARTITIONS, 2):
        choices = {**_PARTITION_SETTINGS, "deny_accounts": [_some(rng, accounts, 2)]}
        policy["partitions"].setdefault(name, {}).update(_fields(rng, choices, 3))
    licenses = {name: {"count": rng.choice([2, 10, 50])} for name in _some(rng, ["matlab", "Stata", "vcs@flex"], 3)}
    if "vcs@flex" in licenses:
        licenses["vcs@flex"].update(_fields(rng, {"allowed": ["50%", 2], "description": TEXTS}, 2))
    reservations = {}
    for name in _some(rng, ["r1", "r2", "Class"], 3):
        people = rng.choice([{"users": ["root"]}, *({"accounts": [account]} for account in accounts[:2])])
        more = {"flags": [["overlap"], ["maint", "flex"], []], "max_start_delay": [5]}
        more["licenses"] = [dict.fromkeys(_some(rng, sorted(licenses), 2), 1)]
        reservations[name] = {**rng.choice(_SCHEDULES), **rng.choice(_SIZES), **people, **_fields(rng, more, 3)}
    return {**policy, "licenses": licenses, "reservations": reservations}


_PERIODS = [{"until": "2090-01-01"}] * 3 + [{"until": "2020-01-01"}, {"from": "2080-01-01", "until": "2085-01-01"}]
# Each has a name that no other part of an inventory uses.
_RENAMES = {"a1": "a1-new", "a2": "a2-new", "bob": "robert", "carol": "caro"}


def _random_entry(rng, name, policy, period):
    qos, accounts = [*policy["qos"], "normal"], [*policy["accounts"], "course"]
    own = {f"{name}q": {"like": rng.choice(qos), **_fields(rng, _LIMITS, 2)}} if rng.random() < 0.6 else {}
    usable = [*own, *own, rng.choice(qos)]

    def fields():
        return _fields(rng, {**_ASSOCIATION_FIELDS, "qos_add": [[rng.choice(usable)]] * 3}, 3)

    members = {
        account: {**fields(), "users": {user: fields() for user in _some(rng, USERS, 2)}}
        for account in _some(rng, accounts, 2)
    }
    return {
        "id": name,
        "reason": "test",
        **period,
        "qos": {**own, **{other: _fields(rng, _LIMITS, 1) for other in _some(rng, qos, 1)}},
        "accounts": members,
        "partitions": {rng.choice(PARTITIONS): _fields(rng, {"max_time": ["1-0"], "deny_qos": [usable[:1]]}, 1)},
    }


def with_dates(rng, policy, periods=_PERIODS):
    """Temporary entries and allocations. They may contradict each other."""
    entries = [_random_entry(rng, name, policy, rng.choice(periods)) for name in _some(rng, ["t1", "t2", "t3"], 3)]
    allocations = {
        name: {
            "account": rng.choice(sorted(policy["accounts"])),
            "hours": {"cpu": rng.choice([10, 500])},
            "also_qos": _some(rng, sorted(policy["qos"]), 1),
            **rng.choice(periods),
        }
        for name in _some(rng, ["al1", "al2"], 2 if policy["accounts"] else 0)
    }
    return {**policy, "temporary": entries, "allocations": allocations, "when_busy": "retire"}


def with_renames(rng, policy):
    """The same, with other names for some of its accounts and users."""
    users = _accounts_by_user(policy["accounts"])
    names = {old: new for old, new in _RENAMES.items() if old in (*policy["accounts"], *users) and rng.random() < 0.6}
    text = json.dumps(policy)
    for old, new in names.items():
        text = text.replace(f'"{old}"', f'"{new}"')
    policy = json.loads(text)
    for old, new in names.items():
        policy["users" if old in USERS else "accounts"].setdefault(new, {})["renamed_from"] = old
    return policy


def applicable(cluster, rng, without=(), features=False, more=None):
    """A random inventory that this cluster accepts, applied. `more` adds to it."""
    while True:
        policy = {**random_policy(rng), **{name: {} for name in without}, "max_removals": 1000}
        if more:
            policy = more(rng, policy)
        policy.update(random_features(rng) if features else {})
        preview = cluster.attempt(policy, check=True)
        guards = {refusal["guard"] for refusal in preview.get("refusals", ())}
        if "problems" not in preview and guards.isdisjoint(("reservation", "reservation_overlap")):
            result = cluster.apply(policy)
            assert (result["commands"], result["changes"]) == (preview["commands"], preview["changes"])
            return policy

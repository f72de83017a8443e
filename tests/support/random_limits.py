"""Seeded policies whose limits overlap, and jobs that run into them."""

import re
from typing import NamedTuple

PARTITIONS = ("p1", "p2", "p3")
# The nodes claim room for every job, so nothing but policy keeps a job from starting. With no weights, the scheduler
# takes the jobs in the order of their submission. A count-only GRES stands for GPUs, which would each need a file.
SETTINGS = [
    "NodeName=gpu1 Port=6821 CPUs=400 RealMemory=1000000 Gres=gpu:4,card:128",
    "NodeName=gpu2 Port=6822 CPUs=400 RealMemory=1000000 Gres=gpu:4,card:128",
    "GresTypes=gpu,card",
    "AccountingStorageTRES=gres/card",
    "PartitionName=p1 Nodes=gpu[1-2]",
    "PartitionName=p2 Nodes=gpu[1-2]",
    "PartitionName=p3 Nodes=gpu[1-2] AllowAccounts=mid,other",
    "PriorityWeightFairshare=0",
    "PriorityWeightQOS=0",
    "PriorityCalcPeriod=1-0",
    "SchedulerType=sched/builtin",
    "SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0",
]
GRES = "Name=gpu File=/dev/gpu[0-3]\nName=card Count=128 Flags=CountOnly\n"

_QOS = ("normal", "q1", "q2", "q3")
_PARENTS = {"top": "root", "mid": "top", "low": "mid", "other": "root"}
_MEMBERS = {"top": ["alice"], "mid": ["alice", "bob"], "low": ["bob", "carol"], "other": ["carol"]}
_DEFAULT_ACCOUNTS = {"alice": "mid", "bob": "low", "carol": "other"}
_UNITS = {"cpu": 2, "mem": 200, "gres/card": 1, "node": 1}  # about what a job asks for


class Request(NamedTuple):
    user: str
    account: str
    partition: str
    qos: str
    nodes: int  # it names none, since a waiting job would keep all later ones off those
    per_node: dict
    minutes: int
    tasks: int = 0  # of an array

    @property
    def tres(self):
        counts = {name: count * self.nodes for name, count in self.per_node.items() if count}
        return {**counts, "node": self.nodes}

    @property
    def options(self):
        cpus, mem, cards = self.per_node.values()
        words = [f"-p{self.partition}", f"-N{self.nodes}", f"-t{self.minutes}"]
        optional = {f"-A{self.account}": self.account, f"-q{self.qos}": self.qos, f"--gres=card:{cards}": cards}
        optional[f"--array=0-{self.tasks - 1}"] = self.tasks
        return [*words, f"-c{cpus}", f"--mem={mem}", *(word for word, is_given in optional.items() if is_given)]


def random_request(rng):
    user = rng.choice(list(_DEFAULT_ACCOUNTS))
    own = [account for account, users in _MEMBERS.items() if user in users]
    return Request(
        user=user,
        account=rng.choice([*own * 8, *[""] * 4, rng.choice(list(_MEMBERS))]),
        partition=rng.choice([*PARTITIONS[:2] * 2, PARTITIONS[2]]),
        qos=rng.choice([*_QOS, "", ""]),
        nodes=rng.choice([1, 1, 1, 2]),
        per_node={"cpu": rng.randint(1, 4), "mem": 100 * rng.randint(1, 4), "gres/card": rng.choice([0, 0, 1, 2])},
        minutes=rng.choice([10, 20, 30, 60]),
    )


def _tres(rng, least, most, without=()):
    names = rng.sample([name for name in _UNITS if name not in without], rng.choice([1, 1, 2]))
    return {name: round(_UNITS[name] * rng.uniform(least, most)) for name in names}


def _value(rng, field):
    if "jobs" in field:
        return rng.randint(0, 12 if "submit" in field else 4)
    if "wall" in field:
        return rng.choice([20, 30, 45, 60])
    if field == "min_tres_per_job":
        return _tres(rng, 0.5, 1.2)
    if field == "max_tres_per_node":
        return _tres(rng, 0.5, 2, without=["node"])
    most = 2.5 if field.endswith("per_job") else 5
    return _tres(rng, 20, 30 * most) if "mins" in field else _tres(rng, 0.4, most)


_OF_BOTH = [
    *("grp_jobs", "grp_submit_jobs", "grp_tres", "grp_tres", "grp_tres_mins", "grp_tres_run_mins", "grp_wall"),
    *("max_tres_per_job", "max_tres_per_node", "max_tres_mins_per_job", "max_wall"),
]
_OF_ASSOCIATION = [*_OF_BOTH, "max_jobs", "max_submit_jobs", "max_tres_run_mins"]
_OF_QOS = [
    *_OF_BOTH,
    "min_tres_per_job",
    *(
        f"max_{what}_per_{whom}"
        for what in ("jobs", "submit_jobs", "tres", "tres_run_mins")
        for whom in ("user", "account")
    ),
]


def random_limits(rng):
    """Its accounts and associations are always the same, so it can follow another while jobs are still recorded."""
    # Many holders set the same few fields, since their precedence is what is hard to get right.
    favoured = rng.sample(_OF_QOS, 2) + rng.sample(_OF_ASSOCIATION, 1)

    def limits(fields, most):
        pool = [*fields, *[field for field in favoured if field in fields] * 6]
        return {field: _value(rng, field) for field in rng.sample(pool, rng.randint(0, most))}

    qos = {name: {**limits(_OF_QOS, 3), **_manner(rng)} for name in _QOS}
    accounts = {}
    for name, parent in _PARENTS.items():
        users = {user: {**limits(_OF_ASSOCIATION, 2), **_access(rng)} for user in _MEMBERS[name]}
        accounts[name] = {"parent": parent, "users": users, **limits(_OF_ASSOCIATION, 2)}
        if parent == "root":
            accounts[name]["qos"] = list(_QOS)
    accounts["low"]["users"]["bob"]["partitions"] = {"*": {}, "p2": limits(_OF_ASSOCIATION, 2)}
    accounts["top"]["users"]["alice"]["partitions"] = ["p1"]
    users = {user: {"default_account": account} for user, account in _DEFAULT_ACCOUNTS.items()}
    return {"qos": qos, "accounts": accounts, "users": users, "partitions": {p: _rules(rng) for p in PARTITIONS}}


def without_limits(policy):
    """The same accounts and associations, to which every QOS is open."""

    def bare(user):
        return {"partitions": list(user["partitions"])} if "partitions" in user else {}

    accounts = {
        name: {"parent": one["parent"], "users": {user: bare(own) for user, own in one["users"].items()}}
        | ({"qos": one["qos"]} if "qos" in one else {})
        for name, one in policy["accounts"].items()
    }
    return {"qos": {name: {} for name in _QOS}, "accounts": accounts, "users": policy["users"]}


def _manner(rng):
    chances = {"DenyOnLimit": 0.25, "OverPartQOS": 0.3, "UsageFactorSafe": 0.3, "RequiresReservation": 0.02}
    manner = {"flags": [flag for flag, chance in chances.items() if rng.random() < chance]}
    if rng.random() < 0.25:
        manner["limit_factor"] = rng.choice([0.5, 2])
    if rng.random() < 0.25:
        manner["usage_factor"] = rng.choice([0, 0.5, 2])
    return manner


def _access(rng):
    some = rng.sample(_QOS, rng.choice([1, 3]))
    return rng.choice([{}] * 9 + [{"qos": some}, {"qos": some, "default_qos": some[0]}, {"qos_remove": some[:1]}])


def _rules(rng):
    rules = rng.choice([{}] * 6 + [{"deny_qos": rng.sample(_QOS, 1)}, {"allow_qos": rng.sample(_QOS, 3)}])
    return {**rules, "qos": rng.choice(_QOS)} if rng.random() < 0.7 else rules


def without_what_depends_on_time_or_nodes(part):
    """What is left holds a job or not, whenever and wherever the others have started."""
    if not isinstance(part, dict):
        return part
    kept = {
        name: without_what_depends_on_time_or_nodes(value)
        for name, value in part.items()
        if not re.search("run_mins|grp_tres_mins|grp_wall", name)
    }
    for name in ("grp_tres", "max_tres_per_user", "max_tres_per_account"):
        if kept.get(name, {}).pop("node", None) is not None and not kept[name]:
            del kept[name]
    return kept

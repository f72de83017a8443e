"""Every row of the field table is set, changed, cleared and rolled back, and sacctmgr is asked each time."""

import pytest

from plugins.module_utils._kinds.partition import QOS_RULES
from plugins.module_utils._kinds.registry import FIELDS

# Two declared values, each with what sacctmgr prints for it, and what it prints for a cleared field.
COUNT = (0, "0"), ("17", "17"), ""
TRES = ({"cpu": 4, "mem": "1.5G"}, "cpu=4,mem=1.50G"), ("gres/gpu=0,MEM=4096", "gres/gpu=0,mem=4G"), ""
TIME = ("1-0", "1-00:00:00"), ("1:30", "00:02:00"), ""
TEXT = ("A|b: c, d=1", "a|b: c, d=1"), ("it's #2", "it`s #2"), ""
LIMITS = {
    "grp_jobs": ("GrpJobs", *COUNT),
    "grp_jobs_accrue": ("GrpJobsAccrue", *COUNT),
    "grp_submit_jobs": ("GrpSubmit", *COUNT),
    "grp_tres": ("GrpTRES", *TRES),
    "grp_tres_mins": ("GrpTRESMins", *TRES),
    "grp_tres_run_mins": ("GrpTRESRunMins", *TRES),
    "grp_wall": ("GrpWall", *TIME),
    "max_tres_per_job": ("MaxTRES", *TRES),
    "max_tres_per_node": ("MaxTRESPerNode", *TRES),
    "max_tres_mins_per_job": ("MaxTRESMins", *TRES),
    "max_wall": ("MaxWall", *TIME),
    "min_prio_threshold": ("MinPrioThreshold", *COUNT),
}
ASSOCIATION = {
    **LIMITS,
    "fairshare": ("Share", ("parent", "parent"), (0, "0"), "1"),
    "priority": ("Priority", *COUNT),
    "qos": ("QOS", (["x", "normal"], "normal,x"), (["X"], "x"), ""),
    "default_qos": ("DefaultQOS", ("x", "x"), ("normal", "normal"), ""),
    "max_jobs": ("MaxJobs", *COUNT),
    "max_jobs_accrue": ("MaxJobsAccrue", *COUNT),
    "max_submit_jobs": ("MaxSubmit", *COUNT),
    "max_tres_run_mins": ("MaxTRESRunMins", *TRES),
    "comment": ("Comment", *TEXT),
}
ROWS = {
    "qos": {
        **LIMITS,
        "description": ("Description", *TEXT),
        "priority": ("Priority", (5, "5"), ("2147483646", "2147483646"), "0"),
        "flags": ("Flags", (["nodecay", "DenyOnLimit"], "DenyOnLimit,NoDecay"), ("NoReserve", "NoReserve"), ""),
        "max_jobs_per_user": ("MaxJobsPU", *COUNT),
        "max_jobs_per_account": ("MaxJobsPA", *COUNT),
        "max_jobs_accrue_per_user": ("MaxJobsAccruePU", *COUNT),
        "max_jobs_accrue_per_account": ("MaxJobsAccruePA", *COUNT),
        "max_submit_jobs_per_user": ("MaxSubmitPU", *COUNT),
        "max_submit_jobs_per_account": ("MaxSubmitPA", *COUNT),
        "max_tres_per_user": ("MaxTRESPU", *TRES),
        "max_tres_per_account": ("MaxTRESPA", *TRES),
        "max_tres_run_mins_per_user": ("MaxTRESRunMinsPU", *TRES),
        "max_tres_run_mins_per_account": ("MaxTRESRunMinsPA", *TRES),
        "min_tres_per_job": ("MinTRES", *TRES),
        "preempt": ("Preempt", (["x", "normal"], "normal,x"), (["x"], "x"), ""),
        "preempt_mode": (
            "PreemptMode",
            ("suspend,gang", "gang,suspend"),
            (["requeue", "within"], "within,requeue"),
            "cluster",
        ),
        "preempt_exempt_time": ("PreemptExemptTime", ("0:10", "00:00:10"), (5, "00:05:00"), ""),
        "grace_time": ("GraceTime", ("00:02:00", "00:02:00"), ("1-0", "1-00:00:00"), "00:00:00"),
        "usage_factor": ("UsageFactor", (0, "0.000000"), (2.25, "2.250000"), "1.000000"),
        "usage_threshold": ("UsageThres", (0.000001, "0.000001"), ("0.5", "0.500000"), ""),
        "limit_factor": ("LimitFactor", (2, "2.000000"), (0.5, "0.500000"), ""),
    },
    "association": ASSOCIATION,
    "account": {
        **ASSOCIATION,
        "description": ("Description", *TEXT),
        "organization": ("Organization", *TEXT),
        "coordinators": ("Coordinators", (["bob", "Alice"], "alice,bob"), (["bob"], "bob"), ""),
        "flags": ("Flags", (["usersarecoords"], "UsersAreCoords"), ([], "None"), "None"),
        "parent": ("ParentName", ("one", "one"), ("two", "two"), None),
    },
    "user": {
        "default_account": ("DefaultAccount", ("two", "two"), ("one", "one"), None),
        "admin_level": ("AdminLevel", ("Operator", "Operator"), ("admin", "Administrator"), "None"),
        "wckeys": ("WCKey", (["k2", "k1"], "k1,k2"), (["k3", "k2"], "k2,k3"), ""),
        "default_wckey": ("DefaultWCKey", ("k2", "k2"), ("k1", "k1"), ""),
    },
    "partition": {
        "allow_qos": ("AllowQos", (["x", "normal"], "normal,x"), (["x"], "x"), "ALL"),
        "deny_qos": ("DenyQos", (["x", "normal"], "normal,x"), (["x"], "x"), None),
        "qos": ("QoS", ("x", "x"), ("normal", "normal"), "N/A"),
    },
}
PARTITION_OF = {"allow_qos": "gpu", "deny_qos": "gpu1", "qos": "gpu2"}


def test_the_rows_here_are_those_of_the_field_table():
    """Partitions' settings, licenses and reservations have tables in their own files."""
    expected = {kind: set(fields) for kind, fields in FIELDS.items() if kind not in ("license", "reservation")}
    assert {kind: set(rows) for kind, rows in ROWS.items()} == {**expected, "partition": set(QOS_RULES)}


def declared(kind, bodies):
    """An inventory with one object for each field, named after it."""
    if kind == "association":
        return {"accounts": {"one": {"users": bodies}}}
    if kind == "user":
        users = {"users": list(bodies)}
        keys = bodies["default_wckey"].get("default_wckey")
        extra = {"wckeys": ["k1", "k2"] if keys != "unset" else []} if keys else {}
        users_section = {**bodies, "default_wckey": {**bodies["default_wckey"], **extra}}
        return {"accounts": {"one": users, "two": users}, "users": users_section}
    if kind == "partition":
        return {"partitions": {PARTITION_OF[name]: body for name, body in bodies.items()}}
    return {"qos" if kind == "qos" else "accounts": bodies}


def printed(cluster, kind, name, column):
    if kind == "partition":
        return cluster.partition(PARTITION_OF[name]).get(column)
    if kind == "association":
        return cluster.own(column, "one", name)
    if column == "WCKey":
        return ",".join(sorted(cluster.show(f"wckey user={name} format=WCKey")))
    if kind == "account" and column not in ("Description", "Organization", "Coordinators", "Flags"):
        return cluster.own(column, name)
    return cluster.show(f"{kind} {'WithCoord' if kind == 'account' else ''} name={name} format={column}")[0]


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.usually_on("22.05", "newest")
def test_set_change_clear_and_roll_back(cluster, kind):
    lacking = (
        [("association", "comment"), ("account", "comment"), ("account", "flags")] if cluster.version == "22.05" else []
    )
    rows = {name: row for name, row in ROWS[kind].items() if (kind, name) not in lacking}
    cluster.sacctmgr("add qos x", "modify account root set qos=normal,x", "add account one,two")
    cluster.sacctmgr("add user alice,bob account=one")

    def step(owner, value, expected):
        bodies = {name: {} if value(row) is None else {name: value(row)} for name, row in rows.items()}
        cluster.converge(declared(kind, bodies), owner=owner)
        found = {name: printed(cluster, kind, name, row[0]) for name, row in rows.items()}
        assert found == {name: expected(name, row) for name, row in rows.items()}

    def clearable(row):
        return row[3] is not None or kind == "partition"

    step("creator", lambda row: row[1][0], lambda _, row: row[1][1])
    cluster.run("rm -r /var/spool/slurmctld/slurm-policy")
    before = cluster.policy()
    step("default", lambda row: row[2][0], lambda _, row: row[2][1])
    step(
        "default",
        lambda row: "unset" if clearable(row) else row[2][0],
        lambda _, row: row[3] if clearable(row) else row[2][1],
    )
    step("default", lambda row: row[2][0], lambda _, row: row[2][1])
    cluster.converge({}, max_removals=100)
    assert cluster.policy() == before


@pytest.mark.usually_on("24.11", "newest")
def test_every_flag_that_this_slurm_has(cluster):
    flags = "DenyOnLimit EnforceUsageThreshold NoDecay NoReserve OverPartQOS PartitionMaxNodes PartitionMinNodes"
    flags += " PartitionTimeLimit RequiresReservation UsageFactorSafe" + " Relative" * (cluster.version != "22.05")
    cluster.converge({"qos": {flag: {"flags": [flag]} for flag in flags.split()}})
    assert set(cluster.show("qos format=Name,Flags")) == {
        "normal|",
        *(f"{flag.lower()}|{flag}" for flag in flags.split()),
    }


@pytest.mark.one_version
def test_values_are_compared_by_meaning(cluster):
    cluster.sacctmgr("add qos q MaxTRES=mem=4G,cpu=2 MaxWall=1-0 Flags=NoDecay,DenyOnLimit GraceTime=60 UsageFactor=1")
    same = {"MaxTRES": "CPU=2, mem=4096", "max_wall": "24:00:00", "flags": "denyonlimit,NODECAY", "gracetime": "1:00"}
    result = cluster.apply({"qos": {"Q": {**same, "usage_factor": "unset", "priority": 0, "max_jobs_per_user": -1}}})
    assert (result["changed"], result["commands"]) == (False, [])


@pytest.mark.parametrize("count", [1, 30], ids=["by add", "by load"])
@pytest.mark.usually_on("22.05", "newest")
def test_any_name_that_slurm_accepts(cluster, count):
    names = [
        "lab@bio",
        "j.doe",
        "no",
        "2024_01",
        "a b",
        "x=y",
        "größe",
        "set",
        "where",
        "a:b",
        "50%",
        "#1",
        "$(id)",
        "-n",
        "{{ x }}",
        "cluster=other",
    ]
    before = cluster.policy()
    accounts = {name: {"users": {name: {"max_jobs": 1}}, "description": f"of {name}"} for name in names}
    accounts.update({f"filler{n}": {"fairshare": n + 2, "users": ["bob"]} for n in range(count)})
    policy = {"qos": {name: {} for name in names if name != "-n"}, "accounts": accounts}
    policy["partitions"] = {"gpu": {"deny_qos": sorted(policy["qos"])}}
    for name in policy["qos"]:
        accounts[name]["qos"] = [name]
    cluster.converge(policy)
    assert set(cluster.show("assoc format=Account,User,MaxJobs")) >= {f"{name}|{name}|1" for name in names}
    for name in names:
        accounts[name]["users"][name]["max_jobs"] = 2
    cluster.converge(policy)
    assert set(cluster.show("assoc format=Account,User,MaxJobs")) >= {f"{name}|{name}|2" for name in names}
    cluster.converge({}, max_removals=200)
    assert cluster.policy() == before

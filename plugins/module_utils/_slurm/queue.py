"""The queue, and the usage that slurmctld has counted."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._model.cluster import RAW, WALL, Fairshare, Job, Placed
from .._model.command import Command
from .._model.names import lower
from .._model.notation import NOTHING, hosts, task_numbers
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, Key
from .._model.releases import SQUEUE_HAS_EXCLUSIVE_COLUMN
from .._model.tres import amounts
from .._model.values import items, seconds
from .._programs.table import Table
from .controller import client_version
from .runner import EPOCH, Runner, reading

_COLUMNS = (
    *("JobArrayID", "AssocID", "UserName", "Account", "Partition", "QOS", "State", "Reason", "tres-alloc"),
    *("TimeLimit", "TimeLeft", "EndTime", "ReqNodes", "NodeList", "Reservation", "Licenses"),
)
_WHOLE_ARRAYS = {"SLURM_BITSTR_LEN": "0"}  # or squeue cuts a long list of tasks off
_PLACED_COLUMNS = (
    *("JobID", "JobArrayID", "UserName", "Account", "Partition", "State", "tres-alloc", "ReqNodes", "NodeList"),
    *("SubmitTime", "RestartCnt", "EndTime", "Dependency", "admin_comment"),
)
# In a federation, the state of the record that a cluster keeps of a job that a sibling runs. --local lists those too.
_ON_A_SIBLING = "REVOKED"
_SPENT = re.compile(
    r"^(?:QOS=(.*?)\([0-9]+\) |ClusterName=\S+ Account=(.*?) UserName=(?:(.*?)\([0-9]+\))? Partition=(\S*) )"
    r".*?GrpWall=\w+\(([0-9]+).*?GrpTRESMins=(\S*)",
    re.M,
)
_RAW_USAGE = re.compile(r"^ClusterName=.*? ID=([0-9]+) .*? UsageRaw/Norm/Efctv=([0-9.]+)", re.M)
# Associations. With more, scontrol takes long, and a rank that is wrong by one moves FairShare by less than 0.001.
_MOST_FOR_FINER_USAGE = 1500


@reading("squeue")
def read_jobs(runner: Runner) -> list[Job]:
    table = Table(_COLUMNS)
    output = runner.run(Command(["squeue", "--local", *table.options]), _WHOLE_ARRAYS)
    return [_job(row) for row in table.rows(output.stdout) if row["State"] != _ON_A_SIBLING]


def _job(row: Mapping[str, str]) -> Job:
    is_pending, minutes = row["State"] == "PENDING", _minutes(row["TimeLimit"])
    return Job(
        id=row["JobArrayID"],
        association=row["AssocID"],
        user=row["UserName"],
        account=row["Account"],
        partitions=tuple(items(row["Partition"])),
        qos=() if row["QOS"] == "(null)" else tuple(items(row["QOS"])),
        pending=is_pending,
        minutes=minutes,
        tres=amounts(row["tres-alloc"]) if "=" in row["tres-alloc"] else {},
        end=row["EndTime"] if minutes is not None and row["EndTime"][:1].isdigit() else "",
        minutes_left=None if is_pending else _minutes(row["TimeLeft"]),
        tasks=len(task_numbers(row["JobArrayID"])) or 1,
        nodes=row["ReqNodes" if is_pending else "NodeList"],
        reason=row["Reason"] if is_pending else "",
        has_ended=row["State"] == "COMPLETING",
        reservations=() if row["Reservation"] == "(null)" else tuple(items(row["Reservation"])),
        licenses="" if row["Licenses"] == "(null)" else row["Licenses"],
    )


def _minutes(time: str) -> int | None:
    return (seconds(time) + 59) // 60 if time[:1].isdigit() else None


@reading("squeue")
def read_placed(runner: Runner) -> list[Placed]:
    """With the jobs that have ended, as long as slurmctld keeps them."""
    if SQUEUE_HAS_EXCLUSIVE_COLUMN.holds_on(client_version(runner)):
        sharing, whole_nodes = "Exclusive", "NODE"
    else:
        sharing, whole_nodes = "OverSubscribe", "NO"
    table = Table((*_PLACED_COLUMNS, sharing))
    squeue = Command(["squeue", "--local", "--array", "--states=all", *table.options])
    rows = table.rows(runner.run(squeue, EPOCH).stdout)
    return [
        Placed(
            id=row["JobArrayID"] if "_" in row["JobArrayID"] else row["JobID"],
            user=row["UserName"],
            account=row["Account"],
            partitions=tuple(items(row["Partition"])),
            state=row["State"],
            tres=amounts(row["tres-alloc"]) if "=" in row["tres-alloc"] else {},
            nodes=tuple(hosts(row["ReqNodes" if row["State"] == "PENDING" else "NodeList"])),
            submitted=int(row["SubmitTime"]) if row["SubmitTime"].isdecimal() and row["RestartCnt"] == "0" else 0,
            end=int(row["EndTime"]) if row["EndTime"].isdecimal() else 0,
            exclusive=row[sharing] == whole_nodes,
            dependent=row["Dependency"] not in NOTHING,
            admin_comment=" ".join(re.findall(r"slurm-policy-\w+", row["admin_comment"])),
        )
        for row in rows
        if row["State"] != _ON_A_SIBLING
    ]


@reading("sshare")
def read_shares(runner: Runner) -> dict[Key, dict[str, float]]:
    """The raw usage and the TRES seconds of each association, and of each account with all that is below it."""
    shares = {}
    columns = "--format=account,user,partition,rawusage,grptresraw"
    for line in runner.read("sshare", "--all", "--noheader", "--parsable2", "--partition", columns).splitlines():
        account, user, partition, raw, tres = line.strip().split("|")
        counted = {name: 60.0 * minutes for name, minutes in amounts(tres).items() if minutes}
        key = Key(ASSOCIATION, account, user, partition) if user else Key(ACCOUNT, account)
        shares[key] = {RAW: float(raw or 0), **counted}
    return shares


@reading("sshare")
def read_fairshare(runner: Runner, ids: Mapping[Key, str]) -> dict[Key, Fairshare]:
    """By the associations' ids, since sshare takes seconds to indent 20,000 names of accounts."""
    columns = "--format=id,rawshares,rawusage,fairshare,normusage,levelfs"
    rows = (
        line.split("|") for line in runner.read("sshare", "--all", "--noheader", "--parsable2", columns).splitlines()
    )
    found = {row[0]: Fairshare(*row[1:]) for row in rows}
    if len(found) <= _MOST_FOR_FINER_USAGE:
        text = runner.read("scontrol", "--oneliner", "show", "assoc_mgr", "flags=assoc")
        for number, usage in _RAW_USAGE.findall(text):
            if number in found:
                found[number] = found[number]._replace(finer_usage=usage)
    return {key: found[number] for key, number in ids.items() if number in found}


@reading("scontrol show assoc_mgr")
def read_qos_usage(runner: Runner) -> dict[Key, int]:
    text = runner.read("scontrol", "--oneliner", "show", "assoc_mgr", "flags=qos")
    return {Key(QOS, name): int(raw) for name, raw in re.findall(r"^QOS=(.*?)\(\d+\) UsageRaw=(\d+)", text, re.M)}


@reading("scontrol show assoc_mgr")
def read_spent(runner: Runner, of: str = "assoc,qos") -> dict[Key, dict[str, int]]:
    spent = {}
    text = runner.read("scontrol", "--oneliner", "show", "assoc_mgr", f"flags={of}")
    for qos, account, user, partition, wall, tres in _SPENT.findall(text):
        counted = {WALL: wall, **dict(re.findall(r"([^,=]+)=\w+\(([0-9]+)\)", tres))}
        if used := {lower(name): int(minutes) for name, minutes in counted.items() if minutes != "0"}:
            of_user = Key(ASSOCIATION, account, user, lower(partition))
            spent[Key(QOS, qos) if qos else of_user if user else Key(ACCOUNT, account)] = used
    return spent

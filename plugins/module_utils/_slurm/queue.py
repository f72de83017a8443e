"""The queue, and the usage that slurmctld has counted."""

from __future__ import annotations

import re

from .._model.cluster import RAW, Job, Placed
from .._model.command import Command
from .._model.errors import SlurmError
from .._model.notation import NOTHING, hosts
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, Key
from .._model.releases import SQUEUE_HAS_EXCLUSIVE_COLUMN
from .._model.tres import amounts
from .._model.values import items, seconds
from .._programs.table import Table
from .controller import client_version
from .runner import EPOCH, Runner, reading

# None of these is text that a user chooses.
_COLUMNS = "JobArrayID:|,AssocID:|,UserName:|,Account:|,Partition:|,QOS:|,State:|,TimeLimit:|,EndTime:|,tres-alloc:|"
_PLACED_COLUMNS = (
    *("JobID", "JobArrayID", "UserName", "Account", "Partition", "State", "tres-alloc", "ReqNodes", "NodeList"),
    *("SubmitTime", "RestartCnt", "EndTime", "Dependency", "admin_comment"),
)
# In a federation, the state of the record that a cluster keeps of a job that a sibling runs. --local lists those too.
_ON_A_SIBLING = "REVOKED"


@reading("squeue")
def read_jobs(runner: Runner) -> list[Job]:
    jobs = []
    for line in runner.read("squeue", "--local", "--all", "--noheader", "--Format", _COLUMNS).splitlines():
        cells = [cell.strip() for cell in line.split("|")[:-1]]
        if len(cells) != _COLUMNS.count("|"):
            raise SlurmError(f"This line of squeue's output cannot be read: {line[:300]}")
        number, association, user, account, partitions, qos, state, limit, end, tres = cells
        if state == _ON_A_SIBLING:
            continue
        has_limit = limit[:1].isdigit()
        job = Job(
            id=number,
            association=association,
            user=user,
            account=account,
            partitions=tuple(items(partitions)),
            qos=() if qos == "(null)" else tuple(items(qos)),
            pending=state == "PENDING",
            minutes=(seconds(limit) + 59) // 60 if has_limit else None,
            tres=amounts(tres) if "=" in tres else {},
            end=end if has_limit and end[:1].isdigit() else "",
        )
        jobs.append(job)
    return jobs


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
            admin_comment=row["admin_comment"],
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


def read_qos_usage(runner: Runner) -> dict[Key, int]:
    text = runner.read("scontrol", "--oneliner", "show", "assoc_mgr", "flags=qos")
    return {Key(QOS, name): int(raw) for name, raw in re.findall(r"^QOS=(.*?)\(\d+\) UsageRaw=(\d+)", text, re.M)}

"""Reading slurmdbd's log of transactions."""

from __future__ import annotations

import re
from datetime import datetime

from .._history.transactions import Numbers, Row
from .._model.cluster import Live
from .._model.names import lower
from .controller import read_tres
from .runner import Runner, reading
from .table import ask, show

_HEAD = r"[0-9]+\|[0-9]{4}-[-0-9T:]{14}\|"
# Where can have " || " in it, and Info any text.
_ROW = re.compile(
    rf"^([0-9]+)\|([-0-9T:]+)\|([^|\n]*)\|([^|\n]*)\|([^|\n]*)\|((?: \|\| |[^|\n])*)\|(.*?)\n(?={_HEAD}|\Z)",
    re.M | re.S,
)


@reading("sacctmgr show transactions")
def read_transactions(runner: Runner, cluster: str) -> list[Row]:
    """Those of this cluster, and those that hold for all."""
    text = ask(runner, "show", "transactions", "format=ID,Time,Action,Actor,Cluster,Where,Info")
    return sorted(
        Row(int(number), int(datetime.fromisoformat(time).timestamp()), action, actor, where, info)
        for number, time, action, actor, of_cluster, where, info in _ROW.findall(text)
        if lower(of_cluster) in ("", cluster)
    )


@reading("sacctmgr show transactions")
def read_newest_transaction(runner: Runner, since: int) -> int:
    """Its id, or 0 if there is none since that time."""
    text = ask(runner, "show", "transactions", f"Start={datetime.fromtimestamp(since).isoformat()}", "format=ID")
    return max(map(int, text.split()), default=0)


@reading("sacctmgr show qos")
def read_numbers(runner: Runner, live: Live) -> Numbers:
    return Numbers(
        associations=live.by_id,
        qos={row["ID"]: lower(row["Name"]) for row in show(runner, ["qos", "WithDeleted"], ["ID", "Name"])},
        tres={str(number): name for name, number in read_tres(runner).items()},
    )

"""The nodes, as slurmctld shows them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping

from .._model.cluster import Node
from .._model.errors import SlurmError
from .._model.notation import gres_counts
from .runner import Runner, reading
from .waiting import attempts


@reading("scontrol show node")
def read_nodes(runner: Runner) -> dict[str, Node]:
    nodes = {}
    for line in runner.read("scontrol", "--all", "--oneliner", "show", "node").splitlines():
        given = _settings_of(line)
        if line.startswith("NodeName=") and "CPUTot" in given:
            tres = {f"gres/{name.lower()}": count for name, count in gres_counts(given["Gres"]).items()}
            tres.update(cpu=int(given.get("CPUEfctv", given["CPUTot"])), mem=int(given["RealMemory"]))
            is_up = not re.search(r"DOWN|NOT_RESPONDING|POWER|UNKNOWN|FUTURE|\*", given["State"])
            hosts = given.get("NodeHostName", ""), given.get("NodeAddr", "")
            features = tuple(given.get("AvailableFeatures", "").replace("(null)", "").replace(",", " ").split())
            started = given.get("SlurmdStartTime", "") if is_up else ""
            nodes[given["NodeName"]] = Node(given["NodeName"], hosts, tres, int(given["Weight"]), features, started)
    return nodes


def await_restarts(runner: Runner, started: Mapping[str, str], timeout: int) -> list[str]:
    """Wait for each slurmd to have started anew, and give the nodes on which it has not."""
    late = list(started)
    if not late:
        return []
    for __ in attempts(timeout):
        with contextlib.suppress(SlurmError):
            nodes = read_nodes(runner)
            late = [name for name in late if name in nodes and nodes[name].started == started[name]]
        if not late:
            break
    return late


def read_dynamic_nodes(runner: Runner) -> dict[str, bool]:
    """The nodes that slurmctld shows, and for each whether it is dynamic, and so stands in no file."""
    rows = runner.read("scontrol", "--all", "--future", "--oneliner", "show", "node").splitlines()
    shown = map(_settings_of, rows)
    return {node["NodeName"]: "DYNAMIC_NORM" in node.get("State", "") for node in shown if "NodeName" in node}


def _settings_of(line: str) -> dict[str, str]:
    """The first of a repeated key wins, since an admin's text comes after the real keys."""
    return dict(reversed(re.findall(r"(?:^| )(\w+)=(\S*)", line)))

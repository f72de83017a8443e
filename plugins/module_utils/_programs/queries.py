"""Asking slurmctld."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from .._model.notation import gres_counts, hosts, parts_in_use
from .host import Trouble, run
from .table import Table, nonce


def table(command: str, columns: Sequence[str], *selection: str, timeout: float = 20) -> list[dict[str, str]]:
    """The rows of squeue or sinfo. `selection` are further options."""
    shape = Table(columns)
    return shape.rows(run([command, "--local", *shape.options, *selection], timeout))


def release() -> tuple[int, int]:
    """That of Slurm's commands, such as (24, 11). They can be upgraded under a program that keeps running."""
    said = run(["squeue", "--version"])
    match = re.search(r"([0-9]+)\.([0-9]+)", said)
    if not match:
        raise Trouble(f"squeue --version names no release: {said.strip()}")
    return int(match[1]), int(match[2])


# By node: its GRES by name, mem in MB, and under a key such as @2 the parts of the third shared GPU.
_Holdings = dict[str, dict[str, int]]


class Allocation(NamedTuple):
    """What a started job has on each of its nodes."""

    nodes: _Holdings
    array: str = ""  # for a task of an array: the array's id, and its index
    task: str = ""


def read_allocation(job: str) -> Allocation:
    mark = nonce()
    output = run(["scontrol", "--local", "--details", "show", "job", job], env={"SLURM_TIME_FORMAT": f"%%{mark}"})
    return parse_allocation(output, job, f"%{mark}")


def parse_allocation(output: str, job: str, mark: str) -> Allocation:
    """A job's name and comment may imitate any line, but not one with a time, since times were printed as `mark`.

    What is allocated stands right after a job's last time. For the id of an array or of a heterogeneous job, scontrol
    shows several jobs. Should a name make it unclear which is meant, each node gets the least that any has there.
    """
    opening, *blocks = output.split(f" SubmitTime={mark}")  # a block for each job that is shown
    if not blocks:
        raise Trouble(f"scontrol does not show job {job}.")
    holdings = [_holdings_in(block.rpartition(mark)[2]) for block in blocks]
    first_lines = re.findall(r"^JobId=([0-9]+) (?:ArrayJobId=([0-9]+) ArrayTaskId=([0-9]+) )?", output, re.M)
    if len(first_lines) != len(blocks):  # some are imitations, and only the very first is sure to be none
        first_is_meant = len(blocks) == 1 or opening.startswith(f"JobId={job} ")
        first_lines = first_lines[:1] if first_is_meant else []
    for (number, array, task), held in zip(first_lines, holdings):
        if number == job:
            return Allocation(held, array, task)
    return Allocation(_least_of(holdings))


def _holdings_in(text: str) -> _Holdings:
    details = text.partition("MinCPUsNode=")[0]
    holdings = {}
    for nodes, mem, gres in re.findall(r"^ +Nodes=(\S+) CPU_IDs=\S* Mem=([0-9]+) GRES=(\S*)$", details, re.M):
        parts = {f"@{index}": count for __, index, count in parts_in_use(gres)}
        for node in hosts(nodes):
            holdings[node] = {**gres_counts(gres), **parts, "mem": int(mem)}
    return holdings


def _least_of(holdings: Sequence[_Holdings]) -> _Holdings:
    least: _Holdings = {}
    for held in holdings:
        for node, counts in held.items():
            so_far = least.get(node, counts)
            least[node] = {name: min(count, counts.get(name, 0)) for name, count in so_far.items()}
    return least

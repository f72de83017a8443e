"""Asking slurmctld."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from .._model.notation import gres_counts, hosts, parts_in_use
from .host import Trouble, run
from .table import Table, nonce


def table(command: str, columns: Sequence[str], *selection: str, timeout: float = 20) -> list[dict[str, str]]:
    shape = Table(columns)
    return shape.rows(run([command, "--local", *shape.options, *selection], timeout))


def release() -> tuple[int, int]:
    """That of Slurm's commands, such as (24, 11). They can be upgraded under a program that keeps running."""
    said = run(["squeue", "--version"])
    match = re.search(r"([0-9]+)\.([0-9]+)", said)
    if not match:
        raise Trouble(f"squeue --version names no release: {said.strip()}")
    return int(match[1]), int(match[2])


class Allocation(NamedTuple):
    nodes: dict[
        str, dict[str, int]
    ]  # for each node: its GRES by name, mem, and as @2 its parts of the third shared GPU
    array: str = ""
    task: str = ""


def read_allocation(job: str) -> Allocation:
    mark = nonce()
    output = run(["scontrol", "--local", "--details", "show", "job", job], env={"SLURM_TIME_FORMAT": f"%%{mark}"})
    return parse_allocation(output, job, f"%{mark}")


def parse_allocation(output: str, job: str, mark: str) -> Allocation:
    """A job's name and comment may imitate any line, but not one with a time, since times were printed as `mark`.

    What is allocated stands right after a record's last time. For the id of an array or of a heterogeneous job there
    are several records. Should a name make it unclear which is meant, each node gets the least that any has there.
    """
    before, *records = output.split(f" SubmitTime={mark}")
    if not records:
        raise Trouble(f"scontrol does not show job {job}.")
    shares = [_shares(record.rpartition(mark)[2]) for record in records]
    heads = re.findall(r"^JobId=([0-9]+) (?:ArrayJobId=([0-9]+) ArrayTaskId=([0-9]+) )?", output, re.M)
    if len(heads) != len(records):
        heads = heads[:1] if len(records) == 1 or before.startswith(f"JobId={job} ") else []
    for (number, array, task), share in zip(heads, shares):
        if number == job:
            return Allocation(share, array, task)
    least: dict[str, dict[str, int]] = {}
    for share in shares:
        for node, counts in share.items():
            least[node] = {name: min(count, counts.get(name, 0)) for name, count in least.get(node, counts).items()}
    return Allocation(least)


def _shares(text: str) -> dict[str, dict[str, int]]:
    lines = re.findall(r"^ +Nodes=(\S+) CPU_IDs=\S* Mem=([0-9]+) GRES=(\S*)$", text.partition("MinCPUsNode=")[0], re.M)
    shares = {}
    for nodes, mem, gres in lines:
        parts = {f"@{index}": count for __, index, count in parts_in_use(gres)}
        shares.update({node: {**gres_counts(gres), **parts, "mem": int(mem)} for node in hosts(nodes)})
    return shares

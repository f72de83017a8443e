"""slurmctld: its settings, its partitions, and reconfiguring it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from .._model.cluster import Facts
from .._model.command import Command
from .._model.errors import SlurmError, listed
from .._model.names import lower
from .._model.releases import OLDEST, SUPPORTED, Version, release
from .runner import Runner, reading
from .table import ask, show
from .waiting import attempts

_NO_UID = 2**32 - 2


def _settings(text: str) -> dict[str, str]:
    """A key that Slurm shows several times, as Prolog[0] and Prolog[1], has a line for each value."""
    settings: dict[str, str] = {}
    for name, index, value in re.findall(r"^(\w+)(?:\[([0-9]+)\])? *= ?(.*)$", text, re.M):
        if index.strip("0"):
            settings[name.lower()] += f"\n{value.strip()}"
        settings.setdefault(name.lower(), value.strip())
    return settings


def _version(text: str) -> Version:
    match = re.search(r"\b([0-9]{1,4})\.([0-9]{1,4})\.", text)
    if not match:
        raise SlurmError(f"Slurm gave {text!r} as its version, which cannot be read.")
    return int(match.group(1)), int(match.group(2))


def client_version(runner: Runner) -> Version:
    return _version(runner.read("scontrol", "--version"))


@reading("scontrol show config")
def read_config(runner: Runner) -> dict[str, str]:
    output = runner.attempt(Command(["scontrol", "show", "config"]))
    config = _settings(output.stdout)
    if output.code or "clustername" not in config:
        raise SlurmError(f"slurmctld does not answer. Start it, then run again. scontrol said: {output.text}")
    return config


def read_facts(runner: Runner) -> Facts:
    config = read_config(runner)
    if "slurmdbd" not in config.get("accountingstoragetype", ""):
        raise SlurmError("This cluster keeps no policy. Set AccountingStorageType=accounting_storage/slurmdbd.")
    with ThreadPoolExecutor() as pool:  # most of each call is spent waiting for slurmdbd
        shown = pool.submit(ask, runner, "show", "config")
        client = pool.submit(runner.read, "sacctmgr", "--version")
        tres = pool.submit(read_tres, runner)
    with reading("sacctmgr show config"):
        database = _settings(shown.result().rpartition("SlurmDBD configuration")[2])
    version = min(_version(client.result()), _version(database.get("slurmdbd_version", "")))
    if not SUPPORTED.holds_on(version):
        raise SlurmError(f"Slurm {release(version)} is too old. The oldest that works is {release(OLDEST)}.")
    keep_case = "preservecaseuser" in database.get("parameters", "").lower()
    return Facts(lower(config["clustername"]), version, config, keep_case, frozenset(tres.result()))


def read_unloaded_users(runner: Runner) -> frozenset[str]:
    """Those who had no login when slurmctld heard of them. It may find their uid later, but not their default."""
    text = runner.read("scontrol", "--oneliner", "show", "assoc_mgr", "flags=users")
    return frozenset(re.findall(rf"^UserName=(.*?)\((?:{_NO_UID}\) |[0-9]+\) DefAccount=\(null\))", text, re.M))


@reading("sacctmgr show tres")
def read_tres(runner: Runner) -> dict[str, int]:
    """The ids of the TRES that Slurm tracks, by name."""
    rows = show(runner, ["tres"], ["Type", "Name", "ID"])
    return {lower("/".join(filter(None, (row["Type"], row["Name"])))): int(row["ID"]) for row in rows}


def read_partitions(runner: Runner) -> dict[str, dict[str, str]]:
    """Every setting of every partition, as slurmctld shows it."""
    lines = runner.read("scontrol", "--all", "--oneliner", "show", "partition").splitlines()
    # A value may have spaces in it, as the name of a QOS may.
    found = [dict(re.findall(r"(?:^| )(\w+)=(.*?)(?= [A-Z]\w+=|$)", line.rstrip())) for line in lines]
    return {settings["PartitionName"]: settings for settings in found if "PartitionName" in settings}


def await_controller(faults_now: Callable[[], list[str]], timeout: int) -> None:
    for __ in attempts(timeout):
        try:
            faults = faults_now()
            trouble = f"slurmctld does not show what was set: {listed(faults)}."
        except SlurmError as error:
            faults = [str(error)]
            trouble = f"slurmctld has not come back within {timeout} s of the reconfigure. See its log. {error}"
        if not faults:
            return
    raise SlurmError(trouble)


def read_preempt_modes(runner: Runner) -> dict[str, str]:
    """Of each QOS, as far as slurmdbd has told slurmctld."""
    text = runner.read("scontrol", "--oneliner", "show", "assoc_mgr", "flags=qos")
    return {name: mode.lower() for name, mode in re.findall(r"^QOS=(.*?)\(\d+\) .* PreemptMode=(\S*)", text, re.M)}


def await_qos(runner: Runner, names: Sequence[str], timeout: int) -> None:
    for __ in attempts(timeout):
        unknown = sorted(set(names) - read_preempt_modes(runner).keys()) if names else []
        if not unknown:
            return
    raise SlurmError(
        f"slurmdbd has not told slurmctld of QOS {listed(unknown)} within {timeout} s, so a reconfigure would stop "
        "slurmctld. See that slurmdbd reaches the ControlHost and ControlPort that `sacctmgr show cluster` gives, "
        "or restart slurmctld."
    )

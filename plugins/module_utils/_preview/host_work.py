"""From a look at each of the other hosts, which of them have work. It runs on the control node."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from .._features.node_host import NodeHost
from .._features.registry import FEATURES, load_planners
from .._host.plan.look import NO_PROGRAMS, Look
from .._host.plan.marks import is_ours
from .._host.plan.visit import Visit
from .._model.cluster import ConfFiles
from .._model.errors import PolicyError
from .._model.host import PROGRAMS, SETTINGS_FILES, Host, Programs
from .._model.packing import unpacked
from .._model.questions import Answers, Readers
from .._slurm.conf.copies import ConfModel
from .._slurm.conf.edit import ConfEdit
from .._slurm.conf.parsed import Conf
from .other_hosts import HostOrder


@dataclass(frozen=True)
class HostWork:
    hosts: list[str] = field(default_factory=list)  # that get a second call
    bare: list[str] = field(default_factory=list)  # with no slurm.conf of their own, and no work
    unlike: list[str] = field(default_factory=list)  # whose slurm.conf differs in more than the managed keys


def host_work(visit: Visit, looks: Mapping[str, str], backups: Collection[str]) -> HostWork:
    """`looks` has each host's packed Look. In doubt a host has work, and the second call then finds out."""
    judge, work = _Judge(visit), HostWork()
    for name, word in looks.items():
        look = unpacked(word, Look)
        try:
            edit = judge.edit_of(look.conf)
            has_work = bool(edit and edit.changed) or judge.files_differ(name, look, name in backups)
        except PolicyError:
            work.hosts.append(name)
            continue
        if has_work:
            work.hosts.append(name)
        # Outside a configless cluster, a host without slurm.conf is still being set up.
        elif edit is None and (look.conf or visit.configless):
            work.bare.append(name)
        if edit and judge.is_unlike(edit):
            work.unlike.append(name)
    return work


class _Judge:
    """Most hosts have the same slurm.conf, so each text is parsed and edited once."""

    def __init__(self, visit: Visit) -> None:
        if visit.files:
            load_planners()
        self._model = unpacked(visit.conf, ConfModel) if visit.conf else None
        self._order = unpacked(visit.files, HostOrder) if visit.files else None
        self._programs = visit.programs
        self._confs: dict[object, Conf] = {}
        self._edits: dict[object, ConfEdit] = {}

    def _conf(self, files: ConfFiles) -> Conf:
        key = _content(files)
        if key not in self._confs:
            self._confs[key] = Conf.of(files)
        return self._confs[key]

    def edit_of(self, files: ConfFiles | None) -> ConfEdit | None:
        """None for a configless node, and for a host that shares the controller's files."""
        model = self._model
        if model is None or files is None or files.identity == model.identity:
            return None
        key = _content(files)
        if key not in self._edits:
            self._edits[key] = model.edit_of(self._conf(files))
        return self._edits[key]

    def is_unlike(self, edit: ConfEdit) -> bool:
        return self._model is not None and edit.digest != self._model.digest

    def files_differ(self, name: str, look: Look, is_backup: bool) -> bool:
        """Raises PolicyError if the look lacks something that it takes to tell."""
        order = self._order
        if order and is_backup:
            return True  # it has more to check than files, such as whether its slurmctld has to be restarted
        if not order or not order.node_files:
            return False
        host = self._host(look)
        node = NodeHost(name, host, self._conf(look.conf) if look.conf else None, order.version)
        for feature in FEATURES:
            nodes = feature.planner().nodes
            if nodes and feature.name in order.node_files:
                wanted = nodes.file_set(order.node_files[feature.name], node)
                if any(wanted.changes(host)):
                    return True
        return False

    def _host(self, look: Look) -> Host:
        installed = "" if look.programs == NO_PROGRAMS else look.programs
        programs = Programs(installed, shipped=self._programs, differ=installed != self._programs)
        readers: Readers = {PROGRAMS: lambda: programs, SETTINGS_FILES: lambda: _settings_files(host)}
        host: Host = Host(Answers(readers, look.answers))
        return host


def _content(files: ConfFiles) -> object:
    return tuple(files.texts.items())


def _settings_files(host: Host) -> frozenset[str]:
    found: list[str] = []
    for planner in (feature.planner() for feature in FEATURES):
        if planner.settings_file and is_ours(host, planner.settings_file):
            found.append(planner.settings_file)
        if planner.nodes:
            found += planner.nodes.settings_files(host)
    return frozenset(found)

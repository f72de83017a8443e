"""The files of scratch quotas on a host with nodes."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...._host.plan.file_set import FileSet
from ...._host.plan.launchers import hook_launcher
from ...._host.plan.marks import is_ours, settings_in
from ...._host.this_host import ThisHost
from ...._model.errors import PolicyError, listed
from ...._model.host import Host
from ...._model.host_paths import dumps
from ...._plan.change import Change
from ...._programs.host import Trouble
from ...._slurm.conf.hooks import NODE_HOOKS, launcher
from ..programs import janitor, mailbox
from ..programs.directories import JOBS, in_use, locked, noted_directories, noted_nodes
from ..programs.paths import ANY_NODE, NODE_SETTINGS
from ..settings import NodeSettings
from . import containers

_SWEEP_SECONDS = 60
_TELLING_KEY = "path"  # a node's file can have any name; ours are empty, or have the path of the scratch disk
_NO_LAUNCHERS = dict.fromkeys(map(launcher, NODE_HOOKS))


def _settings_path(node: str) -> str:
    return f"{NODE_SETTINGS}/{node}.json"


def _installed_settings(host: Host, node: str) -> NodeSettings | None:
    return settings_in(host, _settings_path(node), _TELLING_KEY)


def node_settings_files(host: Host) -> list[str]:
    paths = [f"{NODE_SETTINGS}/{name}" for name in host.folder(NODE_SETTINGS) or () if name.endswith(".json")]
    return [path for path in paths if is_ours(host, path, _TELLING_KEY)]


def installed_nodes(host: Host) -> set[str]:
    """The nodes that have settings on this host."""
    return {os.path.basename(path).removesuffix(".json") for path in node_settings_files(host)}


def idle_settings(host: Host, node: str) -> NodeSettings:
    """Those of a node that gives new jobs no directory. They keep the path, for the clean-up."""
    own = _installed_settings(host, node)
    if own is None:
        own = _installed_settings(host, ANY_NODE)
    return {"path": own["path"]} if own else {}


@dataclass(frozen=True)
class NodeInstallation:
    files: FileSet
    going: Sequence[str]  # the nodes whose settings go
    here: ThisHost

    @classmethod
    def of(
        cls, settings: Mapping[str, NodeSettings | None], site_hooks: Mapping[str, Sequence[str]], here: ThisHost
    ) -> NodeInstallation:
        """`settings` has each node of this host, with None if they go."""
        host = here.look()
        going = [node for node, own in settings.items() if own is None]
        wanted = {_settings_path(node): None if own is None else dumps(own) for node, own in settings.items()}
        if len(going) < len(settings):
            texts = {key: hook_launcher(key, site_hooks[key], host.interpreter) for key in NODE_HOOKS}
            texts["TaskProlog"] = containers.portable_task_prolog(texts["TaskProlog"], site_hooks["TaskProlog"])
            wanted.update({launcher(key): text for key, text in texts.items()})
        elif installed_nodes(host) <= settings.keys():
            wanted.update(_NO_LAUNCHERS)
        return cls(FileSet(wanted, telling_key=_TELLING_KEY), going, here)

    def changes(self) -> Iterator[Change]:
        return self.files.changes(self.here.look())

    def removes(self) -> bool:
        return self.files.removes(self.here.look())

    def install(self) -> None:
        """A node whose settings go gives no more directories from now on."""
        self.here.install(self.files)
        host = self.here.look()
        for node in self.going:
            if "gres" in (_installed_settings(host, node) or {}):
                self.here.install(FileSet({_settings_path(node): dumps(idle_settings(host, node))}))

    def require_no_jobs(self) -> None:
        """It changes nothing, so a preview gives the same refusal."""
        self.here.use_path_of_programs()
        known = [one for node in self._nodes_to_clear() for one in in_use(node)]
        try:
            alive = janitor.live_jobs() if known else set()
        except Trouble as error:
            raise PolicyError(f"Whether the jobs with a scratch directory have ended is unknown: {error}") from None
        _refuse_if_any([one.directory for one in known if one.job in alive])

    def remove(self) -> None:
        self.here.use_path_of_programs()
        try:
            for node in self._nodes_to_clear():
                _clear(node)
        except (Trouble, OSError) as error:
            raise PolicyError(f"The scratch directories could not be cleared: {error}") from None
        for node in self.going:
            with contextlib.suppress(OSError, KeyError):
                os.rmdir(f"{idle_settings(self.here.look(), node)['path']}/{JOBS}")
        self.here.remove(self.files)
        if self.going and not installed_nodes(self.here.look()):
            self.here.remove(FileSet(_NO_LAUNCHERS))

    def _nodes_to_clear(self) -> list[str]:
        """Notes lie under a node's real name, also where its settings are those for any node."""
        nodes = set(self.going)
        staying = installed_nodes(self.here.look()) - nodes
        if nodes and ANY_NODE not in staying:
            nodes |= set(noted_nodes()) - staying
        return sorted(nodes - {ANY_NODE})


def _clear(node: str) -> None:
    janitor.end_dead_jobs(node)
    janitor.sweep(node, _SWEEP_SECONDS)
    _refuse_if_any([one.directory for one in noted_directories(node)])
    with locked("comment"), contextlib.suppress(Trouble):  # it may no longer be a node
        mailbox.publish(node, None)


def _refuse_if_any(directories: Sequence[str]) -> None:
    if directories:
        raise PolicyError(
            f"{listed(directories)} are still in use, or have a mount in them. Run again when that is over."
        )

"""Installing and removing the files of scratch quotas on a host with nodes."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...._host.plan.file_set import FileSet
from ...._host.this_host import ThisHost
from ...._model.errors import PolicyError, listed
from ...._model.host_paths import dumps
from ...._plan.change import Change
from ...._programs.host import Trouble
from ..node_plan import NO_LAUNCHERS, idle_settings, installed_nodes, installed_settings, settings_path
from ..programs import janitor, mailbox
from ..programs.directories import in_use, locked, noted_directories, noted_nodes
from ..programs.paths import ANY_NODE, JOBS

_SWEEP_SECONDS = 60


@dataclass(frozen=True)
class NodeInstallation:
    files: FileSet
    going: Sequence[str]  # the nodes whose settings go
    here: ThisHost

    def changes(self) -> Iterator[Change]:
        return self.files.changes(self.here.look())

    def removes(self) -> bool:
        return self.files.removes(self.here.look())

    def install(self) -> None:
        """A node whose settings go gives no more directories from now on."""
        self.here.install(self.files)
        host = self.here.look()
        for node in self.going:
            if "gres" in (installed_settings(host, node) or {}):
                self.here.install(FileSet({settings_path(node): dumps(idle_settings(host, node))}))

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
            self.here.remove(FileSet(NO_LAUNCHERS))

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

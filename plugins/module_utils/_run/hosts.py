"""What the other hosts of a play do for the first controller: a survey, and the features' files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._features.installers import installers, load_orders
from .._features.node_host import NodeHost
from .._features.surveyors import answers_to
from .._host.controller import ControllerInstallation
from .._host.installation import HostResult, Installation
from .._host.own_conf import follow_conf
from .._host.plan.submit_script import OldScript
from .._host.standby import BEHIND, Standby
from .._host.this_host import ThisHost
from .._model.errors import PolicyError
from .._model.packing import packed, unpacked
from .._model.settings import Settings
from .._preview.other_hosts import HostOrder
from .._slurm.conf.faults import missing_plugin
from .._slurm.conf.hook_lines import is_hooked
from .._slurm.conf.hooks import SUBMIT_PLUGINS
from .._slurm.local_conf import load_conf

SURVEY, INSTALL, REMOVE = STAGES = ("survey", "install", "remove")


def follow(options: Mapping[str, Any], here: ThisHost, check_mode: bool) -> dict[str, Any]:
    """The module host_files."""
    if options["stage"] == SURVEY:
        return {"changed": False, "survey": answers_to(options["source"], options["host"], options.get("bin_dir"))}
    load_orders()
    order = unpacked(options["source"], HostOrder)
    conf = load_conf(order.conf, order.cluster, order.version) if os.path.exists(order.conf) else None
    follower = _Follower(order, NodeHost(options["host"], here.look(), conf, order.version), here, options["backup"])
    if options["stage"] == REMOVE:
        return follower.remove()
    result = follower.install(check_mode)
    if options.get("conf"):  # after the files, which it may name
        copy = follow_conf(options["conf"], Settings.of(options), check_mode)
        if copy["changed"]:
            result.update(copy, files=result["files"] + copy["files"], diff=result["diff"] + copy["diff"])
    return result


@dataclass(frozen=True)
class _Follower:
    order: HostOrder
    node: NodeHost
    here: ThisHost
    is_backup: bool

    def _installations(self) -> Sequence[Installation]:
        found: list[Installation] = []
        if self.is_backup:
            found.append(ControllerInstallation(self.order.controller_files, self.order.conf, self.here))
        for name, files in self.order.node_files.items():
            if node_installation := installers()[name].node_installation:
                found.append(node_installation(files, self.node, self.here))
        return found

    def install(self, check_mode: bool) -> dict[str, Any]:
        order, conf, installations = self.order, self.node.conf, self._installations()
        changes = [change for installation in installations for change in installation.changes()]
        old_script, standby = "", None
        if self.is_backup:
            self._require_lua()
            old_script = packed(OldScript.beside(order.conf, self.here.look()))
            standby = Standby.of(conf, order.hooks, changes) if conf else None
        if not check_mode:
            if standby:
                standby.remember()
            for installation in installations:
                installation.install()
        restarts, warnings = False, []
        if standby and standby.is_behind and order.allow_restart:
            restarts = True
            changes += standby.changes()
        elif standby and standby.is_behind:
            warnings.append(BEHIND)
        return {
            **HostResult(changes, warnings).to_json(),
            "removes": not check_mode and any(installation.removes() for installation in installations),
            "restarts": restarts,
            "old_script": old_script,
        }

    def _require_lua(self) -> None:
        if not self.order.hooks.get(SUBMIT_PLUGINS):
            return
        if message := missing_plugin("lua", self.order.plugin_dir, self.here.look()):
            raise PolicyError(message)

    def remove(self) -> dict[str, Any]:
        conf = self.node.conf
        named = [key for key, on in self.order.hooks.items() if conf and not on and is_hooked(conf, key)]
        if named:
            raise PolicyError(
                f"This host's {self.order.conf} still has our {', '.join(named)}, so its files stay. Mend that."
            )
        for installation in self._installations():
            installation.remove()
        return {"changed": True}

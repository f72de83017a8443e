"""What the other hosts of a play do for the first controller: a survey, and the features' files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._features.installer import PlayHost
from .._features.installers import installers
from .._features.registry import load_planners
from .._host.controller import ControllerInstallation
from .._host.installation import HostResult, Installation
from .._host.plan.submit_script import OldScript
from .._host.standby import BEHIND, Standby
from .._host.this_host import ThisHost
from .._model.errors import PolicyError
from .._model.packing import packed, unpacked
from .._preview.other_hosts import HostOrder
from .._slurm.conf.faults import missing_plugin
from .._slurm.conf.hook_lines import is_hooked
from .._slurm.conf.hooks import SUBMIT_PLUGINS
from .._slurm.local_conf import load_conf, local_conf

SURVEY, INSTALL, REMOVE = STAGES = ("survey", "install", "remove")


def follow(options: Mapping[str, Any], here: ThisHost, check_mode: bool) -> dict[str, Any]:
    """The module host_files."""
    load_planners()
    if options["stage"] == SURVEY:
        play = PlayHost(options["host"], here, local_conf(options.get("bin_dir")))
        return {"changed": False, "survey": packed(_answers(unpacked(options["source"], dict), play))}
    order = unpacked(options["source"], HostOrder)
    conf = load_conf(order.conf, order.cluster, order.version) if os.path.exists(order.conf) else None
    follower = _Follower(order, PlayHost(options["host"], here, conf, order.version), options["backup"])
    return follower.install(check_mode) if options["stage"] == INSTALL else follower.remove()


def _answers(questions: Mapping[str, object], play: PlayHost) -> dict[str, object]:
    answers = {}
    for name, question in questions.items():
        if answer := installers()[name].answer:
            answers[name] = answer(question, play)
    return answers


@dataclass(frozen=True)
class _Follower:
    order: HostOrder
    play: PlayHost
    is_backup: bool

    def _installations(self) -> Sequence[Installation]:
        found: list[Installation] = []
        if self.is_backup:
            found.append(ControllerInstallation(self.order.controller_files, self.order.conf, self.play.here))
        for name, files in self.order.node_files.items():
            if node_installation := installers()[name].node_installation:
                found.append(node_installation(files, self.play))
        return found

    def install(self, check_mode: bool) -> dict[str, Any]:
        order, conf, installations = self.order, self.play.conf, self._installations()
        changes = [change for installation in installations for change in installation.changes()]
        old_script, standby = "", None
        if self.is_backup:
            self._require_lua()
            old_script = packed(OldScript.beside(order.conf, self.play.here.look()))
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
        if message := missing_plugin("lua", self.order.plugin_dir, self.play.here.look()):
            raise PolicyError(message)

    def remove(self) -> dict[str, Any]:
        conf = self.play.conf
        named = [key for key, on in self.order.hooks.items() if conf and not on and is_hooked(conf, key)]
        if named:
            raise PolicyError(
                f"This host's {self.order.conf} still has our {', '.join(named)}, so its files stay. Mend that."
            )
        for installation in self._installations():
            installation.remove()
        return {"changed": True}

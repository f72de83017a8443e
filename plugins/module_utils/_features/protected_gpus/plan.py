"""Protected GPUs in a run: the QOS, the hook and the service, and the order in which they are safe."""

from __future__ import annotations

import os
from typing import Any

from ..._host.controller import NO_SYSTEMD, RESTART_BY_HAND
from ..._host.programs import is_outdated
from ..._model.errors import PolicyError, Problem
from ..._model.generated import generated_qos
from ..._model.objects import QOS, Key, State
from ..._model.record import PRESENT
from ..._model.releases import RECONFIGURE_RESTARTS
from ..._model.tres import amounts
from ..._programs.host import Trouble, load
from ..._run.features.setup import Setup
from ..._slurm.conf.generated import PREP
from ..._slurm.processes import has_systemd
from .programs.paths import GPU_SETTINGS
from .qos import EXEMPT, MODE, declare_qos, missing_settings, warnings_of

_HOOK = "PrologSlurmctld"


class Protected:
    def __init__(self, setup: Setup, selected: bool) -> None:
        self._setup, self._selected = setup, selected
        self._wanted = setup.declared.features.protected
        try:
            self._installed: dict[str, Any] = load(GPU_SETTINGS) or {}
        except Trouble as error:
            raise PolicyError(f"{error} Remove it with slurm_policy_protected_gpus declared, and run again.") from None

    def _preempts(self, state: State, name: str) -> bool:
        return "within" in state.get(Key(QOS, name), {}).get(MODE, "")

    def declare(self) -> None:
        setup, declared = self._setup, self._setup.declared
        if not self._selected:
            self._keep()
            return
        setup.scope.update(Key(QOS, one["qos"]) for one in (self._wanted, self._installed) if one)
        if self._wanted:
            key = Key(QOS, self._wanted["qos"])
            declare_qos(declared, key)
            declared.problems += missing_settings(setup.cluster.facts)
            setup.late += [] if self._preempts(setup.reading.live.objects, key.name) else [(key, MODE)]
        setup.work.protect = bool(self._wanted) and (
            bool(setup.late) or not setup.has_hook(_HOOK) or setup.record.features.unloaded
        )
        setup.controller_hook(_HOOK, bool(self._wanted))
        setup.work.hooks[PREP] = bool(self._wanted) and not RECONFIGURE_RESTARTS.holds_on(setup.cluster.facts.version)

    def _keep(self) -> None:
        """The run leaves this feature out, which must not read as its removal."""
        declared = self._setup.declared
        mine = self._setup.record.settled(self._setup.reading.live.objects).owners.get(
            self._setup.cluster.settings.owner, {}
        )
        for key in (Key(QOS, one["qos"]) for one in (self._installed, self._wanted) if one):
            entry = mine.get(key)
            if key not in declared.absent and (
                key.name == self._wanted.get("qos") or (entry and entry.named == PRESENT)
            ):
                claims = entry.claims if entry and key.name == self._installed.get("qos") else {}
                kept = {name: claims[name].wrote for name in (MODE, EXEMPT) if name in claims}
                declared.present[key] = {**kept, **declared.present.get(key, {})}

    def judge(self, state: State, changes_anything: bool) -> None:
        setup, work = self._setup, self._setup.work
        if not self._selected:
            return
        old = self._installed.get("qos", "")
        if old and old != self._wanted.get("qos"):
            work.release, work.stops_preempting = old, not self._preempts(state, old)
            if not work.stops_preempting:
                message = (
                    f"QOS {old} keeps PreemptMode=within, so any of its jobs will preempt those of lower priority."
                )
                setup.warnings.append(Problem((), message))
        if not self._wanted:
            work.files.update(protected=None, stopping=self._installed and {**self._installed, "active": False})
            return
        clones = setup.reading.conf.present_clones() if setup.clones is None else setup.clones
        limits = {
            clone.node: amounts(state.get(Key(QOS, generated_qos(clone.node)), {}).get("max_tres_per_user", ""))
            for clone in clones
        }
        work.files["protected"] = {
            **self._wanted,
            "node_limits": {node: limit["gres/gpu"] for node, limit in sorted(limits.items()) if "gres/gpu" in limit},
            "lock": os.path.join(setup.cluster.store.folder, "balancer.lock"),
            "active": True,
        }
        if changes_anything or work.files["protected"] != self._installed:
            setup.warnings += warnings_of(setup.declared, state)
        if has_systemd():
            return
        if not self._installed:
            setup.warnings.append(Problem(("protected_gpus",), NO_SYSTEMD))
        elif is_outdated():
            setup.warnings.append(Problem(("protected_gpus",), RESTART_BY_HAND))

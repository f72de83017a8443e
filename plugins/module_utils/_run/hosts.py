"""What the other hosts of a play do for the first controller: a survey, and the features' files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .._features.node_limits.install.old_script import OldScript
from .._features.scratch.install.node_files import NodeFiles, idle_settings, installed_nodes, survey
from .._features.scratch.plan import OFF, ON
from .._features.scratch.programs.mail_text import usual_text
from .._features.scratch.programs.paths import ANY_NODE
from .._host.controller import ControllerFiles
from .._host.standby import BEHIND, Standby
from .._model.errors import InvalidPolicy, PolicyError, Problem, SlurmError
from .._model.features import scratch_problems
from .._model.settings import Settings
from .._plan.changes import Change
from .._slurm.conf.faults import missing_plugin
from .._slurm.conf.generated import NODE_HOOKS, PLUGINS, is_hooked, site_values
from .._slurm.conf.parsed import Conf, local_conf
from .._slurm.controller import client_version
from .._slurm.runner import Runner
from .packing import packed, unpacked

SURVEY, INSTALL, REMOVE = STAGES = ("survey", "install", "remove")

Result = dict[str, Any]


def _settings_of(host: str, groups: Sequence[Mapping[str, Any]]) -> Mapping[str, Any] | None:
    return next((group["settings"] for group in groups if host in group["hosts"]), None)


def _node_files(spec: Mapping[str, Any], host: str, conf: Conf | None, runner: Runner) -> NodeFiles:
    nodes = sorted(installed_nodes() - {ANY_NODE}) if spec["hosts"] is None else spec["hosts"].get(host, [])
    own = _settings_of(host, spec["groups"]) if spec["state"] == ON else None
    wanted = {node: None if spec["state"] == OFF else own or idle_settings(node) for node in nodes}
    site = {key: site_values(conf, key, tuple(spec["version"])) for key in NODE_HOOKS} if conf else spec["site"]
    return NodeFiles(wanted, site, runner)


def _result(changes: Sequence[Change]) -> Result:
    return {
        "changed": bool(changes),
        "files": [change.key.name for change in changes],
        "diff": [change.to_diff() for change in changes],
    }


def follow(stage: str, source: str, host: str, backup: bool, settings: Settings, check_mode: bool) -> Result:
    spec, runner = unpacked(source), Runner(settings.bin_dir, settings.command_timeout)
    if stage == SURVEY:
        found = survey(_settings_of(host, spec["groups"]), runner, local_conf(settings.bin_dir))
        return {"changed": False, "survey": found}
    conf = Conf.load(spec["conf"], spec["cluster"], tuple(spec["version"])) if os.path.exists(spec["conf"]) else None
    sets: list[ControllerFiles | NodeFiles] = [ControllerFiles(spec["controller"], runner)] if backup else []
    if spec["nodes"]:
        sets.append(_node_files({**spec, **spec["nodes"]}, host, conf, runner))
    changes = [change for files in sets for change in files.changes()]
    if stage == INSTALL:
        if backup and spec["hooks"].get(PLUGINS) and (lack := missing_plugin("lua", spec["plugin_dir"])):
            raise PolicyError(lack)
        old_script = packed(OldScript.beside(spec["conf"])._asdict()) if backup else ""
        standby = Standby(conf, spec["hooks"], changes) if backup and conf else None
        behind = bool(standby and standby.is_behind)
        if not check_mode:
            if standby:
                standby.remember()
            for files in sets:
                files.install()
        restarts = behind and spec["allow_restart"]
        return {
            **_result([*changes, *(standby.changes() if standby and restarts else ())]),
            "removes": not check_mode and any(files.removes for files in sets),
            "restarts": restarts,
            "old_script": old_script,
            "warnings": [BEHIND] if behind and not restarts else [],
        }
    named = [key for key, on in spec["hooks"].items() if conf and not on and is_hooked(conf, key)]
    if named:
        raise PolicyError(f"This host's {spec['conf']} still has our {', '.join(named)}, so its files stay. Mend that.")
    for files in sets:
        files.remove()
    return {"changed": True}


def scratch_by_hand(given: Mapping[str, Any] | None, settings: Settings, check_mode: bool) -> Result:
    """For a host that no play reaches, such as an image. None takes the files away."""
    runner, conf = Runner(settings.bin_dir, settings.command_timeout), local_conf(settings.bin_dir)
    warnings = []
    if given:
        problems = [Problem(problem.path[1:], problem.message) for problem in scratch_problems(given)]
        given = {**given, "path": given["path"].rstrip("/"), "text": usual_text(given["gres"])}
        if problems:
            raise InvalidPolicy(problems)
        found = survey(given, runner, conf)
        if found["problems"]:
            raise InvalidPolicy([Problem(("path",), message) for message in found["problems"]])
        warnings = [f"On this host, {message}" for message in [*found["conflicts"], *found["warnings"]]]
    if conf is None:
        raise SlurmError("This host's slurm.conf cannot be found, and with it the site's own hooks. Set SLURM_CONF.")
    if not given and any(is_hooked(conf, key) for key in NODE_HOOKS):
        raise PolicyError(f"{conf.path} names these hooks, so the node would drain. Switch scratch quotas off first.")
    files = NodeFiles(
        {ANY_NODE: given}, {key: site_values(conf, key, client_version(runner)) for key in NODE_HOOKS}, runner
    )
    files.require_no_jobs()
    changes = list(files.changes())
    if not check_mode:
        files.install()
        files.remove()
    return {**_result(changes), "warnings": warnings}

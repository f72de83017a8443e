"""The module scratch_quota, for a host that no play reaches, such as an image."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...._host.installation import HostResult
from ...._host.this_host import ThisHost
from ...._model.errors import InvalidPolicy, PolicyError, Problem, SlurmError
from ...._slurm.conf.hook_lines import is_hooked, site_values
from ...._slurm.conf.hooks import NODE_HOOKS
from ...._slurm.conf.parsed import Conf
from ...._slurm.controller import client_version
from ...._slurm.local_conf import local_conf
from ...variable import module_options
from ..node_plan import node_files
from ..programs.mail_text import usual_text
from ..programs.paths import ANY_NODE
from ..settings import OPTIONS, NodeSettings, node_settings, problems_of
from .node_files import NodeInstallation
from .survey import report

_OWN = {name: option for name, option in OPTIONS.items() if name != "mail_template"}
_STATE = "With V(absent), the files go. That is refused while slurm.conf names them, or jobs have directories."
MODULE_OPTIONS = {
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present", "description": _STATE},
    **module_options(_OWN),
}


def by_hand(options: Mapping[str, Any], here: ThisHost, check_mode: bool) -> dict[str, Any]:
    conf = local_conf(options.get("bin_dir"))
    settings = None
    warnings: list[str] = []
    if options["state"] == "present":
        settings, warnings = _checked({name: options[name] for name in _OWN}, here, conf)
    if conf is None:
        raise SlurmError("This host's slurm.conf cannot be found, and with it the site's own hooks. Set SLURM_CONF.")
    if not settings and any(is_hooked(conf, key) for key in NODE_HOOKS):
        raise PolicyError(f"{conf.path} names these hooks, so the node would drain. Switch scratch quotas off first.")
    version = client_version(here.runner)
    site_hooks = {key: site_values(conf, key, version, here.look()) for key in NODE_HOOKS}
    installation = NodeInstallation(*node_files({ANY_NODE: settings}, site_hooks, here.look()), here)
    installation.require_no_jobs()
    changes = list(installation.changes())
    if not check_mode:
        installation.install()
        installation.remove()
    return HostResult(changes, warnings).to_json()


def _checked(given: Mapping[str, Any], here: ThisHost, conf: Conf | None) -> tuple[NodeSettings, list[str]]:
    """The settings, and warnings about this host."""
    problems = [Problem(problem.path[1:], problem.message) for problem in problems_of(given)]
    if problems:
        raise InvalidPolicy(problems)
    settings = node_settings(given, usual_text(given["gres"]))
    found = report(settings, here.runner, conf.source if conf else None)
    if found.problems:
        raise InvalidPolicy([Problem(("path",), message) for message in found.problems])
    return settings, [f"On this host, {message}" for message in (*found.conflicts, *found.warnings)]

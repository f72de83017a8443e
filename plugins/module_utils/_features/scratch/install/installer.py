"""The programs of scratch quotas, and the nodes' part in a run."""

from __future__ import annotations

from collections.abc import Sequence

from ...._host.library import FeaturePrograms
from ...._host.plan.marks import is_ours
from ...._model.host import Host
from ...._slurm.conf.hook_lines import site_values
from ...._slurm.conf.hooks import NODE_HOOKS
from ...installer import Installer, PlayHost
from ..messages import OFF, ON, HostReport, NodeOrder
from ..programs import directories, janitor, mail, mail_text, mailbox, node, paths, task, tree, xfs
from ..settings import VARIABLE, Group, settings_of
from .node_files import NodeInstallation, idle_settings, installed_nodes, node_settings_files
from .survey import report


def _answer(groups: Sequence[Group], play: PlayHost) -> HostReport:
    return report(settings_of(play.name, groups), play.here.runner, play.conf)


def _node_installation(order: NodeOrder, play: PlayHost) -> NodeInstallation:
    host = play.here.look()
    if order.nodes is None:
        nodes: Sequence[str] = sorted(installed_nodes(host) - {paths.ANY_NODE})
    else:
        nodes = order.nodes.get(play.name, [])
    own = settings_of(play.name, order.groups) if order.state == ON else None
    settings = {name: None if order.state == OFF else own or idle_settings(host, name) for name in nodes}
    site_hooks = order.site_hooks
    if play.conf and play.version:
        site_hooks = {key: site_values(play.conf, key, play.version, host) for key in NODE_HOOKS}
    return NodeInstallation.of(settings, site_hooks, play.here)


def _settings_files(host: Host) -> list[str]:
    of_controller = [paths.SCRATCH_SETTINGS] if is_ours(host, paths.SCRATCH_SETTINGS) else []
    return [*of_controller, *node_settings_files(host)]


def _working_folders() -> list[str]:
    return [directories.FOLDER, *(f"{directories.FOLDER}/{name}" for name in directories.noted_nodes())]


_PROGRAMS = FeaturePrograms(
    folder="scratch",
    modules=(paths, directories, xfs, tree, mailbox, janitor, node, task, mail_text, mail),
    handlers={
        "Prolog": "node.prolog",
        "TaskProlog": "task.task_prolog",
        "Epilog": "node.epilog",
        "MailProg": "mail.mail",
    },
    settings_files=_settings_files,
    in_first_release="__init__ janitor mail mailbox node records task tree xfs",
    folders=(paths.NODE_SETTINGS, directories.FOLDER),
    working_files=directories.working_files,
    working_folders=_working_folders,
)
INSTALLER = Installer(VARIABLE.name, _PROGRAMS, _answer, _node_installation)

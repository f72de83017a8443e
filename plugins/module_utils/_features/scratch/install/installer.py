"""The programs of scratch quotas, and how the nodes get them."""

from __future__ import annotations

from ...._host.library import FeaturePrograms
from ...._host.plan.marks import is_ours
from ...._host.this_host import ThisHost
from ...._model.host import Host
from ...installer import Installer
from ...node_host import NodeHost
from ..messages import NodeOrder
from ..node_plan import node_settings_files, ordered_files
from ..programs import directories, janitor, mail, mail_text, mailbox, node, paths, task, tree, xfs
from ..settings import VARIABLE
from .node_files import NodeInstallation


def _node_installation(order: NodeOrder, of: NodeHost, here: ThisHost) -> NodeInstallation:
    return NodeInstallation(*ordered_files(order, of), here)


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
INSTALLER = Installer(VARIABLE.name, _PROGRAMS, _node_installation)

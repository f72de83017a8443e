"""The files that scratch quotas want on a host with nodes."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._host.plan.file_set import FileSet
from ..._host.plan.launchers import hook_launcher
from ..._host.plan.marks import is_ours, settings_in
from ..._model.host import Host
from ..._model.host_paths import PACKAGE, dumps
from ..._slurm.conf.hook_lines import site_values
from ..._slurm.conf.hooks import NODE_HOOKS, launcher
from ..node_host import NodeHost
from .messages import OFF, ON, NodeOrder
from .programs.paths import ANY_NODE, JOBS, NODE_SETTINGS
from .settings import NodeSettings, settings_of

_TELLING_KEY = "path"  # a node's file can have any name; ours are empty, or have the path of the scratch disk
NO_LAUNCHERS = dict.fromkeys(map(launcher, NODE_HOOKS))

# pyxis enters the container before Slurm runs the TaskProlog. Neither our programs nor their Python are there, so the
# shell looks for the job's directory among the container's mounts. That of a requeued job can have a suffix.
_IN_A_CONTAINER = """\
if [ ! -d {settings} ] || [ ! -d {package} ]; then  # in a container
    own=
    case $TMPDIR in */{jobs}/*) [ -d "$TMPDIR" ] || own=/tmp ;; esac
    [ ! -r /proc/self/mounts ] || while read -r _ point _; do
        case $point in */{jobs})
            for path in "$point/$SLURM_JOB_ID" "$point/$SLURM_JOB_ID".*; do [ ! -d "$path" ] || own=$path; done
        esac
    done </proc/self/mounts
    [ -z "$own" ] || export TMPDIR="$own"
    {site}
    status=$?
    [ -z "$own" ] || printf '\\nexport TMPDIR=%s\\n' "$own"
    exit $status
fi
"""


class NodeFiles(NamedTuple):
    files: FileSet
    going: Sequence[str]  # the nodes whose settings go


def ordered_files(order: NodeOrder, of: NodeHost) -> NodeFiles:
    host = of.host
    if order.nodes is None:
        nodes: Sequence[str] = sorted(installed_nodes(host) - {ANY_NODE})
    else:
        nodes = order.nodes.get(of.name, [])
    own = settings_of(of.name, order.groups) if order.state == ON else None
    settings = {name: None if order.state == OFF else own or idle_settings(host, name) for name in nodes}
    site_hooks = order.site_hooks
    if of.conf:
        site_hooks = {key: site_values(of.conf, key, of.version, host) for key in NODE_HOOKS}
    return node_files(settings, site_hooks, host)


def node_files(
    settings: Mapping[str, NodeSettings | None], site_hooks: Mapping[str, Sequence[str]], host: Host
) -> NodeFiles:
    """`settings` has each node of this host, with None if they go."""
    going = [node for node, own in settings.items() if own is None]
    wanted = {settings_path(node): None if own is None else dumps(own) for node, own in settings.items()}
    if len(going) < len(settings):
        texts = {key: hook_launcher(key, site_hooks[key], host.interpreter) for key in NODE_HOOKS}
        texts["TaskProlog"] = portable_task_prolog(texts["TaskProlog"], site_hooks["TaskProlog"])
        wanted.update({launcher(key): text for key, text in texts.items()})
    elif installed_nodes(host) <= settings.keys():
        wanted.update(NO_LAUNCHERS)
    return NodeFiles(FileSet(wanted, telling_key=_TELLING_KEY), going)


def portable_task_prolog(text: str, site: Sequence[str]) -> str:
    """The TaskProlog's launcher, made to work in a container too. Slurm takes one TaskProlog of the site's at most."""
    interpreter, note, rest = text.split("\n", 2)
    branch = _IN_A_CONTAINER.format(settings=NODE_SETTINGS, package=PACKAGE, jobs=JOBS, site=shlex.join(site) or ":")
    return f"{interpreter}\n{note}\n{branch}{rest}"


def settings_path(node: str) -> str:
    return f"{NODE_SETTINGS}/{node}.json"


def installed_settings(host: Host, node: str) -> NodeSettings | None:
    return settings_in(host, settings_path(node), _TELLING_KEY)


def node_settings_files(host: Host) -> list[str]:
    paths = [f"{NODE_SETTINGS}/{name}" for name in host.folder(NODE_SETTINGS) or () if name.endswith(".json")]
    return [path for path in paths if is_ours(host, path, _TELLING_KEY)]


def installed_nodes(host: Host) -> set[str]:
    """The nodes that have settings on this host."""
    return {path.rpartition("/")[2].removesuffix(".json") for path in node_settings_files(host)}


def idle_settings(host: Host, node: str) -> NodeSettings:
    """Those of a node that gives new jobs no directory. They keep the path, for the clean-up."""
    own = installed_settings(host, node)
    if own is None:
        own = installed_settings(host, ANY_NODE)
    return {"path": own["path"]} if own else {}

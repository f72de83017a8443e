"""Whether the nodes are fit for scratch quotas, going by the survey."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..._model.cluster import Node
from ..._model.errors import Problem, listed
from ..._model.findings import Refusal
from ..._model.notation import not_among
from ..._model.notices import Notice
from ..._slurm.conf.hooks import NODE_HOOKS
from ..interface import Context
from .messages import HostReport
from .settings import PATH, Group, NodeSettings

_GUARD = "nodes"
_RUN_IN_JOB = (
    "With PrologFlags=RunInJob, Slurm kills a node's background clean-up when the job that started it ends. Files that "
    "the epilog had no time to delete then stay until the next job starts there, and a mail can miss a job's peak. "
    "Take RunInJob out of PrologFlags to avoid that."
)


@dataclass(frozen=True)
class Reach:
    """Which of Slurm's nodes the play has reached."""

    nodes: Mapping[str, Node]
    reports: Mapping[str, HostReport]  # by host
    hosts: Mapping[str, str]  # by node
    unreached: Sequence[str]  # but for those in skip_nodes

    @classmethod
    def of(cls, context: Context) -> Reach:
        """A node's host is found by its name in the inventory, and else by the host's own."""
        if context.survey is None:
            return cls({}, {}, {}, [])
        nodes, reports = context.nodes(), context.survey
        by_name = {name: host for host, report in reports.items() for name in report.names}
        by_name.update({name: host for host in reports for name in (host.partition(".")[0], host)})
        hosts = {}
        for node in nodes.values():
            known = [name for name in (node.name, *node.hosts) if name in by_name]
            if known:
                hosts[node.name] = by_name[known[0]]
        missing = [name for name in nodes if name not in hosts]
        return cls(nodes, reports, hosts, not_among(missing, context.settings.skip_nodes))


@dataclass(frozen=True)
class Findings:
    problems: Sequence[Problem] = ()
    warnings: Sequence[Notice] = ()
    refusals: Sequence[Refusal] = ()


def preflight(groups: Sequence[Group], reach: Reach, context: Context) -> Findings:
    settings = {host: group.settings for group in groups for host in group.hosts}
    errors: list[tuple[str, str]] = []  # each a node and a message
    notes: list[tuple[str, str]] = []
    # A conflict stops the run that would cause it. Once the hook is in use, the rest of the policy must go on.
    conflicts = notes if context.has_hook("TaskProlog") else errors
    for name, host in reach.hosts.items():
        node, report = reach.nodes[name], reach.reports[host]
        conflicts += [(name, message) for message in report.conflicts]  # a node without quotas runs the hooks too
        if host in settings:
            errors += [(name, message) for message in _node_errors(node, report, settings[host])]
            notes += [(name, message) for message in _node_notes(node, report, settings[host])]

    warnings, refusals = [Notice("scratch_on_node", PATH, message) for message in _by_message(notes)], []
    if "runinjob" in context.view.facts.config.get("prologflags", "").lower():
        warnings.append(Notice("scratch_run_in_job", PATH, _RUN_IN_JOB))
    unreached = listed(reach.unreached)
    todo = f"Reach them through the group of nodes, or name them in {context.settings.prefix}skip_nodes."
    if unreached and context.has_hook("Prolog"):
        warnings.append(Notice("scratch_unreached", PATH, f"This run does not see to the hooks on {unreached}. {todo}"))
    elif unreached:
        message = f"{unreached} would lack the hooks that slurm.conf is to name, and drain. {todo}"
        refusals.append(Refusal(_GUARD, message))
    elif context.survey is not None and settings.keys().isdisjoint(reach.hosts.values()):
        message = "No host that has this variable is a Slurm node, so it does nothing."
        warnings.append(Notice("scratch_no_node", PATH, message))
    problems = [Problem(PATH, message) for message in _by_message(errors)]
    return Findings([*problems, *_relative_hooks(context)], warnings, refusals)


def _offered_gb(node: Node, settings: NodeSettings) -> int:
    return node.tres.get(f"gres/{settings['gres'].lower()}", 0)


def _node_errors(node: Node, report: HostReport, settings: NodeSettings) -> Iterator[str]:
    yield from report.problems
    gres = settings["gres"]
    if node.tres and not _offered_gb(node, settings):
        yield f"Slurm has no GRES {gres} there. Add {gres} to GresTypes and {gres}:GB to Gres=, and restart Slurm."


def _node_notes(node: Node, report: HostReport, settings: NodeSettings) -> Iterator[str]:
    yield from report.warnings
    offered = _offered_gb(node, settings)
    if offered > report.disk_gb > 0:
        yield f"the GRES {settings['gres']} offers {offered} GB, but {settings['path']} holds {report.disk_gb:.1f}."


def _by_message(found: Iterable[tuple[str, str]]) -> list[str]:
    nodes: defaultdict[str, list[str]] = defaultdict(list)
    for node, message in found:
        nodes[message].append(node)
    return [f"on {', '.join(names)}, {message}" for message, names in nodes.items()]


def _relative_hooks(context: Context) -> Iterator[Problem]:
    """A configless slurmctld sends such a script to the nodes only for as long as slurm.conf names it."""
    for key in NODE_HOOKS:
        for path in context.site_values(key):
            if not path.startswith("/"):
                todo = "Put it on the nodes, and give its full path."
                yield Problem(PATH, f"slurm.conf has {key}={path}, which could no longer be run. {todo}")

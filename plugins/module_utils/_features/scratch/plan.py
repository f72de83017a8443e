"""What scratch quotas add to a plan: the hooks, the controller's MailProg, and what each node is to install."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from ..._host.plan.controller import ControllerFiles
from ..._host.plan.marks import is_ours
from ..._model.errors import listed
from ..._model.host_paths import dumps
from ..._model.notices import Notice
from ..._model.view import PLACED_JOBS
from ..._slurm.conf.hooks import NODE_HOOKS
from ..interface import Consequences, Context, Contribution, Planner
from ..node_host import NodePlanner
from .messages import DRAINING, OFF, ON, NodeOrder
from .node_plan import node_settings_files, ordered_files
from .preflight import Findings, Reach, preflight
from .programs.paths import NODE_SETTINGS, SCRATCH_SETTINGS
from .settings import Group

_MAIL = "MailProg"


def question(groups: Sequence[Group] | None, context: Context) -> Sequence[Group] | None:
    """The nodes are asked while scratch quotas are on, or the controller still shows that they were."""
    if groups:
        return groups
    is_hooked = any(context.has_hook(key) for key in (*NODE_HOOKS, _MAIL))
    return [] if is_hooked or is_ours(context.view.host, SCRATCH_SETTINGS) else None


def plan(groups: Sequence[Group] | None, context: Context) -> Contribution:
    """A live run has no survey if scratch quotas are off already. Only a node that missed that has anything to do."""
    if not context.is_selected:
        return Contribution()
    groups, reach = groups or [], Reach.of(context)
    if groups:
        state, findings = ON, preflight(groups, reach, context)
    elif jobs := _jobs_with_directories(reach, context):
        state, findings = DRAINING, Findings(warnings=[_still_draining(jobs)])
    else:
        state, findings = OFF, Findings()

    if state == DRAINING:
        hooks = {key: key != "Prolog" and context.has_hook(key) for key in NODE_HOOKS}
        files = ControllerFiles()
    else:
        sends_mail = any(group.settings["mail"] for group in groups)
        hooks = {**dict.fromkeys(NODE_HOOKS, state == ON), _MAIL: sends_mail}
        files = ControllerFiles(
            hooks={_MAIL: context.site_values(_MAIL) if sends_mail else None},
            settings={SCRATCH_SETTINGS: dumps({"groups": [asdict(group) for group in groups]}) if groups else None},
        )
    nodes_have_had_files = context.survey is not None or context.view.record.features.scratch
    is_switched_on = state == ON and not context.has_hook("Prolog")
    consequences = Consequences(
        files,
        node_files=_order(state, groups, reach, context) if nodes_have_had_files else None,
        needed_hosts=sorted(set(reach.hosts.values())) if is_switched_on else [],
        refusals=findings.refusals,
    )
    return Contribution(
        hooks=hooks,
        remembered={"scratch": nodes_have_had_files},
        goal=[asdict(group) for group in groups],
        waits_for_jobs=state == DRAINING,
        problems=findings.problems,
        warnings=findings.warnings,
        consequences=lambda __: consequences,
    )


def _order(state: str, groups: Sequence[Group], reach: Reach, context: Context) -> NodeOrder:
    nodes: defaultdict[str, list[str]] = defaultdict(list)
    for node, host in reach.hosts.items():
        nodes[host].append(node)
    site_hooks = {key: context.site_values(key) for key in NODE_HOOKS}
    return NodeOrder(state, groups, None if context.survey is None else nodes, site_hooks)


def _jobs_with_directories(reach: Reach, context: Context) -> list[str]:
    """Any job on a node that was not reached may have one."""
    if not context.has_hook("Epilog"):
        return []
    known = {job for report in reach.reports.values() for job in report.jobs}
    active = [job for job in context.view.ask(PLACED_JOBS) if job.active]
    return [job.id for job in active if job.id in known or not set(job.nodes).isdisjoint(reach.unreached)]


def _still_draining(jobs: Sequence[str]) -> Notice:
    message = (
        f"New jobs get no scratch directory. The other hooks and the files stay for the jobs {listed(jobs)}. "
        "Run again when they have ended."
    )
    return Notice("scratch_draining", (), message)


_NODES = NodePlanner(lambda order, of: ordered_files(order, of).files, [NODE_SETTINGS], node_settings_files)
PLANNER = Planner(plan, question, SCRATCH_SETTINGS, nodes=_NODES)

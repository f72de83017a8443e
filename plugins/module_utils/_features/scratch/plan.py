"""Scratch quotas in a run: the nodes' preflight, the hooks, and what each node is to install."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ..._host.installed import is_ours
from ..._model.cluster import Node
from ..._model.errors import Problem, listed
from ..._model.notation import not_among
from ..._plan.guards import NODES, Refusal
from ..._run.features.setup import Setup
from ..._slurm.conf.generated import NODE_HOOKS
from .programs.paths import SCRATCH_SETTINGS

ON, DRAINING, OFF = "on", "draining", "off"
_PATH = ("scratch",)
_EVERY = 10**6
_RUN_IN_JOB = (
    "With PrologFlags=RunInJob, Slurm kills a node's background clean-up when the job that started it ends. Files that "
    "the epilog had no time to delete then stay until the next job starts there, and a mail can miss a job's peak. "
    "Take RunInJob out of PrologFlags to avoid that."
)

Survey = Mapping[str, Mapping[str, Any]]  # by host


def is_involved(setup: Setup) -> bool:
    hooked = any(map(setup.has_hook, (*NODE_HOOKS, "MailProg")))
    return bool(setup.declared.features.scratch) or hooked or is_ours(SCRATCH_SETTINGS)


def _hosts_of(nodes: Mapping[str, Node], survey: Survey) -> dict[str, str]:
    """For each node, its host in the inventory: by the name there, and else by the host's own."""
    names = {name: host for host, found in survey.items() for name in found["names"]}
    names.update({name: host for host in survey for name in (host.partition(".")[0], host)})
    matches = {
        node.name: [names[name] for name in (node.name, *node.hosts) if name in names] for node in nodes.values()
    }
    return {node: hosts[0] for node, hosts in matches.items() if hosts}


def plan_scratch(setup: Setup, survey: Survey | None) -> None:
    """Without a survey, scratch quotas are off already, and only a node that missed that has anything to do."""
    groups = setup.declared.features.scratch
    hosts = _hosts_of(setup.nodes, survey) if survey is not None else {}
    missing = [node for node in setup.nodes if node not in hosts] if survey is not None else []
    unreached = not_among(missing, setup.cluster.settings.skip_nodes)
    if groups:
        state = ON
        _preflight(setup, survey or {}, hosts, unreached)
    else:
        state = DRAINING if _has_jobs(setup, survey or {}, unreached) else OFF
    for key in NODE_HOOKS:
        setup.work.hooks[key] = state == ON or (state == DRAINING and key != "Prolog" and setup.has_hook(key))
        setup.work.reloads_nodes |= setup.work.hooks[key] != setup.has_hook(key)
    if state != DRAINING:
        setup.controller_hook("MailProg", any(group["settings"]["mail"] for group in groups))
        setup.work.files["scratch"] = {"groups": groups} if groups else None
    if survey is not None or setup.record.features.scratch:
        own: defaultdict[str, list[str]] = defaultdict(list)
        for node, host in hosts.items():
            own[host].append(node)
        site = {key: setup.site(key) for key in NODE_HOOKS}
        setup.for_nodes = {"state": state, "groups": groups, "hosts": own if survey is not None else None, "site": site}


def _preflight(setup: Setup, survey: Survey, hosts: Mapping[str, str], unreached: list[str]) -> None:
    settings = {host: group["settings"] for group in setup.declared.features.scratch for host in group["hosts"]}
    problems: defaultdict[str, list[str]] = defaultdict(list)
    warnings: defaultdict[str, list[str]] = defaultdict(list)
    # A conflict stops the run that would cause it. Once the hook is in use, the rest of the policy must go on.
    conflicts = warnings if setup.has_hook("TaskProlog") else problems
    for node, host in hosts.items():
        # A node without scratch quotas runs the hooks too.
        for message in survey[host]["conflicts"]:
            conflicts[message].append(node)
        if host not in settings:
            continue
        gres, disk = settings[host]["gres"], survey[host]["disk_gb"]
        offered = setup.nodes[node].tres.get(f"gres/{gres.lower()}", 0)
        missing = f"Slurm has no GRES {gres} there. Add {gres} to GresTypes and {gres}:GB to Gres=, and restart Slurm."
        for message in [*survey[host]["problems"], *([] if offered or not setup.nodes[node].tres else [missing])]:
            problems[message].append(node)
        for message in survey[host]["warnings"]:
            warnings[message].append(node)
        if offered > disk > 0:
            warnings[f"the GRES {gres} offers {offered} GB, but {settings[host]['path']} holds {disk:.1f}."].append(
                node
            )
    for found, into in ((problems, setup.declared.problems), (warnings, setup.warnings)):
        into += [Problem(_PATH, f"on {listed(nodes, _EVERY)}, {message}") for message, nodes in found.items()]
    if "runinjob" in setup.cluster.facts.config.get("prologflags", "").lower():
        setup.warnings.append(Problem(_PATH, _RUN_IN_JOB))
    # A configless slurmctld sends such a script to the nodes only for as long as slurm.conf names it.
    setup.declared.problems += [
        Problem(
            _PATH,
            f"slurm.conf has {key}={path}, which could no longer be run. Put it on the nodes, and give its full path.",
        )
        for key in NODE_HOOKS
        for path in setup.site(key)
        if not os.path.isabs(path)
    ]
    todo = f"Reach them through the group of nodes, or name them in {setup.prefix}skip_nodes."
    if not setup.has_hook("Prolog"):
        setup.needs = sorted(set(hosts.values()))
        if unreached:
            message = f"{listed(unreached)} would lack the hooks that slurm.conf is to name, and drain. {todo}"
            setup.refusals.append(Refusal(NODES, message))
    elif unreached:
        setup.warnings.append(Problem(_PATH, f"This run does not see to the hooks on {listed(unreached)}. {todo}"))
    if not unreached and settings.keys().isdisjoint(hosts.values()):
        setup.warnings.append(Problem(_PATH, "No host that has this variable is a Slurm node, so it does nothing."))


def _has_jobs(setup: Setup, survey: Survey, unreached: list[str]) -> bool:
    if not setup.has_hook("Epilog"):
        return False
    known = {job for found in survey.values() for job in found["jobs"]}
    jobs = [
        job.id for job in setup.jobs if job.active and (job.id in known or not set(job.nodes).isdisjoint(unreached))
    ]
    if jobs:
        message = (
            f"New jobs get no scratch directory. The other hooks and the files stay for the jobs {listed(jobs)}. "
            "Run again when they have ended."
        )
        setup.warnings.append(Problem((), message))
    return bool(jobs)

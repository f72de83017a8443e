"""A preview from a captured view. It is the controller's own planning, run on the control node."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..module_utils._features.registry import FEATURES
from ..module_utils._inventory.parse import parse
from ..module_utils._inventory.run_options import RunOptions
from ..module_utils._model.declared import Declared
from ..module_utils._model.errors import PolicyError, listed
from ..module_utils._model.probes import not_run
from ..module_utils._model.settings import Settings
from ..module_utils._model.view import CONF_FILES
from ..module_utils._preview.captured import DIRECTORY, Captured
from ..module_utils._preview.features import questions_for_hosts
from ..module_utils._preview.policy import PolicyPlan, plan_policy
from ..module_utils._preview.request import Request
from ..module_utils._preview.result import Result
from ..module_utils._slurm.conf.parsed import Conf
from .inputs import Inputs
from .view_file import age_of, collection_digest, in_zone_of


def request_of(inputs: Inputs, run: RunOptions) -> Request:
    given = {**inputs.policy, "ledger_closed_before": inputs.settings.get("ledger_closed_before")}
    return Request(
        settings=replace(Settings.of(inputs.settings), prefix=inputs.prefix),
        declare=lambda keep_user_case: parse(given, keep_user_case),
        check_mode=True,
        parts=run.parts,
        unparsed=run.unparsed,
        ledger=given if run.methods else None,
        methods=run.methods,
        replays=run.replays,
    )


def plan_from(captured: Captured, request: Request) -> dict[str, Any]:
    """As the module returns a preview."""
    view = replace(captured.view, now=int(time.time()))
    with in_zone_of(view):
        declared = request.declared(view.facts)
    result = Result(cluster=view.facts.cluster)
    of_view: dict[str, Any] = {"view": age_of(captured)}
    try:
        with in_zone_of(view):
            plan = plan_policy(request, declared, view)
        result.preview = preview = plan.preview
        result.commands, result.files = list(plan.work.commands()), list(plan.edit.changed)
        result.probes, result.warnings = not_run(declared.probes), list(preview.warnings)
        result.ledger = preview.ledger.report if preview.ledger else None
        of_view["not_checked"] = list(_not_checked(captured, request, declared, plan))
        preview.require_allowed()
        result.changed = plan.writes or preview.moves_usage
    except PolicyError as error:
        result.error = error
    return {**result.to_json(), **of_view}


def _not_checked(captured: Captured, request: Request, declared: Declared, plan: PolicyPlan) -> Iterator[str]:
    view, others = captured.view, plan.other_hosts
    yield "What has changed on the cluster since the capture, such as the jobs in the queue."
    if plan.work.reconfigures:
        yield "Whether Slurm's own parser takes the edited slurm.conf."
    if others.conf or others.order:
        yield "Whether the other hosts answer, and which of their files change."
    asking = questions_for_hosts(request, declared, view, Conf.of(view.ask(CONF_FILES)))
    for feature in (feature for feature in FEATURES if feature.name in asking):
        yield f"{feature.variable.title}: whether the nodes are fit, and which jobs are still served there."
    if plan.preview.ledger and plan.preview.ledger.restarts:
        yield "Whether slurmctld can be stopped and started, and its usage files be read."
    directory = view.ask(DIRECTORY)
    users = {*(key.user for key in declared.present if key.user), *(probe.user for probe in declared.probes)}
    if not directory.is_whole and (unknown := users - directory.logins - directory.no_logins):
        yield f"Whether {listed(sorted(unknown))} can log in: the controller's directory does not list its users."
    if others.order and captured.collection != collection_digest():
        yield "Whether the features' programs change, and the plan id with them: another release has captured the view."

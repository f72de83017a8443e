"""What a restart of slurmctld does to jobs."""

from __future__ import annotations

from .._model.errors import listed
from .._model.notices import Notice
from .._model.releases import JOBS_CAN_NAME_SEVERAL_QOS, RESTART_KEEPS_A_JOBS_QOS
from .._model.view import JOBS_WITH_SEVERAL_QOS, View


def restart_warnings(view: View) -> list[Notice]:
    """They hold for a reconfigure too, which is a restart in every release that they are about."""
    if not JOBS_CAN_NAME_SEVERAL_QOS.holds_on(view.facts.version):
        return []
    if RESTART_KEEPS_A_JOBS_QOS.holds_on(view.facts.controller_version):
        return []
    jobs = view.ask(JOBS_WITH_SEVERAL_QOS)
    if not jobs:
        return []
    message = (
        f"These running jobs were submitted with several QOS: {listed(jobs)}. When slurmctld starts again, "
        "it moves each to the QOS of its list that has the highest priority, whose limits and UsageFactor "
        "then apply."
    )
    return [Notice("restart_changes_qos", (), message)]

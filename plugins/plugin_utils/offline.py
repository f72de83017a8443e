"""Checking a policy on the control node, as far as that needs no cluster."""

from __future__ import annotations

import time
from typing import NamedTuple

from ..module_utils._inventory.parse import parse
from ..module_utils._ledger.entries import parse_ledger
from ..module_utils._model.errors import Problem, counted
from ..module_utils._model.notices import Notice
from ..module_utils._plan.checks import offline_problems
from ..module_utils._plan.newer import unknown_to_anyone
from .inputs import Inputs


class Verdict(NamedTuple):
    summary: str
    problems: list[Problem]
    warnings: list[Notice]


def check_offline(inputs: Inputs) -> Verdict:
    # Whether Alice and alice are two users is up to slurmdbd.conf.
    declared = parse(inputs.policy, keep_user_case=True)
    ledger = parse_ledger({**inputs.settings, **inputs.policy}, True, int(time.time()))
    newer_values = inputs.settings.get("newer_values") or ()
    problems = offline_problems(declared, newer_values)
    for entry in declared.temporary:
        problems += unknown_to_anyone(entry.declared, newer_values)
    return Verdict(
        summary=f"valid, with {counted(len(declared.paths), 'object')} and {len(ledger.entries)} in the ledger",
        problems=[*inputs.problems, *problems, *ledger.problems],
        warnings=[*inputs.warnings, *declared.warnings, *ledger.warnings],
    )

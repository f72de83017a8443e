"""A partition's QOS rules. They stand in slurm.conf, where _slurm/conf reads and writes them by these fields."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.errors import Problem, suggestion
from .._model.fields import Field, by_name
from .._model.names import parse_name
from .._model.objects import PARTITION, QOS
from .._model.values import AllowedQos
from .kind import Checks, Kind, Module, Proposal, Section
from .limits import QOS_LIST, QOS_NAME

# fmt: off
_FIELDS = by_name(
    Field("allow_qos", "AllowQos", AllowedQos(), "The only QOS that may run here.",
          refers=QOS, when_empty="every QOS is allowed"),
    Field("deny_qos", "DenyQos", QOS_LIST, "QOS that may not run here. AllowQos overrides it.", refers=QOS),
    Field("qos", "QOS", QOS_NAME, "A QOS whose limits apply to every job here.", refers=QOS),
)
# fmt: on


def _parse_name(name: object, keep_user_case: bool) -> str:
    return parse_name(name, keep_case=True)


def _check_structure(proposal: Proposal) -> Iterator[Problem]:
    for key in proposal.declared.present:
        if key.kind != PARTITION or key in proposal.objects:
            continue
        if key in proposal.live.running:
            message = f"{key} exists only in the running slurmctld, so a reconfigure drops it. Add it to slurm.conf."
        else:
            hint = suggestion(key.name, proposal.names_of(PARTITION)) or " Add it there first."
            message = f"slurm.conf has no {key}.{hint}"
        yield proposal.problem(key, "", message)


KIND = Kind(
    name=PARTITION,
    fields=_FIELDS,
    reference_title="Fields of a partition",
    section=Section(
        "partitions",
        "The QOS rules of partitions that are in slurm.conf.",
        "A map of partition names to their QOS rules.",
    ),
    accounting=None,
    exclusive_word="partitions",
    module=Module(
        names={
            "name": {
                "type": "str",
                "required": True,
                "aliases": ["partition"],
                "description": "A partition in slurm.conf.",
            }
        },
        state_doc="With V(absent), all three QOS rules are taken off the partition. The partition itself stays.",
        settings=("reconfigure_timeout",),
    ),
    standalone=False,
    parse_name=_parse_name,
    checks=Checks(structure=_check_structure),
)

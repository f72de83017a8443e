"""A reservation. slurmctld holds it.

An inventory gives its whole schedule, and Slurm has only the next slot and a flag to repeat that for ever.
"""

from __future__ import annotations

import re

from ..._model.errors import BadValue
from ..._model.names import parse_name
from ..._model.objects import RESERVATION
from ..kind import Backend, Checks, Kind, Module, OnDemand, Section
from . import access, checks, fields, order, reading, review, writing


def _parse_name(given: object, keep_user_case: bool) -> str:
    name = parse_name(given, keep_case=True)
    if re.search(r"\s\w+=", name):
        raise BadValue(f"scontrol's output could not be read back with the name {name!r}. Take the = out of it.")
    return name


KIND = Kind(
    name=RESERVATION,
    fields=fields.FIELDS,
    reference_title="Fields of a reservation",
    section=Section("reservations", "Reservations by name.", "A map of reservation names to their fields."),
    backend=Backend(lambda facts: (), reading.read, writing.create, writing.modify, writing.delete),
    on_demand=OnDemand(
        resolve=reading.resolve,
        interpret=reading.interpret,
        as_held=reading.as_held,
        rounds=order.rounds,
        open_to=access.open_to,
        holds_back=access.holds_back,
    ),
    exclusive_word="reservations",
    ignore_word="reservations",
    modules={
        "reservation": Module(
            names={"name": {"type": "str", "required": True, "description": "The name of the reservation."}},
            state_doc="Whether the reservation exists.",
        )
    },
    shorthands=(fields.END,),
    fold=fields.fold,
    parse_name=_parse_name,
    checks=Checks(structure=checks.check_licenses, review=review.review),
)

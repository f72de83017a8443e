"""A cluster's policy in Slurm's daemons, put together from the part that each kind reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._model.cluster import Facts, Live
from .._model.errors import counted, listed
from .reading import Database, Query
from .registry import KINDS

_READERS = [kind.backend for kind in KINDS.values() if kind.backend and not kind.on_demand]
_READERS_ON_DEMAND = [kind.backend for kind in KINDS.values() if kind.backend and kind.on_demand]


def queries_of(facts: Facts, on_demand: bool = False) -> list[Query]:
    """The queries that every reading needs, each once."""
    queries: list[Query] = []
    for reader in _READERS_ON_DEMAND if on_demand else _READERS:
        queries += reader.queries(facts)
    return list(dict.fromkeys(queries))


def live_of(database: Database) -> Live:
    live = merged([reader.read(database) for reader in _READERS])
    notes = [
        f"{counted(len(names), 'object')} {description}: {listed(sorted(names), 50)}."
        for description, names in _unexpressed(database, live)
        if names
    ]
    return replace(live, unexpressed=tuple(notes))


def on_demand_of(database: Database) -> Live:
    return merged([reader.read(database) for reader in _READERS_ON_DEMAND])


def merged(parts: Sequence[Live]) -> Live:
    whole = Live({})
    for part in parts:
        whole = Live(
            objects={**whole.objects, **part.objects},
            running={**whole.running, **part.running},
            ids={**whole.ids, **part.ids},
            defaults=whole.defaults | part.defaults,
            dormant={**whole.dormant, **part.dormant},
            elsewhere={**whole.elsewhere, **part.elsewhere},
            lineages={**whole.lineages, **part.lineages},
            other_lineages=whole.other_lineages | part.other_lineages,
            unexpressed=whole.unexpressed + part.unexpressed,
            details={**whole.details, **part.details},
            due={**whole.due, **part.due},
        )
    return whole


def _unexpressed(database: Database, live: Live) -> Iterator[tuple[str, list[str]]]:
    yield "without an association on any cluster", [str(key) for key in live.dormant if key not in live.elsewhere]
    for reader in reversed(_READERS):  # users before their accounts
        yield from reader.unexpressed(database, live)

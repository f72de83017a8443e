"""Running the queries by which the kinds read Slurm. Their number does not grow with the objects."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from .._kinds.live import live_of, on_demand_of, queries_of
from .._kinds.reading import Query, Row
from .._model.cluster import Facts, Live
from .._model.releases import TEXT_IS_TRIMMED
from .._model.values import Text, trimmed
from .runner import Runner, reading
from .table import ask, show


@reading("sacctmgr show")
def read_accounting(runner: Runner, facts: Facts) -> Live:
    database = _Daemons(runner, facts)
    database.fetch(queries_of(facts))
    return live_of(database)


@reading("sacctmgr show` or `scontrol show")
def read_on_demand(runner: Runner, facts: Facts) -> Live:
    database = _Daemons(runner, facts)
    database.fetch(queries_of(facts, on_demand=True))
    return on_demand_of(database)


@reading("sacctmgr show user")
def read_deleted_users(runner: Runner) -> frozenset[str]:
    ever, now = (
        {row["User"] for row in show(runner, words, ["User"])} for words in (["user", "WithDeleted"], ["user"])
    )
    return frozenset(ever - now)


class _Daemons:
    def __init__(self, runner: Runner, facts: Facts) -> None:
        self.facts = facts
        self._runner = runner
        self._tables: dict[Query, Sequence[Row]] = {}

    def fetch(self, queries: Sequence[Query]) -> None:
        """Side by side, since most of each call is spent waiting for slurmdbd."""
        with ThreadPoolExecutor(len(queries)) as pool:
            self._tables.update(zip(queries, pool.map(self._run, queries)))

    def rows(self, query: Query) -> Sequence[Row]:
        if query not in self._tables:
            self._tables[query] = self._run(query)
        return self._tables[query]

    def output(self, *words: str) -> str:
        return ask(self._runner, *words)

    def shown(self, entity: str) -> str:
        return self._runner.read("scontrol", "--oneliner", "show", entity)

    def _run(self, query: Query) -> Sequence[Row]:
        texts = [column for column, field in query.field_by_column.items() if isinstance(field.type, Text)]
        plain = [column for column in query.field_by_column if column not in texts]
        rows = show(self._runner, query.words, [*query.columns, *plain], texts)
        if TEXT_IS_TRIMMED.holds_on(self.facts.version):
            # A text from before the upgrade of Slurm may have white space around it, which could not be written again.
            for row in rows:
                for column in texts:
                    row[column] = trimmed(row[column])
        return rows

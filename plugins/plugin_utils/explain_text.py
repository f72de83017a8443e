"""Explanations as lines for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..module_utils._model.errors import listed
from .terminal import table, wrapped
from .wording import allocation_hours, allocation_period

Explanation = Mapping[str, Any]


def user_lines(user: Explanation) -> list[str]:
    rights = [user["admin_level"], *(f"coordinator of {account}" for account in user["coordinator_of"])]
    facts = ", ".join(filter(None, [f"default account {user['default_account']}", *rights]))
    return [*wrapped([f"User {user['name']}: {facts}"]), *_body(user)]


def account_lines(account: Explanation) -> list[str]:
    facts = [f"below {account['parent']}" if account["parent"] else "the top"]
    for title in ("coordinators", "users"):
        if account[title]:
            facts.append(f"{title} {listed(account[title])}")
    note = "The limits are those of a user who has none of their own."
    return [*wrapped([f"Account {account['name']}: {'; '.join(facts)}", note]), *_body(account)]


def job_lines(job: Explanation) -> list[str]:
    further = [cause["text"] for cause in job["causes"] if cause["text"] not in job["sentence"]]
    return wrapped([job["sentence"], *(f"Also, {text}." for text in list(dict.fromkeys(further))[:5])])


def _body(subject: Explanation) -> Iterator[str]:
    for association in subject["associations"]:
        yield ""
        yield from _association(association)
    for allocation in subject["allocations"]:
        yield ""
        head = f"Allocation {allocation['name']} of account {allocation['account']}: {allocation_period(allocation)}"
        yield from wrapped([head, *(f"  {line}" for line in (*allocation_hours(allocation), *allocation["warnings"]))])
    if subject["ledger"]:
        yield from ("", "Ledger")
        for row in subject["ledger"]:
            what = f"{row['kind']} for {row['for']}, by {row['method']}"
            yield from wrapped([f"  {row['applied_at']} {row['id']}: {what}. {row['reason']}"])


def _association(association: Explanation) -> Iterator[str]:
    where = f" on {association['partition']}" if association["partition"] else ""
    head = [f"In account {association['account']}{where} ({association['origin']})"]
    head.append(f"  default QOS {association['default_qos']}")
    if share := association["fairshare"]:
        factor = f"factor {share['factor']}, " if share["factor"] else ""
        head.append(f"  fairshare: {factor}shares {share['shares']}, raw usage {share['raw_usage']}")
    yield from wrapped(head)
    if not association["places"]:
        yield "  No partition is open under any QOS."
    for place in association["places"]:
        yield from wrapped([f"  {place['where']}:{'' if place['limits'] else ' no limits'}"])
        if place["limits"]:
            yield from table([("LIMIT", "VALUE", "USED", "HELD BY", "FROM"), *_rows(place["limits"])], indent=4)
        yield from _max_times(place["open"])
    yield from wrapped(
        f"  {row['kind']} {row['name']}: {row['text']} ({row['origin']})" for row in association["open_to"]
    )


def _max_times(pairs: Sequence[Explanation]) -> list[str]:
    partitions: dict[str, set[str]] = {}
    for pair in (pair for pair in pairs if pair["max_time"]):
        partitions.setdefault(pair["max_time"], set()).add(pair["partition"])
    parts = [f"{time} in {listed(sorted(names))}" for time, names in partitions.items()]
    return wrapped([f"    MaxTime in slurm.conf: {'; '.join(parts)}"]) if parts else []


def _rows(limits: Sequence[Explanation]) -> Iterator[tuple[str, ...]]:
    for limit in limits:
        yield limit["field"], _value(limit), limit["used"] or "", limit["holder"], limit["origin"]
        for hidden in limit["hides"]:
            yield f"  hides {hidden['field']}", _value(hidden), "", hidden["holder"], hidden["origin"]
        if first := limit["reached_first"]:
            yield (f"  not reached: {first['field']} of {first['holder']} is lower",)


def _value(limit: Explanation) -> str:
    scaled = f" (x{limit['limit_factor']:g})" if limit["limit_factor"] != 1 else ""
    return f"{limit['value']}{scaled}"

"""Ledger entries and declared resets, parsed. The control node has checked their shape against the JSON Schema."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .._model.dates import moment
from .._model.errors import BadValue, Path, Problem
from .._model.names import CONTROL_CHARACTER, parse_name
from .._model.notices import Notice
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, Key
from .._model.renaming import NewNames
from .._model.tres import Tres, amounts
from .._model.unit_traps import unit_traps
from .._model.values import seconds

USAGE, LIMIT = METHODS = ("usage", "limit")
DAY = 86400
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,9})?"
_NO_JOB_ID = 2**32 - 2  # Slurm's NO_VAL
_JOB_AMOUNTS = 'Write `all`, a share such as "50%", or a time such as "1:00:00".'


@dataclass(frozen=True)
class Entry:
    """One refund or charge."""

    id: str
    reason: str
    method: str
    sign: int  # -1 for a refund, 1 for a charge
    # An entry for a job has a share of its run, or seconds of it.
    job: str = ""
    start: int = 0
    share: float = 0
    seconds: int = 0
    user: str = ""  # whose job it must be
    # An entry for an association or an account has amounts.
    target: Key | None = None
    raw_usage: float = 0
    tres_minutes: Mapping[str, int] = field(default_factory=dict)
    path: Path = ()

    @property
    def is_refund(self) -> bool:
        return self.sign < 0

    def as_journalled(self) -> Entry:
        """Only what must not change once it is applied. `user` is only a check, and may be added later."""
        return replace(self, user="", path=())

    def to_json(self) -> dict[str, Any]:
        """As the journal and the plan id have it: without the fields that are not set."""
        data = {name: value for name, value in vars(self).items() if value and name not in ("user", "path")}
        if self.target:
            data["target"] = list(self.target)
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Entry:
        fields = dict(data)
        if "target" in fields:
            fields["target"] = Key(*fields["target"])
        return cls(**fields)


class Reset(NamedTuple):
    """A manual RawUsage=0. Slurm keeps no trace of one. One that names nobody was of all usage."""

    at: int
    account: str = ""
    user: str = ""
    qos: str = ""

    def covers(self, key: Key, accounts: Sequence[str]) -> bool:
        """`accounts`: that of an association, and those above it."""
        if not (self.account or self.user or self.qos):
            return True
        if key.kind == QOS or self.qos:
            return key == Key(QOS, self.qos)
        if self.user:
            return self.user == key.user and self.account in ("", accounts[0])
        return self.account in accounts


@dataclass(frozen=True)
class Ledger:
    entries: Mapping[str, Entry]  # by id
    unreadable: set[str]  # the ids of entries that have problems. They must not be taken for removed.
    resets: list[Reset]
    closed_before: int
    problems: list[Problem]
    warnings: list[Notice]
    new_names: NewNames = field(default_factory=dict)  # which its entries may have, before Slurm does


def parse_ledger(policy: Mapping[str, Any], keep_user_case: bool, now: int) -> Ledger:
    """An empty entry or reset stands for one that the control node has already found fault with."""
    problems: list[Problem] = []
    entries, unreadable = _entries(policy.get("ledger") or (), keep_user_case, problems)
    tomorrow = now + DAY  # the time zones of two hosts may differ

    resets = []
    for index, body in enumerate(policy.get("ledger_resets") or ()):
        if body:
            with _noted_in(problems, ("ledger_resets", index)):
                resets.append(_reset(body, keep_user_case, latest=tomorrow))

    closed_before, warnings = 0, list(_unit_warnings(policy.get("ledger") or (), entries))
    if policy.get("ledger_closed_before"):
        with _noted_in(problems, ("ledger_closed_before",)):
            closed_before = moment(policy["ledger_closed_before"])
    if closed_before > tomorrow:
        message = "This is in the future, so even a new entry is final, and removing it will not reverse it."
        warnings.append(Notice("ledger_closed_in_future", ("ledger_closed_before",), message))
    return Ledger(entries, unreadable, resets, closed_before, problems, warnings)


def _unit_warnings(bodies: Sequence[Mapping[str, Any]], entries: Mapping[str, Entry]) -> Iterator[Notice]:
    for entry in entries.values():
        if entry.tres_minutes:
            given = bodies[int(entry.path[1])]["refund" if entry.is_refund else "charge"]["tres_minutes"]
            yield from (Notice(name, entry.path, message, (entry.id,)) for name, message in unit_traps(Tres(), given))


@contextmanager
def _noted_in(problems: list[Problem], path: Path) -> Iterator[None]:
    """A BadValue ends the block, and becomes a problem."""
    try:
        yield
    except BadValue as error:
        problems.append(Problem(path, str(error)))


def _entries(
    bodies: Sequence[Mapping[str, Any] | None], keep_user_case: bool, problems: list[Problem]
) -> tuple[dict[str, Entry], set[str]]:
    """The entries by id, and the ids of those that cannot be read."""
    entries = {}
    ids: dict[str, str] = {}  # by their lower case
    for index, body in enumerate(bodies):
        if not body:
            continue
        entry_id, path = str(body["id"]).strip(), ("ledger", index)
        with _noted_in(problems, path):
            if entry_id and entry_id.lower() in ids:
                raise BadValue(f"an earlier entry has the id {entry_id} too. Give each its own, or remove the copy.")
            ids[entry_id.lower()] = entry_id
            entries[entry_id] = _entry(entry_id, body, path, keep_user_case)
    return entries, set(ids.values()) - entries.keys()


def _reset(body: Mapping[str, Any], keep_user_case: bool, latest: int) -> Reset:
    if "qos" in body and ("account" in body or "user" in body):
        raise BadValue("a reset is of a QOS or of associations. Make it two entries.")
    names = {key: parse_name(name, key == "user" and keep_user_case) for key, name in body.items() if key != "at"}
    at = moment(body["at"])
    if at > latest:
        raise BadValue(f"{body['at']} is in the future. Give a date that has passed.")
    return Reset(at, **names)


def _entry(entry_id: str, body: Mapping[str, Any], path: Path, keep_user_case: bool) -> Entry:
    reason = " ".join(body["reason"].split())
    if not entry_id or not reason or CONTROL_CHARACTER.search(entry_id + reason):
        raise BadValue("each entry needs an id and a reason, without control characters. Write them as plain text.")
    if ("refund" in body) == ("charge" in body):
        raise BadValue("an entry has either a refund or a charge. Give one of the two.")
    sign, amount = (-1, body["refund"]) if "refund" in body else (1, body["charge"])
    method = body.get("method", USAGE)

    if "job" not in body:
        target = _target(body, keep_user_case)
        raw_usage, minutes = _amounts(amount, method)
        return Entry(
            entry_id, reason, method, sign, target=target, raw_usage=raw_usage, tres_minutes=minutes, path=path
        )

    if "account" in body or "partition" in body:
        raise BadValue("an entry is for a job or for an association. Remove job, or account and partition.")
    job = _job(body["job"])
    start = moment(body["start"]) if "start" in body else 0
    share, duration = _part_of_job(amount)
    user = parse_name(body["user"], keep_user_case) if "user" in body else ""
    return Entry(entry_id, reason, method, sign, job, start, share, duration, user, path=path)


def _job(given: object) -> str:
    match = re.fullmatch(r"([1-9][0-9]{0,9})(?:([_+])([0-9]{1,10}))?", str(given).strip())
    if not match or int(match.group(1)) >= _NO_JOB_ID:
        raise BadValue(f'{given!r} is not one job. Write 1234, "1234_7" for a task, or "1234+1" for a component.')
    number, separator, part = match.groups()
    return f"{number}{separator}{int(part)}" if separator else number


def _part_of_job(given: object) -> tuple[float, int]:
    """A share of the run and seconds of it, one of which is 0."""
    text = given.strip().lower() if isinstance(given, str) else ""
    if text == "all":
        return 1.0, 0
    percent = re.fullmatch(rf"({_NUMBER}) ?%", text)
    if percent and float(percent.group(1)):
        return float(percent.group(1)) / 100, 0
    if re.fullmatch(r"[0-9]+-[0-9:]+|[0-9]+:[0-5]?[0-9]:[0-5]?[0-9]", text) and seconds(text):
        return 0, seconds(text)
    if re.fullmatch(r"[0-9]+:[0-9]+", text):
        raise BadValue(f'{given} can be hours or minutes. Write "{text}:00" or "0:{text}".')
    raise BadValue(f"{given!r} does not say how much of the job, or is nothing. {_JOB_AMOUNTS}")


def _target(body: Mapping[str, Any], keep_user_case: bool) -> Key:
    if "account" not in body or "start" in body or ("partition" in body and "user" not in body):
        raise BadValue("say whom this is for: a job (with start), an account, or a user and account (with partition).")
    account = parse_name(body["account"])
    if "user" not in body:
        return Key(ACCOUNT, account)
    partition = "" if body.get("partition", "*") == "*" else parse_name(body["partition"])
    return Key(ASSOCIATION, account, parse_name(body["user"], keep_user_case), partition)


def _amounts(given: object, method: str) -> tuple[float, Mapping[str, int]]:
    """The raw usage, and the minutes of each TRES."""
    if not isinstance(given, dict):
        raise BadValue("an entry without a job takes amounts, such as {raw_usage: 100} or {tres_minutes: {cpu: 60}}.")
    raw = str(given.get("raw_usage", 0)).strip()
    if not re.fullmatch(_NUMBER, raw):
        raise BadValue(f"raw_usage is {raw}. Write a number above 0; refund and charge give it its sign.")
    minutes = amounts(Tres().parse(given["tres_minutes"])) if "tres_minutes" in given else {}
    if not float(raw) and not any(minutes.values()):
        raise BadValue("this entry amounts to nothing. Give raw_usage or tres_minutes above 0, or remove it.")
    if method == LIMIT and float(raw):
        raise BadValue("method limit moves GrpTRESMins, which knows no raw_usage. Use tres_minutes, or method usage.")
    return float(raw), minutes

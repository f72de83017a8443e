"""Ledger entries and declared resets, parsed. The control node has checked their shape against the JSON Schema."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from .._model.errors import BadValue, Path, Problem
from .._model.names import parse_name
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, Key
from .._model.tres import Tres, amounts
from .._model.values import seconds

USAGE, LIMIT = METHODS = ("usage", "limit")
DAY = 86400
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,9})?"
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?) ?(Z|[-+]\d\d:\d\d)?)?", re.ASCII)
_JOB_AMOUNTS = 'Write `all`, a share such as "50%", or a time such as "1:00:00".'


@dataclass(frozen=True)
class Entry:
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
    """A manual RawUsage=0. Slurm keeps no trace of one."""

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
        return self.user in ("", key.user) and (
            not self.account or self.account in accounts[: 1 if self.user else None]
        )


@dataclass
class Ledger:
    entries: dict[str, Entry] = field(default_factory=dict)
    resets: list[Reset] = field(default_factory=list)
    closed_before: int = 0
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    unreadable: set[str] = field(default_factory=set)  # the ids of entries that have problems


def moment(text: object) -> int:
    """A date, or a date and time. Without an offset it is in the time zone of this host, as in sacct's output."""
    match = _MOMENT.fullmatch(str(text).strip().replace("/", "-"))
    try:
        day, time, zone = match.groups() if match else ("", "", "")
        return int(
            datetime.fromisoformat(f"{day}T{time or '00:00'}{'+00:00' if zone == 'Z' else zone or ''}").timestamp()
        )
    except (ValueError, OverflowError, OSError):
        raise BadValue(
            f"{text!r} is not a date that has one reading. Write 2026-03-01 or 2026-03-01T14:30:00."
        ) from None


def stamp(when: float) -> str:
    return datetime.fromtimestamp(int(when)).isoformat()


def parse_ledger(policy: Mapping[str, Any], keep_user_case: bool, now: int) -> Ledger:
    ledger = Ledger()

    @contextmanager
    def at(path: Path) -> Iterator[None]:
        try:
            yield
        except BadValue as error:
            ledger.problems.append(Problem(path, str(error)))

    def past(text: object) -> int:
        if moment(text) > now + 86400:
            raise BadValue(f"{text} is in the future. Give a date that has passed.")
        return moment(text)

    seen = set()
    for index, body in enumerate(policy.get("ledger") or ()):
        with at(("ledger", index)):
            name = str(body["id"]).strip() if body else ""
            if name and name.lower() in seen:
                raise BadValue(f"an earlier entry has the id {name} too. Give each its own, or remove the copy.")
            seen.add(name.lower())
            if body:
                ledger.unreadable.add(name)
                ledger.entries[name] = _entry(name, body, ("ledger", index), keep_user_case)
                ledger.unreadable.remove(name)
    for index, body in enumerate(policy.get("ledger_resets") or ()):
        with at(("ledger_resets", index)):
            given = body or {}
            if "qos" in given and given.keys() & {"account", "user"}:
                raise BadValue("a reset is of a QOS or of associations. Make it two entries.")
            names = {key: parse_name(given[key], key == "user" and keep_user_case) for key in given if key != "at"}
            ledger.resets += [Reset(past(body["at"]), **names)] if body else []
    with at(("ledger_closed_before",)):
        closed = policy.get("ledger_closed_before")
        ledger.closed_before = moment(closed) if closed else 0
        if ledger.closed_before > now + 86400:
            message = "This is in the future, so even a new entry is final, and removing it will not reverse it."
            ledger.warnings.append(Problem(("ledger_closed_before",), message))
    return ledger


def _entry(name: str, body: Mapping[str, Any], path: Path, keep_user_case: bool) -> Entry:
    reason = " ".join(body["reason"].split())
    if not name or not reason or re.search(r"[\x00-\x1f\x7f-\x9f]", name + reason):
        raise BadValue("each entry needs an id and a reason, without control characters. Write them as plain text.")
    if ("refund" in body) == ("charge" in body):
        raise BadValue("an entry has either a refund or a charge. Give one of the two.")
    sign, amount = (-1, body["refund"]) if "refund" in body else (1, body["charge"])
    method = body.get("method", USAGE)
    if "job" in body:
        if body.keys() & {"account", "partition"}:
            raise BadValue("an entry is for a job or for an association. Remove job, or account and partition.")
        details = {"job": _job(body["job"]), "start": moment(body["start"]) if "start" in body else 0, **_part(amount)}
        details["user"] = parse_name(body["user"], keep_user_case) if "user" in body else ""
    elif "account" not in body or "start" in body or ("partition" in body and "user" not in body):
        raise BadValue("say whom this is for: a job (with start), an account, or a user and account (with partition).")
    else:
        details = {"target": _target(body, keep_user_case), **_amounts(amount, method)}
    return Entry(name, reason, method, sign, path=path, **details)


def _job(given: object) -> str:
    match = re.fullmatch(r"([1-9][0-9]{0,9})(?:([_+])([0-9]{1,10}))?", str(given).strip())
    if not match or int(match.group(1)) >= 2**32 - 2:
        raise BadValue(f'{given!r} is not one job. Write 1234, "1234_7" for a task, or "1234+1" for a component.')
    return match.group(1) + (f"{match.group(2)}{int(match.group(3))}" if match.group(2) else "")


def _part(given: object) -> dict[str, Any]:
    text = given.strip().lower() if isinstance(given, str) else ""
    percent = re.fullmatch(rf"({_NUMBER}) ?%", "100%" if text == "all" else text)
    if percent and float(percent.group(1)):
        return {"share": float(percent.group(1)) / 100}
    if re.fullmatch(r"[0-9]+-[0-9:]+|[0-9]+:[0-5]?[0-9]:[0-5]?[0-9]", text) and seconds(text):
        return {"seconds": seconds(text)}
    if re.fullmatch(r"[0-9]+:[0-9]+", text):
        raise BadValue(f'{given} can be hours or minutes. Write "{text}:00" or "0:{text}".')
    raise BadValue(f"{given!r} does not say how much of the job, or is nothing. {_JOB_AMOUNTS}")


def _target(body: Mapping[str, Any], keep_user_case: bool) -> Key:
    account = parse_name(body["account"])
    if "user" not in body:
        return Key(ACCOUNT, account)
    partition = "" if body.get("partition", "*") == "*" else parse_name(body["partition"])
    return Key(ASSOCIATION, account, parse_name(body["user"], keep_user_case), partition)


def _amounts(given: object, method: str) -> dict[str, Any]:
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
    return {"raw_usage": float(raw), "tres_minutes": minutes}

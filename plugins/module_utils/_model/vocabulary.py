"""Values that are made of words which Slurm defines: flags, preempt modes and admin levels.

A newer Slurm may have words that are not listed here. They are read, shown and written like any other. Whether a
declared one is such a word or a typo depends on the cluster, so the planner decides that.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from .errors import BadValue, suggestion
from .releases import Difference
from .values import ValueType, items, joined

# What sacctmgr prints for a value that it has no name for. It cannot be sent back.
NAMELESS = "unknown"
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_ -]*")


class Vocabulary(ValueType):
    json_types: tuple[str, ...] = ("array", "string", "integer")

    def __init__(self, what: str, known: Mapping[str, Difference]) -> None:
        """`what` names one word, for messages. `known` has each word, with what tells the releases that have it."""
        self.what = what
        self.known = known

    def parse(self, value: object) -> str:
        canonical = self.parse_with_unknown(value)
        unknown = self.unknown(canonical)
        if unknown:
            raise BadValue(self.complaint(unknown[0]))
        return canonical

    def parse_with_unknown(self, value: object) -> str:
        return super().parse(value)

    def unknown(self, canonical: str) -> list[str]:
        return [word for word in items(canonical) if word not in self.known]

    def complaint(self, word: str, also_known: Iterable[str] = ()) -> str:
        hint = suggestion(word, [*self.known, *also_known]) or f" Expected: {self.summary}"
        return f"{word!r} is not {self.what}.{hint}"

    def _words(self, value: object) -> list[str]:
        given = value.split(",") if isinstance(value, str) else value
        if not isinstance(given, list):
            raise self._unfit(value)
        for word in given:
            if not isinstance(word, str) or not _WORD.fullmatch(word.strip()):
                raise BadValue(self.complaint(str(word)))
        return [word.strip() for word in given]


class Flags(Vocabulary):
    def __init__(self, what: str, known: Mapping[str, Difference]) -> None:
        super().__init__(what, known)
        self.summary = f"A list of flags out of {', '.join(known)}."
        self._spellings = {flag.lower(): flag for flag in known}

    def _parse(self, value: object) -> str:
        return joined(self._spellings.get(word.lower(), word) for word in self._words(value))

    def read(self, text: str) -> str:
        return joined(flag for flag in text.split(",") if flag not in ("", "None"))

    def show(self, value: str) -> Any:
        return items(value)


class AccountFlags(Flags):
    """sacctmgr leaves the flags alone that it is not given, and takes one off if it has No in front."""

    def write(self, new: str, old: str) -> str:
        taken_off = [f"No{flag}" for flag in items(old) if flag not in items(new)]
        return ",".join(items(new) + taken_off)

    def complaint(self, word: str, also_known: Iterable[str] = ()) -> str:
        if word.lower().removeprefix("no") in self._spellings:
            return f"{word!r} is not {self.what}. To switch a flag off, leave it out of the list: `flags: []`."
        return super().complaint(word, also_known)


class PreemptMode(Vocabulary):
    summary = (
        "One of `cluster`, `cancel`, `requeue` and `suspend`, alone, with `gang`, or with `within` and/or `priority`."
    )
    blank = clear = "cluster"
    MODIFIERS = ("gang", "within", "priority")
    ACTIONS = ("cancel", "requeue", "suspend")
    _DEFAULTS = ("cluster", "off")

    def _parse(self, value: object) -> str:
        words = {word.lower() for word in self._words(value)}
        modifiers = words.intersection(self.MODIFIERS)
        actions = words.intersection([*self.ACTIONS, *self._DEFAULTS])
        if len(actions) > 1 or ("gang" in modifiers and len(modifiers) > 1):
            raise self._unfit(value)
        return self.read(",".join(words))

    def read(self, text: str) -> str:
        """In Slurm's order, with the action last."""
        words = set(items(text.lower())).difference(self._DEFAULTS)
        unknown = sorted(words.difference(self.MODIFIERS, self.ACTIONS))
        order = [*self.MODIFIERS, *unknown, *self.ACTIONS]
        return ",".join(word for word in order if word in words)


class AdminLevel(Vocabulary):
    summary = "One of `none`, `operator`, `administrator`."
    json_types = ("string", "integer")
    blank = clear = "none"

    def _parse(self, value: object) -> str:
        if not isinstance(value, str) or not _WORD.fullmatch(value):
            raise self._unfit(value)
        return self.read(value)

    def read(self, text: str) -> str:
        level = text.lower()
        if level in ("none", "not set"):
            return ""
        return "administrator" if level == "admin" else level

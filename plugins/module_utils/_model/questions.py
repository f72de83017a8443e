"""Questions about a cluster or a host, each of which is answered at most once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from .errors import PolicyError

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Question(Generic[Answer]):
    """Such as `FILE: Question[File] = Question("file")`, which is asked with a path."""

    name: str  # in a saved view


# For each question, the function that reads the answer from the real cluster. It gets the question's arguments.
Readers = Mapping[Question[Any], Callable[..., Any]]
# The name of a question and its arguments, with the answer.
Known = Mapping[tuple[Hashable, ...], Any]


class Answers:
    """An answer is read when it is first needed, and never changes afterwards. Saved answers have no readers."""

    def __init__(self, readers: Readers | None = None, known: Known | None = None, rest: Answers | None = None) -> None:
        """`rest` answers the questions that have no reader here."""
        self._rest = rest
        self._readers = readers or {}
        self._known = dict(known or {})

    def ask(self, question: Question[Answer], *arguments: Hashable) -> Answer:
        key = (question.name, *arguments)
        if key not in self._known:
            if question not in self._readers:
                if self._rest:
                    return self._rest.ask(question, *arguments)
                what = " ".join(map(str, key))
                raise PolicyError(f"This plan needs a part that the saved view lacks: {what}. Capture it anew.")
            self._known[key] = self._readers[question](*arguments)
        return cast(Answer, self._known[key])

    def known(self) -> Known:
        return dict(self._known)

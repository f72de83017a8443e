"""The list of the features that ask the other hosts a question before they plan. The look at each node imports it."""

from __future__ import annotations

from .._model.packing import packed, unpacked


def answers_to(questions: str, host: str, bin_dir: str | None) -> str:
    """Both are packed, and by the features' names. `host` is this one's name in the inventory. Nothing is changed."""
    from .scratch.install.survey import answer

    surveyors = {"scratch": answer}
    asked = unpacked(questions, dict)
    return packed({name: surveyors[name](question, host, bin_dir) for name, question in asked.items()})

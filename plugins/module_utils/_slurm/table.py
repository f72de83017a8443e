"""sacctmgr's tables. It escapes neither the delimiter nor line ends, so free text needs care."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .._model.command import Command
from .._model.errors import SlurmError
from .runner import Runner, shortened

_UNREACHABLE = re.compile(
    r"error:.*(persist|slurmdbd|DBD_|Connection refused|Sending)|Problem (talking|with query)", re.I
)


def show(runner: Runner, what: Sequence[str], plain: Sequence[str], texts: Sequence[str] = ()) -> list[dict[str, str]]:
    """The rows of `sacctmgr show`. With `texts`, the first plain column must tell the rows apart.

    Each free text is asked for twice, with the first column between the two. A text that imitates the end of a row
    cannot also stand twice in one, so it gives an error and never a wrong row.
    """
    repeated = []
    for text in texts:
        repeated += [text, plain[0], text]
    # sacctmgr drops a repeated column unless it has another width, which parsable output ignores.
    columns = [*plain, *(f"{column}%{width}" for width, column in enumerate(repeated, start=1))]
    output = ask(runner, "show", *what, f"format={','.join(columns)}")
    rows = [dict(zip([*plain, *texts], row)) for row in split(output, len(plain), len(texts))]
    if texts and len({row[plain[0]] for row in rows}) != len(rows):
        raise SlurmError(
            f"A {' or '.join(texts)} in `sacctmgr show {what[0]}` imitates a row. Change it with sacctmgr."
        )
    return rows


def ask(runner: Runner, *words: str) -> str:
    """What sacctmgr prints. An unreachable slurmdbd must never look like an empty table."""
    command = Command(["sacctmgr", "--noheader", "--parsable2", *words])
    output = runner.attempt(command)
    if output.code or _UNREACHABLE.search(output.stderr):
        raise SlurmError(
            f"Slurm's accounting could not be read. Check that slurmdbd and its database run. "
            f"`sacctmgr {' '.join(words[:2])}` said: {shortened(output.stderr.strip() or output.text)}"
        )
    return output.stdout


def split(output: str, plain: int, texts: int) -> Iterator[Sequence[str]]:
    """The cells of each row, given the number of plain columns and of free texts."""
    cells = [r"([^|\n]*)"] * plain
    # A text, the row's first cell again, and the same text again.
    cells += [rf"(?P<text{index}>.*?)\|\1\|(?P=text{index})" for index in range(texts)]
    row = re.compile(r"\|".join(cells) + r"\n", re.S)
    position = 0
    while position < len(output):
        match = row.match(output, position)
        if not match:
            line = output[position:].partition("\n")[0]
            raise SlurmError(
                f"sacctmgr's output cannot be read from here on: {line[:300]}\n"
                "A name has a | in it, or a free text imitates a row. Change that with sacctmgr."
            )
        yield match.groups()
        position = match.end()

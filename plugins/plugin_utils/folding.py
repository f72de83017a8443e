"""What many hosts say alike is printed once, with their names folded."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .terminal import first_lines

_NUMBERED = re.compile(r"(?P<before>.*?)(?P<number>[0-9]{1,18})(?P<after>[^0-9]*)")
_ANY_HOST = "<host>"
_TEMPORARY_FOLDER = re.compile(r"ansible-tmp-[0-9.-]+")  # each task has another on each host
_MOST_NAMES = 20


def folded(hosts: Iterable[str]) -> str:
    """For ctl, gpu01, gpu02, gpu03 and gpu09, this is `ctl, gpu[01-03,09]`, as Slurm writes it."""
    numbers: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    names = []
    for host in set(hosts):
        if match := _NUMBERED.fullmatch(host):
            numbers[match["before"], match["after"]].append(match["number"])
        else:
            names.append(host)
    for (before, after), found in numbers.items():
        middle = found[0] if len(found) == 1 else f"[{_ranges(found)}]"
        names.append(before + middle + after)
    return ", ".join(first_lines(sorted(names), _MOST_NAMES))


def _ranges(numbers: Iterable[str]) -> str:
    runs: list[list[str]] = []
    for number in sorted(numbers, key=lambda digits: (len(digits), digits)):
        if runs and number == str(int(runs[-1][-1]) + 1).zfill(len(runs[-1][0])):
            runs[-1].append(number)
        else:
            runs.append([number])
    return ",".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


class Note(NamedTuple):
    """A failure, a warning or a diff."""

    kind: str
    text: str
    task: str = ""


class Notes:
    """Collects the hosts' notes until they are printed."""

    def __init__(self) -> None:
        self._waiting: defaultdict[Note, dict[str, Note]] = defaultdict(dict)  # by host, the note without its names
        self._printed: dict[Note, set[str]] = {}
        self._late: defaultdict[Note, set[str]] = defaultdict(set)

    def add(self, note: Note, host: str, own_names: Iterable[str] = ()) -> None:
        """Notes count as alike if they differ only in their hosts' `own_names`, as SSH's errors do."""
        text = _TEMPORARY_FOLDER.sub("ansible-tmp-...", note.text)
        for name in sorted(own_names, key=len, reverse=True):
            text = re.sub(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", _ANY_HOST, text)
        self._waiting[note][host] = note._replace(text=text)

    def take(self) -> list[tuple[Note, set[str]]]:
        """The notes that have not been printed yet, each with its hosts."""
        new = []
        for common, originals in self._groups().items():
            hosts = set(originals)
            if common in self._printed:
                self._late[common] |= hosts - self._printed[common]
            else:
                self._printed[common] = hosts
                distinct = set(originals.values())
                new.append((distinct.pop() if len(distinct) == 1 else common, hosts))
        self._waiting.clear()
        return new

    def _groups(self) -> Mapping[Note, Mapping[str, Note]]:
        """For each note in its common form, what each host has really said."""
        groups: defaultdict[Note, dict[str, Note]] = defaultdict(dict)
        for note, hosts in self._waiting.items():
            for host, without_names in hosts.items():
                # A text that several hosts give word for word is about the hosts that it names.
                is_shared = len(hosts) > 1 or note in self._printed
                groups[note if is_shared else without_names][host] = note
        return groups

    def take_late(self) -> list[tuple[Note, set[str]]]:
        """Hosts that gave a note after it was printed, as with `serial` or the strategy `free`."""
        late = [(note, hosts) for note, hosts in self._late.items() if hosts]
        self._late.clear()
        return late

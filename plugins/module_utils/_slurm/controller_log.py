"""What slurmctld logs from some moment on, to quote why it failed."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping

from .._model.command import Command
from .._model.errors import SlurmError
from .runner import Runner, shortened

# Where a plugin does not load, Slurm 22.05 reports a good reconfigure. It then takes no jobs, and cannot start again.
_FAILURE = re.compile(r"fatal: |error: .*cannot create (job_submit|prep) context")
_MOST_BYTES = 2**20  # read from the end of the file
_MOST_QUOTED_LINES = 5
_JOURNAL_TIMEOUT = 10


class ControllerLog:
    """SlurmctldLogFile, or without one the journal. A log that cannot be read is an empty one."""

    def __init__(self, config: Mapping[str, str]) -> None:
        path = config.get("slurmctldlogfile", "")
        self._path = path if os.path.isfile(path) else ""
        self._offset = os.path.getsize(path) if self._path else 0
        self._since = time.time()
        self.place = self._path or "the journal"

    def _text(self) -> str:
        try:
            return self._from_file() if self._path else self._from_journal()
        except (OSError, SlurmError):
            return ""

    def _from_file(self) -> str:
        with open(self._path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            was_rotated = size < self._offset
            start = 0 if was_rotated else self._offset
            file.seek(max(start, size - _MOST_BYTES))
            return file.read().decode(errors="replace")

    def _from_journal(self) -> str:
        names = ["--identifier=slurmctld", "--identifier=slurmctld-wlm"]
        command = Command(["journalctl", "--quiet", "--output=cat", f"--since=@{self._since:.6f}", *names])
        return Runner(None, _JOURNAL_TIMEOUT).attempt(command).stdout

    def _errors(self) -> list[str]:
        """Each line that reports an error, from its `error:` or `fatal:` on."""
        return re.findall(r"\b(?:error|fatal): .*", self._text())

    def has_failure(self) -> bool:
        return any(_FAILURE.match(line) for line in self._errors())

    def reason(self) -> str:
        """For a message: the first failure and the errors just before it, or else the last errors."""
        lines = []
        for line in self._errors():
            lines.append(line)
            if _FAILURE.match(line):
                break
        if not lines:
            return f"It gave no reason in {self.place}."
        quoted = "\n".join(f"  {line}" for line in lines[-_MOST_QUOTED_LINES:])
        return f"It wrote to {self.place}:\n{shortened(quoted)}"

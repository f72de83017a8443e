"""Running Slurm's commands."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from .._model.command import Command
from .._model.errors import USE_VERBOSE, BadValue, Lists, SlurmError

_USUAL_FOLDERS = ("/usr/local/bin", "/usr/bin", "/opt/slurm/bin")
# These would filter or reformat what is read, change a probe, or send a command to another cluster.
_DROPPED_VARIABLES = ("SQUEUE_", "SBATCH_", "SACCT_", "SCONTROL_", "SLURM_TIME_FORMAT", "SLURM_CLUSTERS", "SLURM_JSON")
_MOST_QUOTED = 2000  # characters of a command or of its output, in a message
EPOCH = {"SLURM_TIME_FORMAT": "%s"}  # the environment in which a command prints times as seconds since 1970


class Output(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def text(self) -> str:
        """All that the command said, for a message."""
        return shortened("\n".join(filter(None, (self.stderr.strip(), self.stdout.strip()))))


def shortened(text: str) -> str:
    """The text, or its start and its end if it is too long for a message."""
    if Lists.are_whole or len(text) <= _MOST_QUOTED:
        return text
    half = _MOST_QUOTED // 2
    return f"{text[:half]} [... {USE_VERBOSE} ...] {text[-half:]}"


def failure(command: Command, output: Output) -> SlurmError:
    return SlurmError(f"`{shortened(str(command))}` exited with {output.code}: {output.text}")


class Runner:
    """Runs commands from `bin_dir`, or without one from the PATH and the usual folders. Each has `timeout` seconds."""

    def __init__(self, bin_dir: str | None, timeout: int, prefix: str = "") -> None:
        """`prefix` is that of the settings' names, for messages."""
        self._prefix = prefix
        self._path = bin_dir or os.pathsep.join([os.environ.get("PATH", os.defpath), *_USUAL_FOLDERS])
        self._timeout = timeout
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED_VARIABLES)}
        self._env["LC_ALL"] = "C"
        # Descriptors that each command gets. A command that outlives a killed run must go on holding that run's lock.
        self.inherited: tuple[int, ...] = ()

    def folder_of(self, program: str) -> str:
        """The folder that holds the program. Empty if this host lacks the program."""
        return os.path.dirname(shutil.which(program, path=self._path) or "")

    def read(self, *argv: str) -> str:
        """What a command prints. It must succeed."""
        return self.run(Command(argv)).stdout

    def run(self, command: Command, env: Mapping[str, str] | None = None) -> Output:
        """Run a command, and raise a SlurmError if it fails."""
        output = self.attempt(command, env)
        if output.code:
            raise failure(command, output)
        return output

    def attempt(self, command: Command, env: Mapping[str, str] | None = None, **options: Any) -> Output:
        """Run a command, whatever its exit code. `options` go to subprocess."""
        program = shutil.which(command.argv[0], path=self._path)
        if program is None:
            raise SlurmError(
                f"{command.argv[0]} is not in {self._path}. "
                f"Set {self._prefix}bin_dir to the folder of Slurm's commands."
            )
        options.setdefault("pass_fds", self.inherited)
        try:
            done = subprocess.run(
                [program, *(word.encode() for word in command.argv[1:])],
                input=command.stdin.encode(),
                capture_output=True,
                env={**self._env, **(env or {})},
                timeout=self._timeout,
                check=False,
                **options,
            )
        except subprocess.TimeoutExpired:
            raise SlurmError(
                f"`{shortened(str(command))}` did not end within {self._timeout} s. Check that slurmdbd and slurmctld "
                f"answer, or raise {self._prefix}command_timeout."
            ) from None
        except OSError as error:
            raise SlurmError(f"{program} could not be run: {error}") from None
        return Output(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Around code that parses the output of the command `what`. Output that it does not expect gives a SlurmError."""
    try:
        yield
    except (ValueError, LookupError, ArithmeticError, BadValue) as error:
        raise SlurmError(f"The output of `{what}` cannot be read ({error}). Is this Slurm version supported?") from None

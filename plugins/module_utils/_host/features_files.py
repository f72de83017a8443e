"""Reading the files that features have on this node, for the control node to compare with the plan."""

from __future__ import annotations

import os

from .._model.host import INTERPRETER, Host
from .._model.host_paths import LIBRARY, STATE
from .._model.questions import Answers, Known
from .._slurm.runner import Runner
from .disk import FILE_READERS, read_file
from .interpreter import interpreter
from .plan.look import NO_PROGRAMS, LookOrder, fingerprint


def look_at_files(order: LookOrder, bin_dir: str | None) -> tuple[Known, str]:
    """The `answers` and the `programs` of a Look."""
    answers = Answers({**FILE_READERS, INTERPRETER: lambda: interpreter(Runner(bin_dir, timeout=0))})
    host = Host(answers)
    paths = list(order.files)
    for folder in order.folders:
        paths += [f"{folder}/{name}" for name in host.folder(folder) or () if name.endswith(".json")]
    for path in paths:
        if host.folder(path) is None:
            host.file(path)
    if not os.path.exists(LIBRARY) and not os.path.exists(STATE):
        return answers.known(), NO_PROGRAMS
    answers.ask(INTERPRETER)
    return answers.known(), fingerprint({path: read_file(path) for path in order.programs})

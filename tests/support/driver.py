"""Runs the engine inside a sandbox, as the modules do, without the seconds that Ansible takes to start."""

import json
import os
import signal
import sys

from module_utils._model.declared import parse
from module_utils._model.settings import Settings
from module_utils._run.engine import Request, converge
from module_utils._run.info import describe


def die_at(step, with_watchdog):
    """Kill this process just before its nth step: a file staged, renamed or removed, or the start of the pause."""
    me, children, fork, steps = os.getpid(), [], os.fork, []

    def forking():
        children.append(fork())
        return children[-1]

    def hook(event, arguments):
        removes = event == "os.remove" and os.path.exists(arguments[0])
        stages = event == "open" and str(arguments[0]).endswith("-staged")
        if os.getpid() == me and (event in ("os.rename", "os.fork") or removes or stages):
            steps.append(event)
            if len(steps) == step:
                for pid in [*(children if with_watchdog else ()), me]:
                    if os.path.exists(f"/proc/{pid}"):
                        os.kill(pid, signal.SIGKILL)

    os.fork = forking
    sys.addaudithook(hook)


given = json.load(sys.stdin)
settings = Settings.of(given["settings"])
if "die_at" in given:
    die_at(*given["die_at"])
if given["policy"] is None:
    result = describe(settings)
else:
    result = converge(Request(settings, lambda keep_case: parse(given["policy"], keep_case), **given["request"]))
json.dump(result, sys.stdout)

"""Runs the engine inside a sandbox, as the modules do, without the seconds that Ansible takes to start.

It imports the engine once, and forks a process for each request on its socket.
"""

import json
import os
import re
import signal
import socket
import sys

from module_utils._features.registry import load_planners
from module_utils._inventory.parse import parse
from module_utils._model.packing import unpacked
from module_utils._model.questions import Question
from module_utils._model.settings import Settings
from module_utils._preview.policy import plan_policy
from module_utils._preview.request import Play, Request
from module_utils._run.capture import capture
from module_utils._run.engine import converge
from module_utils._run.history import history
from module_utils._run.info import describe
from module_utils._run.past_jobs import past_jobs
from module_utils._run.reading import connect, live_view


def is_write(argv):
    return os.fsdecode(argv[1]) in ("-i", "reconfigure", "update", "protect", "release")


def die_at(step, with_watchdog):
    """Die just before the nth step: a command that writes, a file staged, renamed or removed, or a fork."""
    me, children, fork, steps = os.getpid(), [], os.fork, []

    def forking():
        children.append(fork())
        return children[-1]

    def hook(event, arguments):
        removes = event == "os.remove" and os.path.exists(arguments[0])
        stages = event == "open" and str(arguments[0]).endswith("-staged")
        commands = event == "subprocess.Popen" and is_write(arguments[1])
        # The programs' sources are written one like the other, so one stands for them all.
        if event in ("os.rename", "os.remove") and re.search(r"(?<!dispatch)\.py", str(arguments[0])):
            return
        if os.getpid() == me and (event in ("os.rename", "os.fork") or removes or stages or commands):
            steps.append(event)
            if len(steps) == step:
                for pid in [*(children if with_watchdog else ()), me]:
                    if os.path.exists(f"/proc/{pid}"):
                        os.kill(pid, signal.SIGKILL)

    os.fork = forking
    sys.addaudithook(hook)
    return steps


def saved_view(settings, plans, survey):
    """A view with all that these plans ask of it."""
    cluster = connect(settings)
    load_planners()
    with cluster.locked(write=False):
        view = live_view(cluster, {host: unpacked(answers, dict) for host, answers in survey.items()})
        for given in plans:
            request = request_of(settings, given)
            plan_policy(request, request.declare(view.facts.keep_user_case), view)
    return {"view": view.saved()}


def answered(settings, questions):
    view = live_view(connect(settings))
    for name in questions:
        view.ask(Question(name))
    return {"view": view.saved()}


def request_of(settings, given):
    request = {**given["request"], "play": Play(**given["request"].get("play", {}))}
    return Request(settings, lambda keep_case: parse(given["policy"], keep_case), **request)


def answer(connection):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for stream in range(3):
        os.dup2(connection.fileno(), stream)
    connection.close()
    given = json.load(sys.stdin)
    settings = Settings.of(given["settings"])
    steps = die_at(*given["die_at"]) if "die_at" in given else None
    if "plans" in given:
        result = saved_view(settings, given["plans"], given["survey"])
    elif "questions" in given:
        result = answered(settings, given["questions"])
    elif "capture" in given:
        result = {"text": capture(settings, given["capture"])}
    elif "past_jobs" in given:
        result = past_jobs(settings, given["past_jobs"])
    elif "history_of" in given:
        result = history(settings, given["history_of"])
    elif given["policy"] is None:
        result = describe(settings)
    else:
        result = converge(request_of(settings, given))
    if steps is not None:
        result["steps"] = len(steps)
    print(json.dumps(result), flush=True)


def serve():
    """Returns in each request's own process. The first process ends as soon as the socket listens."""
    with socket.create_server("/engine/socket", family=socket.AF_UNIX) as server:
        if os.fork():
            sys.exit()
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        while True:
            connection, _ = server.accept()
            if not os.fork():
                return connection
            connection.close()


answer(serve())
os._exit(0)

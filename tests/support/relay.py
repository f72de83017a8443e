"""Runs a command in the guest's sandbox: `relay.py FOLDER HOST USER COMMAND...`. `serve` is the guest's end."""

import marshal
import os
import sys
import time


def put(path, data):
    with open(f"{path}.part", "wb") as file:
        marshal.dump(data, file)
    os.rename(f"{path}.part", path)


def take(path):
    with open(path, "rb") as file:
        data = marshal.load(file)
    os.unlink(path)
    return data


def ask(folder, host, user, *command):
    name = os.urandom(8).hex()
    put(f"{folder}/asked/{name}", (host, user, command, sys.stdin.buffer.read()))
    while not os.path.exists(f"{folder}/{name}"):
        time.sleep(0.01)
    code, stdout, stderr = take(f"{folder}/{name}")
    sys.stdout.buffer.write(stdout)
    sys.stderr.buffer.write(stderr)
    sys.exit(code)


def serve(folder, root, *settings):
    import subprocess
    import threading
    from pathlib import Path

    from slurm_sandbox import Sandbox

    def answer(name, host, user, command, stdin):
        done = subprocess.run(sandbox.argv(command, host, user), input=stdin, capture_output=True, check=False)
        put(f"{folder}/{name}", (done.returncode, done.stdout, done.stderr))

    sandbox = Sandbox("guest").up(root=Path(root), settings=settings)
    os.mkdir(f"{folder}/asked")
    Path(folder, "ready").touch()
    while True:
        for name in os.listdir(f"{folder}/asked"):
            if not name.endswith(".part"):
                threading.Thread(target=answer, args=(name, *take(f"{folder}/asked/{name}"))).start()
        time.sleep(0.02)


if sys.argv[1] == "serve":
    serve(*sys.argv[2:])
else:
    ask(*sys.argv[1:])

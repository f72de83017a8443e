"""Runs a command in a guest's sandbox: `relay.py FOLDER HOST USER COMMAND...`. Both ends see the folder's files."""

from __future__ import annotations

import marshal
import os
import sys
import time


def put(path: str, data: tuple[int, bytes, bytes] | tuple[str, str, tuple[str, ...], bytes]) -> None:
    with open(f"{path}.part", "wb") as file:
        marshal.dump(data, file)
    os.rename(f"{path}.part", path)


def take(path: str) -> bytes:
    with open(path, "rb") as file:
        data = file.read()
    os.unlink(path)
    return data


def ask(folder: str, host: str, user: str, *command: str) -> int:
    name = os.urandom(8).hex()
    put(f"{folder}/asked/{name}", (host, user, command, b"" if sys.stdin.isatty() else sys.stdin.buffer.read()))
    while not os.path.exists(f"{folder}/{name}"):
        if not os.path.exists(folder):
            return 255
        time.sleep(0.01)
    code, stdout, stderr = marshal.loads(take(f"{folder}/{name}"))
    sys.stdout.buffer.write(stdout)
    sys.stderr.buffer.write(stderr)
    return int(code)


if __name__ == "__main__":
    sys.exit(ask(*sys.argv[1:]))

"""For the tests of time zones and of dated entries, which let real time pass."""

import struct
import time
from datetime import datetime

from slurm_sandbox.host import wait_for

PAST, FUTURE = "2020-01-01", "2090-01-01"


def _zone_file(rule):
    """In the format TZif 2: one change in 1970, and a rule for all that follows. Not every sandbox has tzdata."""
    head = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 1, 1, 4)
    rest = b"\0" + struct.pack(">lBB", 3600, 0, 0) + b"CET\0"
    return head + bytes(4) + rest + head + bytes(8) + rest + f"\n{rule}\n".encode()


BERLIN = _zone_file("CET-1CEST,M3.5.0,M10.5.0/3")
TOKYO = _zone_file("JST-9")


def soon(seconds):
    """As an inventory has it. With its offset, it means the same in the sandbox."""
    return datetime.fromtimestamp(int(time.time()) + seconds).astimezone().isoformat()


def has_come(moment):
    return time.time() >= datetime.fromisoformat(moment).timestamp()


def await_time(moment):
    wait_for(moment, lambda: has_come(moment), 600)


def entry(name="RT-1", until=FUTURE, since=None, **sections):
    return {"id": name, "reason": "a test", "until": until, **({"from": since} if since else {}), **sections}


def due(cluster, **settings):
    """A run with due_only, which is given no inventory at all."""
    return cluster.converge({}, due_only=True, **settings)


def impacts(result, kind):
    return [impact["message"] for impact in result["impact"] if impact["kind"] == kind]


def refusal_of(cluster, user, options=""):
    """What sbatch says once slurmctld has heard that it is to refuse the job."""
    answers = []

    def is_refused():
        answers.append(cluster.run(f"sbatch --test-only -D/ {options} --wrap true", user=user, check=False))
        return answers[-1].returncode != 0

    wait_for(f"sbatch {options} of {user} to be refused", is_refused, 20)
    return answers[-1].stderr

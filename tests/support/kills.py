"""For the tests that kill a run at one step after the other.

After a kill, the next run goes one of two ways: forwards to the new inventory, or backwards to the old one.
With STRIDE=1, a test kills the run at every step, and tries both ways. Otherwise it leaves some of that out.
"""

import itertools
import os

STRIDE = int(os.environ.get("STRIDE", "5"))
FORWARDS, BACKWARDS = "forwards", "backwards"


def kills(steps, ways=(FORWARDS, BACKWARDS)):
    """Each kill, as its step and the way on from there. Unless STRIDE is 1, the ways take turns."""
    if STRIDE > 1:
        yield from zip(steps, itertools.cycle(ways))
        return
    for step in steps:
        for way in ways:
            yield step, way


def kill_before_command(cluster, victim, policy):
    """Applies, and kills the run before one of the commands that change Slurm. They count from 0."""
    hook = f"""case "$1" in -i | reconfigure | create | update | delete)
        [ "$(wc -l </spy/done)" != {victim} ] || {{ kill -9 $PPID; exit; }}
        echo >>/spy/done
    esac"""
    cluster.write("/spy/done", "")
    assert cluster.attempt(policy, **cluster.spy(hook)) is None

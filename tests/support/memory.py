"""The memory of a playbook run, on each side of the connection."""

import os
import threading
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def peak_megabytes():
    """The highest sum over this process's descendants, sampled. Pages that a fork shares count twice."""
    peak, done = {"control node": 0.0, "controller": 0.0}, threading.Event()

    def sample():
        while not done.wait(0.2):
            now = dict.fromkeys(peak, 0.0)
            for child in psutil.Process().children(recursive=True):
                with suppress(OSError, psutil.Error):
                    outside = os.path.samefile(f"/proc/{child.pid}/root", "/")
                    now["control node" if outside else "controller"] += child.memory_info().rss / 2**20
            peak.update({side: max(peak[side], now[side]) for side in peak})

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield peak
    finally:
        done.set()
        thread.join()

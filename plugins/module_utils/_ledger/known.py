"""Whether this collection knows how a cluster counts usage."""

from __future__ import annotations

from .._model.cluster import Facts
from .._model.errors import listed
from .._model.releases import NEWER_THAN_KNOWN, NEWEST_KNOWN, release

_PRIORITY_FLAGS = {
    # These two change a job's billing.
    "max_tres",
    "max_tres_gres",
    # These change only how priorities follow from usage.
    "accrue_always",
    "calculate_running",
    "depth_oblivious",
    "incr_only",
    "no_fair_tree",
    "no_normal_all",
    "no_normal_assoc",
    "no_normal_part",
    "no_normal_qos",
    "no_normal_tres",
    "small_relative_to_time",
}


def what_is_unknown(facts: Facts) -> str:
    """A sentence without its full stop, or nothing if all is known."""
    version = max(facts.version, facts.controller_version)
    if NEWER_THAN_KNOWN.holds_on(version):
        return f"Slurm {release(version)} is newer than {release(NEWEST_KNOWN)}, the newest that this collection knows"
    flags = sorted(flag.upper() for flag in facts.words("PriorityFlags") - _PRIORITY_FLAGS - {"", "(null)"})
    return f"PriorityFlags has {listed(flags)}, which this collection does not know" if flags else ""

"""The module past_jobs: it reads for a while, and says where the next call is to go on."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from .._model.dates import moment, stamp
from .._model.errors import BadValue, PolicyError
from .._model.settings import Settings
from .._slurm.past_jobs import Cursor, Reader
from .reading import connect


def past_jobs(settings: Settings, order: Mapping[str, Any]) -> dict[str, Any]:
    """`order` has the date `since`, the `seconds` to read for, and from the second call on a `cursor`."""
    deadline, now = time.monotonic() + order["seconds"], int(time.time())
    try:
        since = moment(order["since"])
        if since > now:
            raise BadValue(f"this is in the future. On the controller, it is now {stamp(now)}. Give an earlier date.")
    except BadValue as error:
        raise PolicyError(f"{settings.prefix}replay_since: {error}") from None
    cluster = connect(settings)
    slices = list(Reader(cluster.runner, cluster.facts).slices(Cursor(*order.get("cursor") or [since]), deadline))
    reached = slices[-1].next.start - 1
    return {
        "since": since,
        "dates": [stamp(since), stamp(reached)],
        "slices": [one.packed for one in slices if one.packed],
        "runs": sum(one.runs for one in slices),
        "cursor": list(slices[-1].next),
        "percent": 100 if slices[-1].is_last else min(100 * (reached - since) // (now + 1 - since), 99),
    }

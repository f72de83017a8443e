"""The look at a host. It runs on every node in most runs, so it only reads, and imports as little as it can."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Mapping
from typing import Any

from .._features.surveyors import answers_to
from .._host.plan.look import NO_PROGRAMS, Look, LookOrder
from .._model.errors import PolicyError
from .._model.packing import packed, unpacked
from .._slurm.conf_reading import read_conf_files


def look(options: Mapping[str, Any]) -> dict[str, Any]:
    order, bin_dir = unpacked(options["order"], LookOrder), options.get("bin_dir")
    conf = read_conf_files(order.conf, order.cluster, order.version) if os.path.exists(order.conf) else None
    found = Look(conf, {}, NO_PROGRAMS)
    if order.programs:
        from .._host.features_files import look_at_files

        # The call that installs the files meets the same error, and reports it.
        with contextlib.suppress(PolicyError):
            found = Look(conf, *look_at_files(order, bin_dir))
    result: dict[str, Any] = {"look": packed(found)}
    if order.questions:
        result["survey"] = answers_to(order.questions, options["host"], bin_dir)
    return {**result, "time": time.time()}

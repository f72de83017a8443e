"""A captured view on the control node: having it made, and reading its file."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..module_utils._inventory.parse import parse
from ..module_utils._inventory.setting_options import ACCESS_SETTINGS
from ..module_utils._kinds.registry import unix_groups_in
from ..module_utils._ledger.entries import parse_ledger
from ..module_utils._model.errors import BadValue, PolicyError
from ..module_utils._model.names import lower
from ..module_utils._model.packing import packed
from ..module_utils._model.view import View
from ..module_utils._preview.captured import TIME_ZONE, Captured, CaptureOrder
from .inputs import Inputs
from .user_files import existing


def collection_digest() -> str:
    """It changes with the code that plans, and with the programs that features install."""
    folder = Path(__file__).parents[1] / "module_utils"
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(folder.rglob("[!.]*.py")))).hexdigest()[:16]


def capture_arguments(inputs: Inputs, days: int) -> dict[str, Any]:
    """For the module capture."""
    declared = parse(inputs.policy, keep_user_case=True)
    parts = [declared, *(entry.declared for entry in declared.temporary)]
    objects = [(key, values) for part in parts for key, values in part.present.items()]
    users = {*(key.user for key, __ in objects if key.user), *(probe.user for probe in declared.probes)}
    entries = parse_ledger(inputs.policy, True, int(time.time())).entries.values()
    groups = [names for part in parts for names in part.groups.values()]
    groups += [unix_groups_in(key, values) for key, values in objects]
    order = CaptureOrder(
        collection_digest(),
        days,
        users=sorted({*users, *map(lower, users)}),
        groups=sorted({group for names in groups for group in names}),
        jobs=sorted({entry.job for entry in entries if entry.job}),
    )
    return {**inputs.given(ACCESS_SETTINGS), "internal": {"prefix": inputs.prefix, "order": packed(order)}}


def read_view(inputs: Inputs, folders: Sequence[str]) -> Captured | None:
    """None if the view is of no use. `inputs` then has that as a problem."""
    given, cluster = inputs.settings["view"], inputs.settings["cluster"]
    try:
        captured = Captured.from_file(existing(given, folders).read_bytes())
    except BadValue:
        trouble = "does not exist. The playbook capture writes it."
    except OSError as error:
        trouble = f"cannot be read: {error.strerror}."
    except PolicyError as error:
        trouble = str(error)
    else:
        if captured.view.facts.cluster == lower(cluster):
            return captured
        trouble = f"is a view of cluster {captured.view.facts.cluster}, not of {cluster}. Capture one of {cluster}."
    inputs.add_gap(("view",), f"{given} {trouble}")
    return None


def age_of(captured: Captured) -> dict[str, Any]:
    """`view` in results and reports."""
    return {"captured_at": captured.captured_at, "age_seconds": int(time.time()) - captured.view.now}


@contextmanager
def in_zone_of(view: View) -> Iterator[None]:
    """Dates are in the controller's zone. Ansible forks for each task, so this affects no other."""
    former = os.environ.get("TZ")
    os.environ["TZ"] = view.ask(TIME_ZONE) or "UTC0"
    time.tzset()
    try:
        yield
    finally:
        del os.environ["TZ"]
        os.environ.update({"TZ": former} if former else {})
        time.tzset()

"""The documentation of the modules' options, from the same tables as their argument specs."""

from __future__ import annotations

import json
import re

from ..module_utils._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS
from ..module_utils._model.options import (
    BACKUP_SETTINGS,
    HOST_SETTINGS,
    INFO_OPTIONS,
    INFO_SETTINGS,
    LEDGER_OPTIONS,
    LEDGER_SETTINGS,
    POLICY_OPTIONS,
    Options,
    object_options,
    scratch_options,
    setting_options,
    single_settings,
)
from ..module_utils._model.settings import SETTINGS


def _fragment(options: Options) -> str:
    marked = {
        name: {**option, "description": re.sub(r"`([^`]*)`", r"V(\1)", option["description"])}
        for name, option in options.items()
    }
    return json.dumps({"options": marked})


def _one_object(kind: str) -> str:
    return _fragment({**object_options(kind), **setting_options(single_settings(kind))})


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
requirements:
  - Slurm 22.05 or later, with slurmdbd
  - Python 3.9 or later on the host
  - jsonschema on the control node
attributes:
  check_mode:
    description: Previews the changes, and writes nothing on the host.
    support: full
  diff_mode:
    description: Shows the fields that change.
    support: full
"""
    ONE_OBJECT = r"""
options: {}
notes:
  - Run it on the Slurm controller, as root.
  - A field that is left out is not managed. V(unset) or V(-1) clears it, and V(0) is a limit of zero.
  - The module keeps no record, so removing the task undoes nothing. For that, use M(hpc_policy.slurm.policy).
  - It refuses a field that an inventory holds through M(hpc_policy.slurm.policy).
  - It returns what M(hpc_policy.slurm.policy) returns.
seealso:
  - module: hpc_policy.slurm.policy
"""
    POLICY = _fragment({**POLICY_OPTIONS, **setting_options(SETTINGS)})
    LEDGER = _fragment({**LEDGER_OPTIONS, **setting_options(LEDGER_SETTINGS)})
    BACKUP = _fragment(setting_options(BACKUP_SETTINGS))
    INFO = _fragment({**INFO_OPTIONS, **setting_options(INFO_SETTINGS)})
    HOST = _fragment(setting_options(HOST_SETTINGS))
    SCRATCH = _fragment(scratch_options())
    QOS = _one_object(QOS)
    ACCOUNT = _one_object(ACCOUNT)
    ASSOCIATION = _one_object(ASSOCIATION)
    PARTITION = _one_object(PARTITION)

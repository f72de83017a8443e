"""What the modules' documentation shares, apart from options."""

from __future__ import annotations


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

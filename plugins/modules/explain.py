#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: explain
short_description: Say which limits hold for a user or an account, or why a job waits
version_added: 0.2.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - It works from the file C(slurm_policy_view) if that is set, and otherwise reads the cluster.
  - It takes all its input from the variables with the prefix C(slurm_policy_).
extends_documentation_fragment:
  - hpc_policy.slurm.common
"""

EXAMPLES = r"""
- name: Ask why a job waits
  hpc_policy.slurm.explain:
  vars:
    slurm_policy_explain_job: "1234"
"""

RETURN = r"""
explanation:
  description: What explain.json holds.
  returned: success
  type: dict
printed:
  description: Lines for people. The wording may change in any release.
  returned: success
  type: list
  elements: str
"""

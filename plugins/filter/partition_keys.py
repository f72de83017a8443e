"""The filter for sites that template slurm.conf themselves."""

from __future__ import annotations

DOCUMENTATION = r"""
name: partition_keys
short_description: A partition's QOS rules and settings, as keys for its line in slurm.conf
version_added: 0.1.0
description:
  - For sites that template slurm.conf themselves, and set C(slurm_policy_edit_conf) to V(false).
  - Gives the keys that are declared, and nothing for a partition that is not.
  - A key that is declared V(unset), or with Slurm's default, is left out. Keep such keys off PartitionName=DEFAULT.
positional: partition
options:
  _input:
    description: The value of C(slurm_policy_partitions).
    type: dict
    required: true
  partition:
    description: The name of the partition.
    type: str
    required: true
"""

EXAMPLES = r"""
line: "PartitionName=gpu Nodes=gpu[1-2] {{ slurm_policy_partitions | hpc_policy.slurm.partition_keys('gpu') }}"
"""

RETURN = r"""
_value:
  description: The keys, such as C(DenyQos=gpu1_max3,gpu2_max3).
  type: str
"""

from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._inventory.parse import parse
from ..module_utils._model.objects import overlaid
from ..module_utils._slurm.conf.partition_line import edited

_START = "PartitionName=any"


def partition_keys(partitions: Mapping[str, Any], partition: str) -> str:
    body = (partitions.get(partition) or {}) if isinstance(partitions, Mapping) else None
    if not isinstance(body, Mapping) or "state" in body:
        raise AnsibleFilterError(
            "partition_keys takes slurm_policy_partitions: a map of partitions to their QOS rules and settings."
        )
    declared = parse({"partitions": {partition: body}}, keep_user_case=False)
    if declared.problems:
        raise AnsibleFilterError(" ".join(map(str, declared.problems)))
    (values,) = declared.present.values()
    return edited(_START, {}, overlaid(values, {}))[len(_START) :].strip()


class FilterModule:
    def filters(self) -> dict[str, Callable[..., str]]:
        return {"partition_keys": partition_keys}

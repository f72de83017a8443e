"""Generated partitions: copies of one of the site's partitions, each on one node and with that node's own QOS.

Their names are stored in slurm.conf and in slurmdbd. A generated QOS is no part of the site's policy, so it is never
exported, and its removal does not count as one.
"""

from __future__ import annotations

from typing import NamedTuple

from .serial import serializable

_QOS_PREFIX = "node@"


@serializable
class GeneratedPartition(NamedTuple):
    shared: str  # the site's partition that it stands for
    node: str
    retired: bool = False  # it takes no new jobs, and stays for those that name it

    @property
    def name(self) -> str:
        return generated_name(self.shared, self.node)


def generated_name(shared: str, node: str) -> str:
    return f"{shared}@{node}"


def shared_name(partition: str) -> str:
    return partition.rpartition("@")[0] or partition


def generated_qos(node: str) -> str:
    return _QOS_PREFIX + node.lower()


def is_generated_qos(name: str) -> bool:
    return name.startswith(_QOS_PREFIX)

"""What the first controller tells the role about the other hosts. It is the value `hosts` of the module's result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

LEASE_SECONDS = 60  # how long a run that has died between two calls keeps others out


@dataclass(frozen=True)
class Visit:
    visits: Sequence[str] = ()  # the hosts to look at
    look: str = ""  # the LookOrder, packed
    programs: str = ""  # the fingerprint of programs that are right
    conf: str = ""  # the ConfModel, packed. Empty if the copies of slurm.conf are not ours to edit.
    files: str = ""  # the HostOrder, packed. Empty in a run without features.
    to_nodes: bool = False  # that order is not for the backup controllers alone
    needs: Sequence[str] = ()  # the hosts that must have their files before slurm.conf changes
    topic: str = ""  # under which bare hosts are remembered. Empty if this run cannot tell which are.
    configless: bool = False  # slurmctld serves its files to the nodes
    cluster: str = ""
    state_dir: str = ""
    lease: str = ""  # its token. A preview has none.

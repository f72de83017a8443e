"""The victims of one decision, from then until the next. One is promoted as soon as its owner's older jobs end."""

from __future__ import annotations

from collections.abc import Collection

from .decide import Decision
from .model import RUNNING, Policy, Snapshot, Update
from .shares import shares_of


class Victims:
    def __init__(self, decision: Decision, snapshot: Snapshot, policy: Policy) -> None:
        self._snapshot, self._policy, self._shares = snapshot, policy, decision.shares
        # By id, those that still run and are still unprotected.
        self.remaining = {victim.id: victim for victim, __ in decision.victims.values()}

    @property
    def may_be_promoted(self) -> bool:
        return any(self._shares[victim.user].allowance for victim in self.remaining.values())

    def promote(self, staying: Collection[str]) -> list[Update]:
        """Lift those that are protected now that only these jobs are left. They, and those that left, are dropped."""
        running = [job for job in self._snapshot.running if job.id in staying]
        if len(running) == len(self._snapshot.running):
            return []
        self._snapshot = self._snapshot._replace(running=running)
        unprotected = {
            job.id for share in shares_of(self._snapshot, self._policy).values() for job in share.unprotected
        }
        promoted = [job for job in self.remaining.values() if job.id in staying and job.id not in unprotected]
        self.remaining = {name: job for name, job in self.remaining.items() if name in unprotected}
        reason = "now within the allowance, so no victim"
        return [Update(job.id, job.user, RUNNING, reason, release=job.priority == 0) for job in promoted]

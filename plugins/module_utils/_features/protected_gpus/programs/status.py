"""Who holds what, and who would go next."""

from __future__ import annotations

from collections import Counter

from .decide import decide
from .model import Policy, Snapshot

_ROW = "{:<16} {:>9} {:>5} {:>9} {:>11} {:>7}  {}"
_MOST_JOBS = 5


def status(snapshot: Snapshot, policy: Policy) -> str:
    decision = decide(snapshot, policy)
    asked: Counter[str] = Counter()
    for job in snapshot.pending:
        if job.qos == policy.qos:
            asked[job.user] += job.gpus
    lines = [_ROW.format("USER", "ALLOWANCE", "HOLDS", "PROTECTED", "UNPROTECTED", "PENDING", "WOULD GO NEXT")]
    shares = decision.shares
    for user in sorted(shares, key=lambda user: (-shares[user].exposed, -shares[user].held, user)):
        share = shares[user]
        protected = share.held - share.exposed
        next_to_go = " ".join(job.id for job in share.unprotected[:_MOST_JOBS])
        row = _ROW.format(user, share.allowance, share.held, protected, share.exposed, asked[user], next_to_go)
        lines.append(row.rstrip())
    lines += [
        f"Job {victim.id} of {victim.user} is the victim for job {job.id} of {job.user}."
        for victim, job in decision.victims.values()
    ]
    return "\n".join([*lines, *decision.remarks])

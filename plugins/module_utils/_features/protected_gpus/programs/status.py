"""Who holds what, and who would go next."""

from __future__ import annotations

from collections import Counter

from .decide import decide
from .model import Policy, Snapshot

_ROW = "{:<16} {:>9} {:>5} {:>9} {:>11} {:>7}  {}"


def status(snapshot: Snapshot, policy: Policy) -> str:
    decision = decide(snapshot, policy)
    asked: Counter[str] = Counter()
    for job in snapshot.pending:
        asked[job.user] += job.gpus if job.qos == policy.qos else 0
    lines = [_ROW.format("USER", "ALLOWANCE", "HOLDS", "PROTECTED", "UNPROTECTED", "PENDING", "WOULD GO NEXT")]
    for user, share in sorted(decision.shares.items(), key=lambda pair: (-pair[1].exposed, -pair[1].held, pair[0])):
        counts = share.allowance, share.held, share.held - share.exposed, share.exposed, asked[user]
        lines.append(_ROW.format(user, *counts, " ".join(job.id for job in share.unprotected[:5])).rstrip())
    lines += [
        f"Job {victim.id} of {victim.user} is the victim for job {job.id} of {job.user}."
        for victim, job in decision.victims.values()
    ]
    return "\n".join([*lines, *decision.remarks])

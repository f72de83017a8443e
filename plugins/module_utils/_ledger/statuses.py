"""What has become of a ledger entry. Results and reports show these words."""

from __future__ import annotations

PENDING, APPLIED, REVERSING, CLOSED, LOST = "to_apply", "applied", "to_reverse", "closed", "lost"
NEWLY_APPLIED, REVERSED = "newly_applied", "reversed"  # by this run

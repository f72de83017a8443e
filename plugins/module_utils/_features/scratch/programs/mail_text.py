"""The text that tells a user of a quota that was used up, with blanks for what only the MailProg knows."""

from __future__ import annotations

# What a text can name. The control node renders a template with these marks for values, and the MailProg fills them in.
_NAMES = ("job", "node", "used_gb", "limit_gb", "hard_gb", "suggested_gb")
BLANKS = {name: f"\ue000{index}\ue001" for index, name in enumerate(_NAMES)}


def usual_text(gres: str) -> str:
    return (
        "Job {job} used up its scratch quota on {node}: it held {used_gb} GB, with a limit of {limit_gb} GB. "
        "Next time, ask for more, as in --gres={gres}:{suggested_gb}."
    ).format(gres=gres, **BLANKS)

"""Seeded damage to a text."""

import os

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "300"))
_PIECES = [
    *"|=,:-+.#\\\"' \t\n\r\0*[]()%/?",
    "é",
    "²",
    "٣",
    "\x85",
    "\u2028",
    "9" * 30,
    "9" * 5000,
    "-1",
    "N/A",
    "\\\n",
]


def damaged(rng, text):
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        start = rng.randint(0, len(text))
        end = start + rng.choice([0, 0, 1, 1, 3, 20, len(text)])
        other = rng.randint(0, len(text))
        text = (
            text[:start] + rng.choice(["", rng.choice(_PIECES), text[other : other + rng.randint(1, 40)]]) + text[end:]
        )
    return text

"""Sets of partitions and QOS, in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable


def in_words(pairs: Iterable[tuple[str, str]], partitions: Collection[str]) -> str:
    """Such as `QOS long, normal in cpu; QOS normal in gpu`. `partitions` has all that there are."""
    choices: defaultdict[str, list[str]] = defaultdict(list)
    for partition, qos in sorted(pairs):
        choices[partition].append(qos)
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for partition, names in choices.items():
        alike[", ".join(names)].append(partition)
    parts = []
    for words, members in alike.items():
        is_everywhere = len(members) > 1 and set(members) == set(partitions)
        parts.append(f"QOS {words} in {'every partition' if is_everywhere else ', '.join(members)}")
    return "; ".join(parts)

"""Seeded random snapshots for the balancer's decision."""

from collections import Counter

from plugins.module_utils._features.protected_gpus.programs.model import (
    RUNNING,
    Node,
    Pending,
    Place,
    Policy,
    Running,
    Snapshot,
)

QOS = "shared"


def _request(rng, kind):
    gpus = rng.choice([1, 1, 1, 2, 4])
    return {"cpu": rng.choice([1, 2, 8]), "mem": rng.choice([1, 4, 24]), "gpu": gpus, **({kind: gpus} if kind else {})}


def random_queue(rng, nodes, users, pending, wide=True):
    """Nodes of four GPUs of one type, filled as far as random jobs fill them."""
    names = [f"u{number}" for number in range(users)]
    heavy = names[: max(users // 5, 1)]
    machines, running = [], []
    for index in range(nodes):
        kind = rng.choice(["gpu:a", "gpu:b"])
        total = {"cpu": 16, "mem": 64, "gpu": 4, kind: 4}
        free = Counter(total)
        for _ in range(rng.choice([3, 12, 12])):
            held = _request(rng, kind) if rng.random() < 0.9 else {"cpu": 2, "mem": 2}
            if all(free[name] >= count for name, count in held.items()):
                free.subtract(held)
                user, number = rng.choice(rng.choice([heavy, heavy, names])), len(running) + 1
                qos, priority = rng.choice([QOS] * 9 + ["other"]), rng.choice([RUNNING, RUNNING, 0, 500])
                running.append(
                    Running(str(number), user, qos, priority, rng.randrange(50), {f"n{index}": held}, number)
                )
        partitions = frozenset({"all", rng.choice("pq")})
        machines.append(Node(f"n{index}", total, dict(free), partitions, frozenset({kind[-1]}), rng.random() < 0.95))
    waiting = []
    for number in range(len(running) + 1, len(running) + 1 + pending):
        need = _request(rng, rng.choice(["", "", "gpu:a", "gpu:b"]))
        place = Place(
            frozenset({rng.choice(["all", "all", "p", "q"])}), constraint=rng.choice(["", "", "", "a", "a|b"])
        )
        count, priority = 2 if wide and rng.random() < 0.1 else 1, rng.choice([0, 7, 7, 7, 7, RUNNING])
        state = {"deferred": rng.random() < 0.1, "blocked": rng.random() < 0.1}
        waiting.append(
            Pending(str(number), rng.choice(names), QOS, priority, need["gpu"] * count, need, place, count, **state)
        )
    policy = Policy(QOS, rng.choice([1, 2, 4, "equal"]), {name: rng.randrange(7) for name in names[-2:]})
    return Snapshot(machines, running, waiting), policy

"""One node on paper: what is free there, and what a pending job would need of it."""

from __future__ import annotations

from collections import Counter

from .constraints import meets
from .model import GPU, OWNED, Node, Pending, Place, Resources, Running


class Site:
    """`within_reach` is what would be free if all of the node's unprotected jobs went."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.free = Counter(node.free)
        self.within_reach = Counter(node.free)
        self.unprotected: list[Running] = []
        self.staying: list[Running] = []  # the jobs that cannot be preempted
        self.held: Counter[str] = Counter()  # GPUs by user
        self.owner = ""  # the user who has it with --exclusive=user
        self.promised = False  # to a job that is served
        self.kept = False  # for an overdue job, so that no other may be placed here

    def need_of(self, job: Pending) -> Resources:
        need = job.need
        if job.whole:
            whole = {name: count for name, count in self.node.total.items() if name.partition(":")[0] in job.whole}
            need = {**need, **{name: max(count, need.get(name, 0)) for name, count in whole.items()}}
        if self.owner and self.owner != job.user:
            need = {**need, OWNED: 0}
        return need

    def admits(self, place: Place) -> bool:
        return (
            self._is_among(place)
            and self.node.reserved == place.reserved
            and meets(self.node.features, place.constraint)
        )

    def might_admit(self, place: Place) -> bool:
        """Also after a reboot for other features, or through a reservation that takes jobs which do not name it."""
        features = self.node.features | self.node.later_features
        return self._is_among(place) and meets(features, place.constraint)

    def _is_among(self, place: Place) -> bool:
        node = self.node
        return node.usable and not node.partitions.isdisjoint(place.partitions) and node.name not in place.excluded

    def lacks(self, need: Resources, stock: Resources) -> list[str]:
        """The resources of which `stock` has too little. A part of an unused GPU takes a whole one out of use."""
        lacking = [name for name, count in need.items() if stock.get(name, 0) < count]
        if self.node.devices:
            for device in self.node.devices.keys() & need.keys():
                if stock[device] == self.node.total[device]:
                    lacking += [name for name in self._whole(device) if stock.get(name, 0) < 1]
        return lacking

    def fits(self, need: Resources, stock: Resources) -> bool:
        return not self.lacks(need, stock)

    def add(self, stock: Counter[str], amounts: Resources, sign: int = 1) -> None:
        """Give resources back, or take them with a sign of -1. A shared GPU is free when all of its parts are."""
        for name, count in amounts.items():
            before = stock[name]
            stock[name] = before + sign * count
            if name in self.node.devices:
                total = self.node.total[name]
                for whole in self._whole(name):
                    stock[whole] += int(stock[name] == total) - int(before == total)

    def _whole(self, device: str) -> tuple[str, ...]:
        kind = self.node.devices[device]
        return (GPU, kind) if kind else (GPU,)

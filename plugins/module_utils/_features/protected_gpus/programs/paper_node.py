"""One node on paper: what is free there as the decision goes on, and what a pending job would need of it."""

from __future__ import annotations

from collections import Counter

from .constraints import meets
from .model import GPU, OWNED, Node, Pending, Place, Resources, Running


class PaperNode:
    def __init__(self, node: Node) -> None:
        self._node = node
        self.name = node.name
        self.total = node.total
        self.devices = node.devices
        self.usable = node.usable
        self.free = Counter(node.free)
        self.within_reach = Counter(node.free)  # what would be free if all of its unprotected jobs went
        self.unprotected: list[Running] = []
        self.staying: list[Running] = []  # the jobs that cannot be preempted
        self.held: Counter[str] = Counter()  # GPUs by user
        self.owner = ""  # the user who has it with --exclusive=user
        self.promised = False  # to a job that is served
        self.kept = False  # for an overdue job, so that no other may be placed here

    def need_of(self, job: Pending) -> Resources:
        need = job.need
        if job.whole:
            need = dict(need)
            for name, count in self.total.items():
                if name.partition(":")[0] in job.whole:
                    need[name] = max(count, need.get(name, 0))
        if self.owner and self.owner != job.user:
            need = {**need, OWNED: 0}
        return need

    def admits(self, place: Place) -> bool:
        return (
            self._is_among(place)
            and self._node.reserved == place.reserved
            and meets(self._node.features, place.constraint)
        )

    def might_admit(self, place: Place) -> bool:
        """Also after a reboot for other features, or through a reservation that takes jobs which do not name it."""
        features = self._node.features | self._node.later_features
        return self._is_among(place) and meets(features, place.constraint)

    def _is_among(self, place: Place) -> bool:
        return (
            self.usable and not self._node.partitions.isdisjoint(place.partitions) and self.name not in place.excluded
        )

    def lacks(self, need: Resources, stock: Resources) -> list[str]:
        """The resources of which `stock` has too little. A part of an unused GPU takes a whole one out of use."""
        lacking = [name for name, count in need.items() if stock.get(name, 0) < count]
        if self.devices:
            for device in self.devices.keys() & need.keys():
                if stock[device] == self.total[device]:
                    lacking += [name for name in self._gpu_keys(device) if stock.get(name, 0) < 1]
        return lacking

    def fits(self, need: Resources, stock: Resources) -> bool:
        return not self.lacks(need, stock)

    def has_room_for(self, job: Pending) -> bool:
        """As it is, without a further victim."""
        return not self.lacks(self.need_of(job), self.free)

    def give(self, stock: Counter[str], amounts: Resources) -> None:
        self._change(stock, amounts, 1)

    def take(self, stock: Counter[str], amounts: Resources) -> None:
        self._change(stock, amounts, -1)

    def _change(self, stock: Counter[str], amounts: Resources, sign: int) -> None:
        """A shared GPU is free when all of its parts are."""
        for name, count in amounts.items():
            before = stock[name]
            stock[name] = before + sign * count
            if name not in self.devices:
                continue
            was_free, is_free = before == self.total[name], stock[name] == self.total[name]
            if is_free != was_free:
                for key in self._gpu_keys(name):
                    stock[key] += 1 if is_free else -1

    def _gpu_keys(self, device: str) -> tuple[str, ...]:
        """The resources under which a shareable GPU counts as a whole one."""
        typed = self.devices[device]
        return (GPU, typed) if typed else (GPU,)

"""What a past job would have asked for under each of the two policies."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from ..._model.cluster import Job
from ..._model.generated import shared_name
from ..._model.objects import ACCOUNT, QOS, USER, Key
from ..._model.past_jobs import Shape
from ..._model.renaming import of_users, renamed
from ..._model.tres import amounts
from ..._model.values import seconds
from ..effective import Effective, Place
from ..rules import ONE_JOB, TIME, TRES_MINUTES
from .sides import Sides

tres_of = cache(amounts)


class Request(NamedTuple):
    place: Place
    minutes: int | None
    shape: Shape

    def job(self, tres: Mapping[str, int]) -> Job:
        association, partition, qos = self.place
        reservations = ("",) if self.shape.in_reservation else ()
        where = association.user, association.name, (partition,), (qos,)
        return Job("", "", *where, pending=True, minutes=self.minutes, tres=tres, reservations=reservations)


class Requests:
    """Accounting has what a job got. Where that is today's default, and the job is not known to have named it, the
    job gets the proposed default."""

    def __init__(self, sides: Sides, before: Effective, after: Effective) -> None:
        self._sides, self._before, self._after = sides, before, after
        self._of_users = of_users(sides.names)
        self._places = cache(self._find_places)

    def of(self, shape: Shape) -> tuple[Request, Request]:
        places = self._places(shape.user, shape.account, shape.partition, shape.qos, shape.names_qos)
        old, new = (Request(place, shape.minutes, shape) for place in places)
        if shape.names_time:
            return old, new
        default = _default_minutes(self._before, old)
        if shape.minutes in (None, default):
            return old._replace(minutes=default), new._replace(minutes=_default_minutes(self._after, new))
        return old, new

    def is_gone(self, request: Request) -> bool:
        """Whether its association or its QOS has been removed since."""
        state = self._before.state
        return request.place.association not in state or Key(QOS, request.place.qos) not in state

    def _find_places(self, user: str, account: str, partition: str, qos: str, names_qos: bool) -> tuple[Place, Place]:
        before, after, partition = self._before, self._after, shared_name(partition)
        if Key(ACCOUNT, account) not in before.state:
            account = self._sides.earlier_names.get(Key(ACCOUNT, account), account)
        old = before.association(self._of_users.get(Key(USER, user), user), account, partition)
        new = after.association(old.user, renamed(Key(ACCOUNT, old.name), self._sides.names).name, partition)
        has_default = not names_qos and new in after.state and qos == before.default_qos(old)
        return Place(old, partition, qos), Place(new, partition, after.default_qos(new) if has_default else qos)


def _default_minutes(policy: Effective, request: Request) -> int | None:
    """The partition's default. Without one, the most that the limits on one job allow."""
    place = request.place
    partition = policy.partitions.get(place.partition, {})
    if ":" in partition.get("default_time", ""):
        return seconds(partition["default_time"]) // 60
    most = [seconds(partition["max_time"]) // 60] if ":" in partition.get("max_time", "") else []
    for limit in policy.limits(place):
        if limit.rule.among == ONE_JOB and limit.rule.measure == TIME:
            most.append(limit.amount)
        elif limit.rule.among == ONE_JOB and limit.rule.measure == TRES_MINUTES:
            count = tres_of(request.shape.requested).get(limit.tres)
            most += [limit.amount // count] if count else []
    return min(most, default=None)

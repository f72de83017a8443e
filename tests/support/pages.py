"""Results to make pages of. They come from the planning code, on made-up clusters."""

import json
import random

from plugins.module_utils._limits.effects import effects_of
from plugins.module_utils._limits.fairshare.forecast import Move, forecast
from plugins.module_utils._limits.replay.replay import replay
from plugins.module_utils._limits.replay.sides import Sides
from plugins.module_utils._model.cluster import Fairshare
from plugins.module_utils._model.dates import moment
from plugins.module_utils._model.packing import packed_text
from plugins.module_utils._model.past_jobs import Shape
from plugins.module_utils._plan.change import Change
from support.past_jobs import made_up
from support.policies import FACTS, effective
from support.scale import accounts

SINCE, UNTIL = "2027-02-01T00:00:00", "2027-03-01T09:00:00"
EMPTY = {"cluster": "phoebe", "plan_id": "plan-e3b0c44298fc", "summary": "no changes"}


def result_of(old, new, jobs):
    before, after, rng = effective(old), effective(new), random.Random(1)
    keys = {**before.state, **after.state}
    changes = [change for key in keys for change in Change.between(key, before.state.get(key), after.state.get(key))]
    usage = {key: rng.randrange(10**7) for key in before.state if key.kind == "association"}
    shown = {key: Fairshare("", str(raw), "") for key, raw in usage.items()}
    shapes, rows = {}, []
    for job in made_up(jobs, [key[1:3] for key in usage], moment(SINCE), moment(UNTIL)):
        tres = f"cpu={job.cpus},gres/gpu={job.gpus},node=1"
        place = job.user, job.account, "p1", "normal"
        shape = Shape("" if job.task is None else "_", 1, *place, job.minutes, tres, tres, False, False, True)
        rows.append((job.number, job.task or 0, *job[-3:], shapes.setdefault(shape, len(shapes))))
    replayed = replay(Sides(before.state, after.state, FACTS, {}, {}, None, False), rows, list(shapes))
    counts = {action: sum(change.action == action for change in changes) for action in ("create", "modify", "remove")}
    return {
        "cluster": "phoebe",
        "plan_id": "plan-5f1c20a7d94e",
        "summary": ", ".join(f"{count} to {action}" for action, count in counts.items() if count),
        "changes": [change.to_json() for change in changes],
        "effects": [effect.to_json() for effect in effects_of(before, after, changes, unjudged=())],
        "packed_forecast": packed_text(
            json.dumps(forecast(Move(before.state, after.state, {}, {}, False), shown, FACTS))
        ),
        "packed_replay": packed_text(json.dumps({"since": SINCE, "until": UNTIL, **replayed})),
    }


def small():
    """Three GPUs for each user in place of eight, and more shares for one lab."""

    def policy(gpus, shares):
        labs = {"physics": {"fairshare": shares, "users": ["alice", "bob"]}, "chemistry": {"users": ["carol", "dave"]}}
        normal = {"max_tres_per_user": {"gres/gpu": gpus}, "flags": ["DenyOnLimit"]}
        return {"qos": {"normal": normal}, "accounts": labs}

    hours = {
        "cpu": {"granted": 50000, "used": 31200, "left": 18800},
        "gres/gpu": {"granted": 900, "used": 900, "left": 0},
    }
    allocation = {"name": "chem27", "account": "chemistry", "from": "", "until": "2027-06-30", "status": "spent"}
    event = {"kind": "temporary_entry", "name": "RT-100", "event": "ends", "date": "2027-03-05", "reason": "a deadline"}
    result = result_of(policy(8, 1), policy(3, 10), 400)
    return {**result, "allocations": [{**allocation, "hours": hours}], "upcoming": [{**event, "at": "2027-03-06"}]}


def large():
    """A tenth of 20,000 associations change, each in its own way, and nearly all move."""
    old, new = accounts(20_000), accounts(20_000)
    new["a0"]["fairshare"] = 10**6
    for account in list(new.values())[9::10]:
        for user in account["users"].values():
            user.update(max_jobs=1 + user["max_jobs"] // 8, fairshare=1 + user["fairshare"] // 2)
    return result_of({"accounts": old}, {"accounts": new}, 5000)

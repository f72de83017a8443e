"""What the forecast makes of sshare's numbers. The algorithms are held to Slurm in tests/integration/outlook."""

import json
from dataclasses import replace

from support.policies import FACTS, effective

from plugins.module_utils._limits.fairshare.forecast import Move, forecast
from plugins.module_utils._model.cluster import Fairshare
from plugins.module_utils._model.objects import Key
from plugins.module_utils._model.packing import packed_text
from plugins.plugin_utils.outlook import forecast_of

CLASSIC = replace(FACTS, config={"priorityflags": "NO_FAIR_TREE"})


def shown(**usage):
    """For the users of the account lab. A pair has LevelFS too."""
    pairs = {user: value if isinstance(value, tuple) else (value, "") for user, value in usage.items()}
    rows = {Key("association", "lab", user): Fairshare("1", str(raw), "", "", fs) for user, (raw, fs) in pairs.items()}
    total = Fairshare("1", str(sum(raw for raw, _ in pairs.values())), "")
    return {**rows, Key("account", "lab"): total, Key("account", "root"): total}


def moves(old, new, rows, facts=FACTS, **more):
    states = (effective({"accounts": accounts}).state for accounts in (old, new))
    found = forecast(Move(*states, **{"names": {}, "added": {}, **more}, restarts=False), rows, facts)
    return [
        (row["user"], row["before"], row["after"])
        for row in forecast_of({"packed_forecast": packed_text(json.dumps(found))})["fairshare"]
    ]


def lab(*users):
    return {"lab": {"users": list(users)}}


def test_usage_that_has_decayed_to_less_than_1_still_ranks():
    """sshare shows 0 for bob and carol, but LevelFS tells that bob has some."""
    rows = shown(alice=(10**9, "0.333333"), bob=(0, "3333333333333.3"), carol=(0, "inf"))
    everybody = lab("alice", "bob", "carol")
    refund = {Key("association", "lab", "alice"): -(10.0**10)}
    assert moves(everybody, everybody, rows, added=refund) == [("alice", 0.333333, 1), ("bob", 0.666667, 0.333333)]


def test_a_renamed_user_keeps_their_place():
    names = {Key("user", "alice"): "alicia"}
    assert moves(lab("alice", "bob"), lab("alicia", "bob"), shown(alice=100, bob=10), names=names) == []


def test_a_renamed_account_starts_anew_unless_its_usage_is_carried():
    old, new, names = lab("alice"), {"physics": {"users": ["alice"]}}, {Key("account", "lab"): "physics"}
    assert moves(old, new, shown(alice=100), CLASSIC, names=names) == [("alice", 0.5, 1)]
    carried = {Key("association", "lab", "alice"): -100, Key("association", "physics", "alice"): 100}
    assert moves(old, new, shown(alice=100), CLASSIC, names=names, added=carried) == []


def test_the_largest_move_comes_first_and_newcomers_last():
    old, new = lab("alice", "bob"), {"lab": {"users": {"alice": {"fairshare": 100}, "bob": {}, "aaron": {}}}}
    found = moves(old, new, shown(alice=100, bob=10), CLASSIC)
    assert [user for user, *_ in found] == ["bob", "alice", "aaron"]
    assert found[2][1] is None

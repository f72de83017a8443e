import random

import pytest

from plugins.module_utils._kinds.registry import FIELDS
from plugins.module_utils._model.errors import BadValue
from plugins.module_utils._model.names import parse_name
from plugins.module_utils._model.tres import amounts
from plugins.module_utils._model.values import clock, seconds

QOS = {name: field.type for name, field in FIELDS["qos"].items()}


@pytest.mark.parametrize(
    ("field", "spellings", "canonical"),
    [
        (
            "grp_tres",
            [{"mem": "4G", "cpu": 2}, "CPU=2,mem=4096", {"cpu": "2", "MEM": "4GiB", "node": -1}],
            "cpu=2,mem=4G",
        ),
        ("grp_tres", [{"cpu": "2K"}, "cpu=2048"], "cpu=2048"),
        ("grp_tres", [{}, "unset", -1, {"cpu": "unset"}], ""),
        ("max_wall", ["1-0", "24:00:00", 1440, "1440", "0-24", "23:59:01"], "1-00:00:00"),
        ("max_wall", [0, "0:00"], "00:00:00"),
        ("max_wall", ["UNLIMITED", "infinite", -1], ""),
        ("grace_time", [90, "1:30", "00:01:30"], "00:01:30"),
        ("grace_time", [0, "unset"], ""),
        ("usage_factor", [0.5, "0.500000", ".5", "5e-1"], "0.5"),
        ("usage_factor", [1, "1.0", "unset"], ""),
        ("flags", [["nodecay", "DenyOnLimit"], "DENYONLIMIT, NoDecay"], "DenyOnLimit,NoDecay"),
        ("preempt_mode", ["off", "cluster", "unset"], ""),
        ("preempt_mode", ["Requeue, PRIORITY", ["priority", "requeue"]], "priority,requeue"),
        ("preempt_mode", ["cancel,priority,within"], "within,priority,cancel"),
        ("description", ['Größe "A"', "größe 'a'"], "größe `a`"),
        ("grp_jobs", [0, "0", "000", 0.0], "0"),
    ],
)
def test_spellings_of_one_value(field, spellings, canonical):
    assert [QOS[field].parse(spelling) for spelling in spellings] == [canonical] * len(spellings)


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("grp_jobs", [None, "", " ", True, -2, 1.5, "5x", "1e3", "\u0663", 2**31, [], {}]),
        (
            "grp_tres",
            ["cpu", "cpu=", "cpu=1,cpu=2", {"cpu": None}, {"cpu": 1.5}, {"mem": "1X"}, {"a b": 1}, 5, ["cpu=1"]],
        ),
        ("max_wall", ["1h", "1:2:3:4", "-5:00", 1.5, "99999-0"]),
        ("usage_factor", [-0.5, "0,5", "nan", 1e-7, 1e12, "999999999e9", "1e09"]),
        ("flags", [["DenyOnLimits"], [None], {"NoDecay": True}]),
        ("preempt", [["+a"], [7], ["a,b"], "a,,b"]),
        ("preempt_mode", ["cancel,requeue", "gang,within", "gang,priority", "off,cancel", "kill", 5]),
        ("description", [7, ["a"], "a\0b"]),
    ],
)
def test_bad_values(field, values):
    for value in values:
        with pytest.raises(BadValue):
            QOS[field].parse(value)


@pytest.mark.parametrize("name", ["", " a", "a,b", "a'b", 'a"b', "a|b", "a\\", "a\nb", "x" * 256, 7, False])
def test_names_that_slurm_cannot_hold(name):
    with pytest.raises(BadValue):
        parse_name(name)


@pytest.mark.parametrize("seed", range(20))
def test_what_is_shown_parses_back_and_what_is_written_replaces(seed):
    rng = random.Random(seed)
    total = rng.randrange(10**8)
    assert seconds(clock(total)) == total

    def some():
        names = rng.sample(["cpu", "mem", "gres/gpu:a100", "fs/disk"], rng.randint(0, 4))
        return {name: rng.randrange(500) * 1024 ** rng.randrange(3) for name in names}

    tres, old, new = QOS["grp_tres"], some(), some()
    assert amounts(tres.parse(tres.show(tres.parse(new)))) == new
    sent = dict(pair.split("=") for pair in tres.write(tres.parse(new), tres.parse(old)).split(",") if pair)
    assert {name: int(count) for name, count in {**old, **sent}.items() if count != "-1"} == new

import random
import struct

import pytest

from plugins.module_utils._ledger.decay import Clock
from plugins.module_utils._ledger.entries import parse_ledger
from plugins.module_utils._ledger.pricing import billing
from plugins.module_utils._ledger.usage_file import Row, UsageFile
from plugins.module_utils._model.dates import moment
from plugins.module_utils._model.errors import BadValue, SlurmError


def tick_by_tick(clock, start, end, manual):
    """The seconds of one run that the plugin's loop leaves, one second at a time."""
    factor, period = 1 - 0.693 / clock.half_life, clock.period
    usage, previous, due = 0.0, 0, clock.last_reset
    for now in range(1, clock.last_tick + period):
        if now % period == 0:
            if due and now >= due:
                usage, due = 0.0, 0
            usage *= factor**period
            if start < now <= end:
                usage += (now - max(start, previous)) * factor ** (now - max(start, previous))
            previous = now
        if now == end:
            usage += (end - max(start, previous)) * factor ** (end - max(start, previous))
        if now == manual:
            usage = 0.0
    return usage


@pytest.mark.parametrize("seed", range(300))
def test_the_closed_form_equals_the_plugins_loop(seed):
    rng = random.Random(seed)
    half_life, period = rng.choice([60, 600, 86400]), rng.choice([60, 300])
    last_tick = period * rng.randint(2, 12)
    start = rng.randrange(1, last_tick + period - 2)
    end = rng.randrange(start + 1, last_tick + period)
    manual, periodic = (rng.choice([0, rng.randrange(1, last_tick)]) for _ in range(2))
    clock = Clock(half_life, period, last_tick, periodic, periodic=bool(periodic))
    decayed, _ = clock.counted(start, end, manual)
    assert decayed == pytest.approx(tick_by_tick(clock, start, end, manual), abs=1e-9)


def test_ticks_from_before_a_restart_are_within_half_a_period():
    clock = Clock(7 * 86400, 300, 10**6, boot=10**6)
    exact = [
        Clock(7 * 86400, 300, 10**6 + shift).counted(1000, 5000, 0)[0] / clock.decay(shift) for shift in range(300)
    ]
    assert [clock.counted(1000, 5000, 0)[0]] * 300 == pytest.approx(exact, rel=0.0002)


@pytest.mark.parametrize("seed", range(300))
def test_a_job_across_restarts_is_within_the_decay_of_one_period(seed):
    rng = random.Random(seed)
    half_life, period, ticks = rng.choice([3600, 7 * 86400]), 300, [0]
    for _ in range(rng.randint(2, 12)):  # each restart is a tick, from which the next ones count
        ticks.append(ticks[-1] + rng.choice([period, rng.randint(1, period)]))
    boot = ticks[-1]
    ticks += [boot + period * step for step in range(1, rng.randint(1, 3))]
    start = rng.randrange(boot)
    end = rng.randrange(start + 1, ticks[-1] + period)
    clock = Clock(half_life, period, ticks[-1], boot=boot)
    cuts = [start, *(tick for tick in ticks if start < tick <= end)]
    last, tail = max(tick for tick in ticks if tick <= end), end - cuts[-1]
    charged = sum((after - before) * clock.decay(ticks[-1] - before) for before, after in zip(cuts, cuts[1:]))
    charged += tail * clock.decay(tail) * clock.decay(ticks[-1] - last)
    decayed, whole = clock.counted(start, end, 0)
    assert decayed <= whole == end - start
    assert decayed == pytest.approx(charged, rel=1 / clock.decay(period) - 1)


def test_billing():
    tres, weights = {"cpu": 4, "mem": 8192, "gres/gpu": 1, "license/x": 2}, "CPU=1.5,Mem=0.25G,GRES/gpu=3,License/x=10"
    flags = [[], ["max_tres"], ["max_tres_gres"], ["max_tres", "max_tres_gres"]]
    assert [billing(tres, weights, some) for some in flags] == [31, 26, 29, 29]
    assert [billing(tres, "", []), billing({**tres, "billing": 31}, f"{weights},Billing=2", [])] == [4, 31]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"job": 1, "refund": "1:30"}, '"1:30:00" or "0:1:30"'),
        ({"job": 1, "refund": "all", "reason": "\x1b[32m"}, "control characters"),
        ({"job": 1, "refund": "90"}, "does not say how much"),
        ({"job": 1, "refund": "0%"}, "is nothing"),
        ({"job": 1, "refund": "-5%"}, "does not say how much"),
        ({"job": 1, "refund": "all", "charge": "all"}, "either"),
        ({"job": "1_[1-3]", "refund": "all"}, "not one job"),
        ({"job": "1.batch", "refund": "all"}, "not one job"),
        ({"job": 1, "account": "a", "refund": "all"}, "for a job or for an association"),
        ({"job": 1, "start": "03/04/2026", "refund": "all"}, "can be 2026-03-04T00:00:00 or 2026-04-03"),
        ({"user": "alice", "refund": {"raw_usage": 1}}, "say whom"),
        ({"account": "a", "refund": "all"}, "takes amounts"),
        ({"account": "a", "refund": {"raw_usage": -1}}, "above 0"),
        ({"account": "a", "refund": {"raw_usage": 1}, "method": "limit"}, "knows no raw_usage"),
    ],
)
def test_bad_entries(fields, words):
    ledger = parse_ledger({"ledger": [{"id": "x", "reason": "r", **fields}]}, False, 2 * 10**9)
    assert (ledger.entries, ledger.unreadable, len(ledger.problems)) == ({}, {"x"}, 1)
    assert words in ledger.problems[0].message


def test_another_spelling_is_not_an_edit():
    one = {"id": 7, "job": 12, "start": "2026-03-01T12:00:00Z", "refund": "all", "reason": "GPU  failed"}
    other = {"id": "7", "job": "12", "start": "2026/03/01 13:00+01:00", "refund": "100 %", "reason": "GPU failed\n"}
    first, second = (parse_ledger({"ledger": [body]}, False, 2 * 10**9).entries["7"].to_json() for body in (one, other))
    assert first == second
    with pytest.raises(BadValue):
        moment("2026-02-30")


SAMPLE = (
    struct.pack(">HQII", 10752, 1, 4, 10)
    + b"12.500000\0"
    + struct.pack(">I", 22)
    + b"1=3.000000,2=1.250000\0"
    + b"\0\0\0\7"
)


def test_the_layout_of_a_usage_file():
    assert UsageFile.parse(SAMPLE, "f") == UsageFile(10752, 1, {4: Row.of(12.5, {2: 1.25, 1: 3, 5: 0}, 7.2)})


@pytest.mark.parametrize("seed", range(300))
def test_a_damaged_usage_file_is_refused_or_kept_to_the_byte(seed):
    rng = random.Random(seed)
    content = bytearray(SAMPLE + SAMPLE[10:].replace(b"\4", b"\5", 1))
    at = rng.randrange(len(content))
    content[at : at + rng.randint(0, 2)] = rng.randbytes(rng.randint(0, 2))
    try:
        outcome = UsageFile.parse(bytes(content), "f").to_bytes()
    except SlurmError:
        outcome = None
    assert outcome in (None, content)

"""Schedules, and declarations of reservations, licenses and partitions' settings that are wrong on any cluster."""

import random
import re
import time
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
from support.cluster import ROOT

from plugins.filter.partition_keys import partition_keys
from plugins.module_utils._inventory.parse import parse
from plugins.module_utils._kinds.reservation.access import admits
from plugins.module_utils._kinds.reservation.reading import interpret
from plugins.module_utils._kinds.reservation.schedule import REPEATS, Schedule
from plugins.module_utils._model.cluster import Live
from plugins.module_utils._model.notation import hosts, ranged
from plugins.module_utils._model.objects import Key

KEY = Key("reservation", "r")
EVENING = {"start": "2027-03-22T18:00:00", "duration": "02:00:00", "repeat": "daily", "until": "2027-03-30"}


@pytest.fixture(autouse=True)
def in_berlin(monkeypatch):
    """Its clocks go forward on 2027-03-28."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def as_seen(start, flag, now):
    """What a plan makes of an evening that Slurm holds."""
    end = (datetime.fromisoformat(start) + timedelta(hours=2)).isoformat()
    values = {"start": start, "duration": "02:00:00", **({"repeat": flag} if flag else {})}
    live = Live({KEY: values}, details={KEY: {"start": start, "end": end, "repeat": flag}})
    found = interpret(live, {KEY: [EVENING]}, int(datetime.fromisoformat(now).timestamp()))
    return found.objects.get(KEY) == EVENING, KEY in found.due


@pytest.mark.parametrize(
    ("start", "flag", "now", "is_right", "is_due"),
    [
        ("2027-03-22T18:00:00", "daily", "2027-01-01T00:00", True, False),
        ("2027-03-28T18:00:00", "daily", "2027-03-27T21:00", True, False),
        ("2027-03-28T18:00:00", "daily", "2027-03-28T19:00", True, False),
        ("2027-03-28T18:00:00", "daily", "2027-03-28T20:00:20", True, False),  # Slurm has yet to move it on
        ("2027-03-29T18:00:00", "daily", "2027-03-28T19:00", True, False),  # skipped, or made while under way
        ("2027-03-30T18:00:00", "", "2027-03-30T12:00", True, False),
        ("2027-03-30T18:00:00", "daily", "2027-03-30T12:00", False, True),
        ("2027-03-31T18:00:00", "daily", "2027-03-31T12:00", False, True),
        ("2027-03-28T19:00:00", "daily", "2027-03-27T21:00", False, False),
        ("2027-03-29T18:00:00", "daily", "2027-03-27T21:00", False, False),
        ("2027-03-28T18:00:00", "", "2027-03-27T21:00", False, False),
        ("2027-03-28T18:00:00", "weekly", "2027-03-27T21:00", False, False),
    ],
)
def test_what_slurm_holds_is_drift_only_if_it_is_off_the_schedule(start, flag, now, is_right, is_due):
    assert as_seen(start, flag, now) == (is_right, is_due)


def random_schedule(rng):
    start = datetime(2027, 5, 1) + timedelta(hours=rng.randrange(400))
    repeat = rng.choice(["", *REPEATS])
    length = timedelta(minutes=rng.choice([30] if repeat == "hourly" else [30, 60, 300]))
    return Schedule(start, length, repeat, start + timedelta(days=rng.randrange(30)))


def every_slot(schedule):
    """By trying each hour."""
    for hour in range(24 * 31):
        start = schedule.start + timedelta(hours=hour)
        is_daily, is_weekend = hour % 24 == 0, start.strftime("%a") in ("Sat", "Sun")
        fits = {"": hour == 0, "hourly": True, "daily": is_daily, "weekly": hour % 168 == 0}
        fits.update(weekday=is_daily and not is_weekend, weekend=is_daily and is_weekend)
        if fits[schedule.repeat] and start <= schedule.last_start:
            yield start, start + schedule.length


@pytest.mark.parametrize("seed", range(5))
def test_slots_and_overlaps_agree_with_trying_each_hour(seed):
    rng = random.Random(seed)
    for _ in range(40):
        one, other = random_schedule(rng), random_schedule(rng)
        now = datetime(2027, 5, 1) + timedelta(minutes=rng.randrange(30000))
        mine, theirs = ([slot for slot in every_slot(each) if slot[1] > now] for each in (one, other))
        assert list(one.slots(now)) == mine
        meeting = (slot for slot in mine if any(start < slot[1] and slot[0] < end for start, end in theirs))
        assert one.meets(other, now) == next(meeting, None)


def test_lists_of_hosts_have_one_form():
    assert ranged(hosts("gpu[3,1-2],n[08-10],login,gpu10,a1b")) == "a1b,gpu[1-3,10],login,n[08-10]"
    rng = random.Random(0)
    for _ in range(200):
        names = {f"{rng.choice(['n', 'r1n', ''])}{rng.randrange(120):0{rng.randint(1, 3)}}" for _ in range(30)}
        assert sorted(hosts(ranged(names))) == sorted(names)


def test_other_ways_to_say_the_same():
    def values(**body):
        declared = parse({"reservations": {"r": body}}, False)
        assert not declared.problems
        return {name: value for name, value in declared.present[KEY].items() if value}

    assert values(StartTime="2027-07-01 16:00Z", EndTime="1 Jul 2027 8:30 pm", TRES="cpu=4,license/matlab=2") == values(
        start="2027-07-01T18:00:00", duration="2:30:00", core_count=4, licenses={"matlab": 2}
    )


@pytest.mark.parametrize(
    ("section", "name", "body", "message"),
    [
        ("reservations", "r", {"start": "03/02/2027"}, "can be 2027-02-03T00:00:00 or 2027-03-02T00:00:00"),
        ("reservations", "r", {"start": "2027-02-30"}, "is not a date"),
        ("reservations", "r", {"until": "9027-02-03"}, "in the year 9027"),
        ("reservations", "r", {"start": "unset"}, "always has a start"),
        ("reservations", "r", {"start": "2027-02-03", "end": "2027-02-01"}, "not after its start"),
        ("reservations", "r", {"duration": 0}, "takes some time"),
        ("reservations", "r", {"repeat": "dayly"}, "Did you mean daily?"),
        ("reservations", "r", {"flags": ["DAILY"]}, "write `repeat: daily`"),
        ("reservations", "r", {"users": ["a"], "groups": ["b"]}, "both users and groups"),
        ("reservations", "r", {"users": ["a", "-b"]}, "some with a minus"),
        ("reservations", "r", {"nodes": "gpu1 Users=x"}, "is not valid here"),
        ("reservations", "r", {"nodes": "r[1-9999]n[1-9999]"}, "over 65536 hosts"),
        ("reservations", "r", {"nodes": "gpu[4-2]"}, "names no host"),
        ("reservations", "r", {"nodes": "gpu1", "flags": ["replace"]}, "only with a node_count"),
        ("reservations", "r", {"tres": {"mem": "4G"}}, "cannot hold mem"),
        ("reservations", "r", {"comment": "two\nlines"}, "One line of text"),
        ("reservations", "r Users=x", {}, "Take the = out"),
        ("licenses", "mat lab", {"count": 1}, "is not the name of a license"),
        ("licenses", "matlab", {"allowed": 1}, "only a license with a server"),
        ("licenses", "matlab", {"count": 0}, "Write `state: absent`"),
        ("licenses", "a@b", {"allowed": "101%"}, "is not valid here"),
        ("partitions", "p", {"priority_tier": 70000}, "The most is 65533"),
        ("partitions", "p", {"hidden": "maybe"}, "`true` or `false`"),
        ("partitions", "p", {"tres_billing_weights": {"cpu": "1 Hidden=YES"}}, "is not a weight of cpu"),
        ("partitions", "p", {"over_subscribe": "force:0"}, "is not valid here"),
    ],
)
def test_a_wrong_declaration(section, name, body, message):
    (problem,) = parse({section: {name: body}}, False).problems
    assert (problem.path[:2], message in problem.message) == ((section, name), True), problem


def test_the_filter_gives_the_settings():
    body = {"allow_groups": ["domain users"], "max_time": "2-0", "hidden": True, "def_mem_per_cpu": "2G", "lln": False}
    assert (
        partition_keys({"p": body}, "p") == 'AllowGroups="domain users" Hidden=YES MaxTime=2-00:00:00 DefMemPerCPU=2048'
    )


def test_the_engine_knows_nothing_of_licenses():
    """Beside the kinds, only the queue's column and the table of releases name them."""
    code = ROOT / "plugins"
    files = (path for folder in ("module_utils", "plugin_utils") for path in (code / folder).rglob("*.py"))
    naming = {path for path in files if re.search(r"licen[cs]e(?!/)", path.read_text(), re.I)}
    assert {path.name for path in naming if path.parent.name != "reservation"} == {
        *("license.py", "registry.py"),
        *("cluster.py", "queue.py", "releases.py"),
    }


@pytest.mark.parametrize(
    ("values", "is_open"), [({"users": "JSmith"}, True), ({"users": "-JSmith"}, False), ({"groups": "Staff"}, True)]
)
def test_a_login_with_capitals_is_its_associations_user(values, is_open):
    view = SimpleNamespace(ask=lambda question, group: {"Staff": ["JSmith"]}[group])
    assert admits(values, "jsmith", "root", view, {Key("account", "root"): {}}) == is_open

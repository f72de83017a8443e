"""Reservations that begin, repeat and end."""

from datetime import datetime, timedelta

import pytest
from slurm_sandbox.host import wait_for
from support.cluster import warning_names
from support.dates import BERLIN, due
from support.reservations import at, flags_of, now_in

from plugins.plugin_utils.drift import as_drift

NODE = {"nodes": "gpu1", "users": ["root"]}


def days_after(start, days):
    return (datetime.fromisoformat(start) + timedelta(days=days)).isoformat()


@pytest.mark.usually_on("22.05", "newest")
def test_slurm_moves_on_by_itself(cluster):
    """Each lasts some seconds, and Slurm looks at them twice a minute."""
    start = at(cluster)
    short = {"start": start, "duration": "0:00:20", "flags": ["overlap"], **NODE}
    reservations = {
        "once": short,
        "for_ever": {**short, "repeat": "daily"},
        "two_days": {**short, "repeat": "daily", "until": days_after(start, 1)[:10]},
    }
    policy = {"reservations": reservations}
    cluster.apply(policy)

    def has_moved_on():
        return [shown["StartTime"] for shown in cluster.reservations().values()] == [days_after(start, 1)] * 2

    wait_for("Slurm to repeat two and to purge one", has_moved_on, 150)
    drift = as_drift(cluster.preview(policy))["drift"]
    assert (drift["hand_edits"], [line.partition(":")[0] for line in drift["overdue"]]) == (
        [],
        ["reservation two_days is due"],
    )
    cluster.run("scontrol update ReservationName=two_days Flags+=FLEX")
    assert due(cluster)["commands"] == ["scontrol update ReservationName=two_days Flags=-daily"]
    result = cluster.converge(policy)
    assert result["commands"] == ["scontrol update ReservationName=two_days Flags=-flex"]
    assert (
        "reservation once is over"
        in next(one for one in result["notices"] if one["name"] == "reservation_over")["message"]
    )
    assert {name: "DAILY" in flags_of(shown) for name, shown in cluster.reservations().items()} == {
        "for_ever": True,
        "two_days": False,
    }
    cluster.restart()
    assert cluster.preview(policy)["changes"] == []
    assert cluster.info()["reservations"]["two_days"]["until"] == reservations["two_days"]["until"]

    reservations["two_days"]["until"] = days_after(start, 9)[:10]
    assert cluster.converge(policy)["commands"] == ["scontrol update ReservationName=two_days Flags=+daily"]
    reservations["two_days"]["until"] = days_after(start, 8)[:10]
    result = cluster.converge(policy)
    assert (result["changed"], result["commands"]) == (True, [])

    # Slurm has gone on beyond the last day.
    reservations["for_ever"]["until"] = start[:10]
    assert as_drift(cluster.preview(policy))["drift"]["unapplied"][0].startswith("reservation for_ever is overdue")
    assert cluster.converge(policy)["commands"] == ["scontrol delete ReservationName=for_ever"]
    assert list(cluster.reservations()) == ["two_days"]


@pytest.mark.usually_on("22.05", "newest")
def test_a_start_in_the_past(cluster):
    now = now_in(cluster)
    evening, begun = (now + timedelta(hours=3)).isoformat(), (now - timedelta(hours=1)).isoformat()
    body = {"duration": "02:00:00", "flags": ["overlap"], **NODE}
    reservations = {
        "daily": {**body, "start": days_after(evening, -40), "repeat": "daily"},
        "weekly": {**body, "start": days_after(evening, -40), "repeat": "weekly"},
        "under_way": {**body, "start": days_after(begun, -3), "repeat": "daily"},
        "last_time": {**body, "start": days_after(begun, -3), "repeat": "daily", "until": begun},
        "begun": {**body, "start": begun},
        "over": {**body, "start": days_after(begun, -1)},
        "term_is_over": {**body, "start": days_after(begun, -90), "repeat": "weekly", "until": days_after(begun, -2)},
    }
    policy = {"reservations": reservations}
    assert "reservation_over" in warning_names(cluster.converge(policy))
    shown, end = cluster.reservations(), (now + timedelta(hours=1)).isoformat()
    assert {
        name: one["StartTime"] if one["State"] == "INACTIVE" else one["EndTime"] for name, one in shown.items()
    } == {
        "daily": evening,
        "weekly": days_after(evening, 2),
        "under_way": days_after(begun, 1),
        "last_time": end,
        "begun": end,
    }
    assert "DAILY" not in flags_of(shown["last_time"])

    reservations["begun"]["duration"] = "03:00:00"
    reservations["daily"]["start"] = days_after(at(cluster, hours=4), -40)
    assert [command.split()[1] for command in cluster.converge(policy)["commands"]] == ["update"] * 2
    assert cluster.reservations()["begun"]["EndTime"] == (now + timedelta(hours=2)).isoformat()

    cluster.run(f"scontrol create ReservationName=old StartTime={evening} Duration=9 Nodes=gpu2 Users=root Flags=daily")
    reservations["old"] = {"state": "absent"}
    reviewed = cluster.preview(policy)["plan_id"]
    cluster.run("scontrol update ReservationName=old skip")
    cluster.converge(policy, plan_id=reviewed)

    # One that somebody has made under the name of one that is over is not that one.
    cluster.run(
        f"scontrol create ReservationName=over StartTime={evening} Duration=9 NodeCnt=1 Users=root Flags=overlap"
    )
    cluster.converge({"reservations": {**reservations, "over": {"nodes": "ALL", "node_count": -1, "flags": "maint"}}})
    assert cluster.reservations()["over"]["Nodes"] == "gpu[1-2]"
    cluster.converge(policy)
    assert cluster.reservations()["over"]["NodeCnt"] == "1"

    cluster.run("scontrol update ReservationName=weekly Duration=60; scontrol delete ReservationName=daily")
    assert as_drift(cluster.preview(policy))["drift"]["hand_edits"] == [
        "reservation daily was removed",
        "reservation weekly: duration: 01:00:00 -> 02:00:00",
    ]
    cluster.converge(policy)
    assert [[change["action"] for change in event["changes"]] for event in cluster.history("daily")] == [
        ["create"],
        ["modify"],
        ["create"],
    ]


@pytest.mark.usually_on("22.05", "newest")
def test_daylight_saving_does_not_move_an_evening_class(cluster):
    """Slurm's own `skip` takes it over the last Sunday in March, on which Berlin's clocks go forward."""
    cluster.run("rm -f /etc/localtime; cat >/etc/localtime", stdin=BERLIN)
    cluster.restart()
    evening = {"start": "2036-03-29T18:00:00", "duration": "02:00:00", "repeat": "daily", **NODE}
    night = {"start": "2036-03-29T22:00:00", "end": "2036-03-30T06:00:00", **NODE}
    summer = {**evening, "start": "2020-07-01T18:00:00", "nodes": "gpu2"}
    winter = {**evening, "start": "2020-01-01T21:00:00", "nodes": "gpu2"}
    cluster.converge({"reservations": {"evening": evening, "night": night, "summer": summer, "winter": winter}})
    shown = cluster.reservations()
    assert (shown["night"]["EndTime"], shown["night"]["Duration"]) == ("2036-03-30T06:00:00", "07:00:00")
    assert [shown[name]["StartTime"][-8:] for name in ("summer", "winter")] == ["18:00:00", "21:00:00"]
    cluster.run("scontrol update ReservationName=evening skip")
    assert cluster.reservations()["evening"]["StartTime"] == "2036-03-30T18:00:00"

"""Reservations: their fields, and what they mean for jobs and for each other."""

import pytest
from support.cluster import STATE
from support.explaining import explained_job, situation
from support.reservations import at, flags_of

from plugins.module_utils._kinds.registry import FIELDS
from plugins.plugin_utils.explain_people import explain_user

BASE = {
    "accounts": {"cs101": {"users": ["alice", "carol"]}, "lab": {"users": ["bob"]}},
    "licenses": {"matlab": {"count": 20}},
}
NODE = {"nodes": "gpu1", "accounts": ["cs101"]}
COUNT = {"node_count": 1, "accounts": ["cs101"]}
NONE = "(null)"
# Field: the rest of its reservation, two values, each with what scontrol shows, and what it shows without the field.
ROWS = {
    "start": (
        NODE,
        "StartTime",
        ("2090-06-01T08:00", "2090-06-01T08:00:00"),
        ("2090-06-02", "2090-06-02T00:00:00"),
        None,
    ),
    "duration": (NODE, "Duration", (90, "01:30:00"), ("1-0", "1-00:00:00"), None),
    "repeat": (
        {**NODE, "flags": ["overlap"]},
        "Flags",
        ("daily", "DAILY,OVERLAP"),
        ("weekly", "OVERLAP,WEEKLY"),
        "OVERLAP",
    ),
    "until": (
        {**NODE, "flags": ["maint"], "repeat": "daily"},
        "Flags",
        ("2091-01-01", "DAILY,MAINT"),
        ("FIRST DAY", "MAINT"),
        "DAILY,MAINT",
    ),
    "nodes": ({"users": ["root"], "licenses": "matlab"}, "Nodes", ("gpu2", "gpu2"), ("ALL", "gpu[1-2]"), NONE),
    # Without the count, the partition is left in which Slurm had picked, and so all of its nodes.
    "node_count": ({"users": ["root"], "licenses": "matlab"}, "NodeCnt", (2, "2"), (1, "1"), "2"),
    "core_count": (NODE, "CoreCnt", (2, "2"), (4, "4"), "16"),
    "partition": ({"users": ["root"], "licenses": "matlab"}, "Nodes", ("gpu2", "gpu2"), ("gpu_int", "gpu[1-2]"), NONE),
    "features": (COUNT, "Features", ("old", "old"), ("old|new", "old|new"), NONE),
    "tres": (NODE, "TRES", ({"gres/gpu": 1}, "cpu=16,gres/gpu=1"), ({"gres/gpu": 2}, "cpu=16,gres/gpu=2"), "cpu=16"),
    "licenses": (NODE, "Licenses", ({"matlab": 2}, "matlab:2"), ("matlab:20", "matlab:20"), NONE),
    "users": (NODE, "Users", (["alice"], "alice"), (["carol", "alice"], "alice,carol"), NONE),
    "groups": (NODE, "Groups", (["alice"], "alice"), (["carol"], "carol"), NONE),
    "accounts": ({"nodes": "gpu1", "users": ["bob"]}, "Accounts", (["LAB"], "lab"), (["-cs101"], "-cs101"), NONE),
    "flags": (NODE, "Flags", (["MAINT", "flex"], "FLEX,MAINT"), (["overlap", "magnetic"], "MAGNETIC,OVERLAP"), ""),
    "purge_comp": (NODE, "Flags", (5, "PURGE_COMP=00:05:00"), ("0:00:30", "PURGE_COMP=00:00:30"), ""),
    "max_start_delay": (NODE, "MaxStartDelay", (5, "00:05:00"), ("1:00:00", "01:00:00"), NONE),
    "comment": (NODE, "Comment", ("RT-1: it's $HOME", "RT-1: it's $HOME"), ("Größe x=1", "Größe x=1"), ""),
}
NEWER = ("tres", "comment")


def test_the_rows_here_are_those_of_the_field_table():
    assert ROWS.keys() == FIELDS["reservation"].keys()


def test_set_change_clear_and_roll_back(cluster):
    """Each field has a reservation of its name, on a day of its own."""
    rows = {name: row for name, row in ROWS.items() if cluster.version != "22.05" or name not in NEWER}
    conf = cluster.read("/etc/slurm/slurm.conf")
    cluster.reconfigure(
        conf.replace("Port=6821", "Port=6821 Features=old").replace("Port=6822", "Port=6822 Features=new")
    )
    cluster.apply(BASE, owner="base")

    def step(value, expected):
        bodies = {}
        for index, (name, row) in enumerate(rows.items()):
            day = f"2090-{1 + index // 9:02}-{1 + 3 * (index % 9):02}"
            given = day if value(row) == "FIRST DAY" else value(row)
            hour = 18 if name in ("repeat", "until") else 10
            bodies[name] = {"start": f"{day}T{hour}:00:00", "duration": "02:00:00", **row[0], name: given}
        cluster.converge({"reservations": bodies})
        shown = cluster.reservations()
        found = {name: set(shown[name].get(row[1], "").split(",")) for name, row in rows.items()}
        assert {name: ",".join(sorted(words - {"SPEC_NODES"})) for name, words in found.items()} == {
            name: expected(row) for name, row in rows.items()
        }
        return {"reservations": bodies}

    empty = cluster.everything()
    step(lambda row: row[2][0], lambda row: row[2][1])
    cluster.converge({})
    assert cluster.everything() == empty

    step(lambda row: row[2][0], lambda row: row[2][1])
    cluster.run(["rm", "-r", STATE])
    before = cluster.everything()
    policy = step(lambda row: row[3][0], lambda row: row[3][1])
    cluster.restart()
    assert cluster.preview(policy)["changes"] == []
    step(lambda row: row[3][0] if row[4] is None else "unset", lambda row: row[3][1] if row[4] is None else row[4])
    cluster.converge({})
    assert cluster.everything() == before


@pytest.mark.usually_on("22.05", "newest")
def test_every_flag_and_every_way_to_choose_nodes(cluster):
    cluster.apply(BASE, owner="base")
    flags = ["flex", "ignore_jobs", "magnetic", "maint", "no_hold_jobs_after_end", "overlap", "replace"]
    flags += ["replace_down", "static", *["user_delete"] * (cluster.version != "22.05")]
    ways = {
        "cores": {"core_count": 3},
        "cores_of_partition": {"core_count": 3, "partition": "gpu2"},
        "cores_on_nodes": {"core_count": 4, "node_count": 2},
        "as_tres": {"tres": {"node": 1, "license/matlab": 1}},
        "whole_partition": {"partition": "gpu", "nodes": "ALL"},
        "only_licenses": {"licenses": ["matlab:5"], "flags": ["license_only"]},
        "all_cores": {"core_count": 16, "nodes": "gpu1"},
        "anywhere": {"licenses": ["matlab:5"], "flags": ["any_nodes"], "nodes": "gpu1"},
    }
    if cluster.version != "22.05":
        ways.update(gpus={"tres": {"gres/gpu": 2}}, gpus_and_cores={"tres": {"gres/gpu": 2, "cpu": 4, "node": 1}})

    def policy(with_flags):
        bodies = {**{flag: {"node_count": 1, "flags": [flag] * with_flags} for flag in flags}, **ways}
        times = ({"start": f"2090-01-{day:02}", "duration": "1:00:00", "users": ["root"]} for day in range(1, 32))
        return {"reservations": {name: {**when, **body} for (name, body), when in zip(bodies.items(), times)}}

    for with_flags in (True, False, True):
        cluster.converge(policy(with_flags))
        shown = cluster.reservations()
        assert [flags_of(shown[flag]) for flag in flags] == [{flag.upper()} if with_flags else set() for flag in flags]
    assert [shown[name]["CoreCnt"] for name in list(ways)[:6]] == ["3", "3", "4", "16", "32", "0"]
    assert cluster.preview(policy(True), exclusive=["reservations"])["changes"] == []
    # Until 22.05 has saved its state, it shows all the cores of a node just as it shows the whole node.
    cluster.wait("Slurm to list the cores", "scontrol show reservation all_cores | grep CoreIDs=")
    exported = cluster.info()["reservations"]
    cluster.run(["rm", "-r", STATE])
    for reservations in (exported, cluster.info()["reservations"], policy(True)["reservations"]):
        assert cluster.preview({"reservations": reservations}, exclusive=["reservations"])["changes"] == []


def test_only_the_course_runs_in_its_reservation(cluster):
    course = {"start": at(cluster), "duration": "02:00:00", "repeat": "daily", **NODE}
    policy = {**BASE, "reservations": {"cs101": course}}
    cluster.converge(policy)  # in the same run as the account that it names
    student = cluster.submit("alice", "--reservation=cs101 -t 90")
    cluster.await_job(student, "RUNNING gpu1", "%T %N")
    outsider = cluster.submit("bob", "-p gpu1")
    refused = cluster.run("sbatch -D/ --reservation=cs101 --wrap true", user="bob", check=False)
    assert "Access denied to requested reservation" in refused.stderr
    cluster.wait("the outsider to wait", f"squeue -h -j {outsider} -o '%T %r' | grep -E 'PENDING (ReqNode|Reso|Nodes)'")
    assert explained_job(cluster, outsider)["causes"][0]["holder"] == "reservation cs101"
    now = situation(cluster)
    assert [
        [row["name"] for row in explain_user(now, user)["associations"][0]["open_to"]] for user in ("alice", "bob")
    ] == [
        ["matlab", "cs101"],
        ["matlab"],
    ]

    def changed(**fields):
        return {**BASE, "reservations": {"cs101": {**course, **fields}}}

    assert f"would be removed, but it has 1 job ({student} of alice)" in cluster.refused(BASE)
    assert f"would no longer admit 1 job ({student} of alice)" in cluster.refused(changed(accounts=["lab"]))
    assert "has to be made anew for its new start" in cluster.refused(changed(start=at(cluster, hours=5)))
    result = cluster.converge(changed(duration="01:00:00", accounts=["cs101", "lab"]))
    assert [(one["kind"], one["jobs"]) for one in result["impact"]] == [
        ("jobs_may_be_killed", [student]),
        ("jobs_in_reservation", [student]),
    ]
    assert (cluster.reservations()["cs101"]["Duration"], cluster.job(student)) == ("01:00:00", "RUNNING")
    cluster.cancel(student)
    cluster.converge({**BASE, "accounts": {"lab": BASE["accounts"]["lab"]}})  # it goes before its account
    cluster.await_job(outsider, "RUNNING")


@pytest.mark.usually_on("22.05", "newest")
def test_the_plan_names_what_slurm_would_refuse(cluster):
    cluster.apply(BASE, owner="base")
    cluster.run("scontrol create ReservationName=theirs StartTime=2090-01-03T19:00 Duration=60 Nodes=gpu1 Users=bob")
    job = cluster.submit("bob", "-w gpu2 -t 2-0")
    cluster.await_job(job, "RUNNING")
    evening = {"start": "2090-01-01T18:00:00", "duration": "02:00:00", "repeat": "daily", **NODE}
    soon = {"start": at(cluster, days=1), "duration": "1:00:00", "users": ["root"]}
    for body, message, words in [
        (
            evening,
            "overlap reservation theirs on gpu1, from 2090-01-03T18:00:00",
            "2090-01-01T18:00 Flags=daily Nodes=gpu1",
        ),
        ({**evening, "until": "2090-01-02"}, "Slurm knows no `until`", None),
        (
            {**soon, "nodes": "ALL", "flags": ["maint"]},
            f"1 running job ({job} of bob) may run",
            "now+1days Nodes=ALL Flags=maint",
        ),
        ({**soon, "node_count": 2}, f"has 1 beside 1 running job ({job} of bob)", "now+1days NodeCnt=2"),
        ({**soon, "nodes": "gpu[1-3]"}, "Slurm has no node gpu3", "now+3days Nodes=gpu[1-3]"),
        (
            {**soon, "licenses": "matlab:21"},
            "holds 21 of license matlab",
            "now+1days Licenses=matlab:21 Flags=any_nodes",
        ),
    ]:
        assert message in cluster.refused({"reservations": {"new": body}})
        if words and (body is not evening or cluster.version != "22.05"):  # which books that node twice
            by_hand = f"scontrol create ReservationName=new Duration=120 Users=root StartTime={words}"
            assert cluster.run(by_hand.split(), check=False).returncode, words

    result = cluster.converge({"reservations": {"new": {**soon, "nodes": "ALL", "flags": ["maint", "ignore_jobs"]}}})
    assert [(one["kind"], one["jobs"]) for one in result["impact"]] == [("jobs_reach_into_reservation", [job])]


@pytest.mark.one_version
def test_incomplete_and_dangling_declarations(cluster):
    cluster.apply(BASE, owner="base")
    cluster.run(
        "scontrol create ReservationName=float StartTime=now+1hour Duration=9 Nodes=gpu2 Users=bob Flags=time_float"
    )
    when = {"start": "2090-01-02T22:00:00", "duration": "1:00:00"}
    for body, message in [
        (NODE, "needs a start"),
        ({**when, "users": ["root"]}, "would hold nothing"),
        ({**when, "nodes": "gpu1"}, "nobody could use it"),
        ({**when, **NODE, "accounts": ["cs102"]}, "account cs102 does not exist. Did you mean cs101?"),
        ({**when, **NODE, "users": ["nosuch"]}, "no Unix login for nosuch"),
        ({**when, **NODE, "users": ["dave"]}, "no association for dave"),
        ({**when, **NODE, "groups": ["bob"]}, "cs101 lacks bob"),
        ({**when, **NODE, "groups": ["nosuch"]}, "no Unix group nosuch"),
        ({**when, **COUNT, "partition": "gpu3"}, "slurm.conf has no partition gpu3"),
        ({**when, **NODE, "licenses": "matlap"}, "license matlap does not exist. Did you mean matlab?"),
        ({**when, **NODE, "until": "2091-01-01"}, "only a reservation that repeats"),
        ({**when, **NODE, "repeat": "daily", "until": "2089-01-01"}, "would never begin"),
        ({**when, **NODE, "repeat": "weekday", "duration": "4:00:00"}, "on wrong days"),
        ({**when, **NODE, "repeat": "daily", "duration": "2-0"}, "would not end before it repeats"),
    ]:
        assert message in cluster.refused({"reservations": {"new": body}})
    assert "settings that no field holds" in cluster.refused({"reservations": {"float": {**when, **NODE}}})
    assert cluster.preview({"reservations": {}}, exclusive=["reservations"])["changes"] == []
    assert "float" in cluster.info()["unexpressed"][0]


@pytest.mark.usually_on("22.05", "newest")
def test_licenses_and_other_reservations_decide_the_order(cluster):
    def policy(licenses, first, second, nodes=("gpu1", "gpu2")):
        when = {"start": "2090-01-01", "duration": "1:00:00", "users": ["root"]}
        return {
            "licenses": {name: {"count": count} for name, count in licenses.items()},
            "reservations": {
                name: {**when, "nodes": node, "licenses": held}
                for name, node, held in zip("ab", nodes, (first, second))
            },
        }

    for one in [
        policy({"matlab": 10, "vcs@flex": 4}, "matlab:10", "vcs@flex:4"),
        policy({"matlab": 20, "vcs@flex": 8}, "matlab:20", "vcs@flex:8"),
        policy({"matlab": 5, "vcs@flex": 2}, "matlab:5", "vcs@flex:2", nodes=("gpu2", "gpu1")),
        policy({"octave": 5}, "octave:2", "octave:3"),
    ]:
        cluster.converge(one)
        cluster.restart()  # which purges a reservation that lacks its licenses
        assert {name: [shown["Nodes"], shown["Licenses"]] for name, shown in cluster.reservations().items()} == {
            name: [body["nodes"], body["licenses"]] for name, body in one["reservations"].items()
        }
    assert "would hold 6 of license octave" in cluster.refused(policy({"octave": 5}, "octave:3", "octave:3"))
    cluster.run(["rm", "-r", STATE])
    assert "reservation b holds 3 of license octave" in cluster.refused({"licenses": {"octave": {"count": 2}}})


def test_reservations_that_change_together_make_way_for_each_other(cluster):
    """Each pair has a day of its own, and the order of the names is the wrong one."""

    def on(day, hour=8, **fields):
        return {"start": f"2090-01-{day:02}T{hour:02}:00", "duration": "1:00:00", "users": ["root"], **fields}

    first = {
        "cores": on(1, hour=20, nodes="gpu2", core_count=4),
        "maint": on(1, partition="gpu1", flags=["maint"]),
        "follower": on(2, partition="gpu2"),
        "leader": on(2, hour=10, partition="gpu2"),
        "gainer": on(3, licenses="matlab:2"),
        "giver": on(3, licenses="matlab:8"),
        "shrinking": on(4, node_count=2),
        "half_a": on(5, nodes="gpu1", core_count=2),
        "half_b": on(5, nodes="gpu1", core_count=2),
        "picked": on(6, nodes="gpu2"),
    }
    second = {
        "maint": on(1, node_count=1, partition="gpu2", flags=["maint"]),
        "new_cores": on(1, nodes="gpu2", core_count=2),
        "follower": on(2, hour=10, partition="gpu2"),
        "leader": on(2, hour=12, partition="gpu2"),
        "gainer": on(3, licenses="matlab:8"),
        "giver": on(3, licenses="matlab:2"),
        "shrinking": on(4, node_count=1),
        "to_gpu1": on(4, nodes="gpu1"),
        "half_a": on(5, nodes="gpu1", core_count=2, max_start_delay=5),
        "half_b": on(5, nodes="gpu1", core_count=2, max_start_delay=5),
        "picked": on(6, node_count=1),
        "whole": on(6, partition="gpu1"),
    }
    policy = {"licenses": {"matlab": {"count": 10}}, "reservations": first}
    cluster.converge(policy)
    before = cluster.everything()
    result = cluster.converge({**policy, "reservations": second})
    shown = cluster.reservations()
    assert [shown[name]["Nodes"] for name in ("maint", "shrinking", "picked")] == ["gpu2"] * 3
    anew = [one["message"].split()[1] for one in result["impact"] if one["kind"] == "reservation_made_anew"]
    assert sorted(anew) == ["maint", "picked", "shrinking"]
    cluster.converge(policy)
    assert cluster.everything() == before

    # These wait for the new slurm.conf, and so must one that takes the place of either.
    waiting = {
        "another": on(3, licenses="matlab:5"),
        "leader": on(2, hour=12, partition="gpu2", licenses="octave"),
        "heir": on(2, hour=10, nodes="ALL"),
    }
    for more, licenses in [(["another"], {"matlab": 15}), (["leader", "heir"], {"matlab": 10, "octave": 1})]:
        reservations = {**first, **{name: waiting[name] for name in more}}
        counts = {name: {"count": count} for name, count in licenses.items()}
        cluster.converge({"licenses": counts, "reservations": reservations})
        assert cluster.reservations().keys() == reservations.keys()
        cluster.converge(policy)
        assert cluster.everything() == before

    rivals = {"one": on(7, node_count=1), "two": on(7, node_count=2)}
    assert "which then has 1 beside reservation one" in cluster.refused({"reservations": rivals})


@pytest.mark.one_version
def test_adopt_ignore_and_exclusive(cluster):
    for day, name in enumerate(("mine", "hand_1", "stray"), start=1):
        words = f"ReservationName={name} StartTime=2090-01-0{day} Duration=9 Nodes=gpu1 Users=root Flags=flex"
        cluster.run(f"scontrol create {words}")
    before = cluster.everything()
    cluster.converge({"reservations": {"mine": {}}}, adopt=True)
    cluster.converge({}, adopt=True)
    assert sorted(cluster.reservations()) == ["hand_1", "stray"]
    only = {"reservations": {}, "exclusive": ["reservations"], "ignore": {"reservations": ["hand_*"]}}
    assert "max_removals is 0" in cluster.refused(only, max_removals=0)
    cluster.converge(only)
    assert (list(cluster.reservations()), cluster.info(ignore=only["ignore"])["reservations"]) == (["hand_1"], {})
    cluster.converge({"reservations": {"mine": {}, "stray": {}}})
    assert cluster.everything() == before


@pytest.mark.usually_on("22.05", "newest")
@pytest.mark.parametrize(
    ("by_hand", "schedule"),
    [
        ("", {"start": "2090-04-03T09:00", "until": "2090-04-05"}),
        ("Flags=weekly", {"start": "2090-04-03T09:00", "until": "2090-05-01"}),
    ],
    ids=["its only slot", "a last day"],
)
def test_one_made_by_hand_is_not_found_with_what_only_the_inventory_says(cluster, by_hand, schedule):
    def declaring(**fields):
        return {"reservations": {"r": {"duration": 60, **fields}}}

    def held():
        return cluster.run("scontrol -o show reservation r").stdout

    cluster.run(
        f"scontrol create ReservationName=r StartTime=2090-04-03T09:00 Duration=60 Nodes=gpu1 Users=root {by_hand}"
    )
    found = held()
    for start in ("2090-04-03T09:00", "2090-09-04T09:00"):
        cluster.converge(declaring(repeat="weekly", **schedule))
        cluster.converge(declaring(start=start))
        assert (f"StartTime={start}" in held(), "WEEKLY" in held()) == (True, bool(by_hand))
        cluster.converge({})
        assert held() == found

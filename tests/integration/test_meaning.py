"""Policy that does something else than its author thinks: what the plan says of it, and what Slurm then does."""

import pytest
from support.cluster import CONF, notices, warning_names


def effects(result):
    return [(effect["kind"], effect["users"], effect["message"]) for effect in result["effects"]]


def is_accepted(cluster, user, options=""):
    return cluster.run(f"sbatch -HD/ -o/dev/null {options} --wrap=true", user=user, check=False).returncode == 0


def await_slurmctld(cluster, text):
    cluster.wait(text, f"scontrol -o show assoc_mgr flags=assoc,qos | grep -q '{text}'")


@pytest.mark.one_version
@pytest.mark.parametrize(("half_life", "decaying"), [("7-0", "account lab, QOS plain"), ("0", "")])
def test_a_budget_that_decays(start, half_life, decaying):
    cluster = start(settings=[f"PriorityDecayHalfLife={half_life}", "PriorityUsageResetPeriod=NONE"])
    budget = {"grp_tres_mins": {"cpu": 100}}
    policy = {"qos": {"plain": budget, "kept": {**budget, "flags": ["NoDecay"]}}, "accounts": {"lab": budget}}
    said = [notice["message"] for notice in cluster.preview(policy)["notices"] if notice["name"] == "budget_decays"]
    concerned = [name for text in said for name in text.rpartition("This concerns ")[2].rstrip(".").split(", ")]
    assert ", ".join(sorted(concerned, key=str.lower)) == decaying


def test_a_budget_that_is_lowered_below_what_a_pending_job_needs(start):
    cluster = start(settings=["AccountingStorageEnforce=limits,qos,safe"])

    def with_budget(minutes):
        return {"accounts": {"lab": {"users": ["alice"], "grp_tres_mins": {"gres/gpu": minutes}}}}

    cluster.converge(with_budget(1000))
    large, small = (cluster.submit("alice", f"-H --gres=gpu:2 -t {minutes}") for minutes in (60, 10))
    (said,) = cluster.converge(with_budget(100))["impact"]
    assert (said["kind"], said["jobs"]) == ("stranded_jobs", [large])
    await_slurmctld(cluster, "gres/gpu=100(")
    cluster.run(["scontrol", "release", f"{large},{small}"])
    cluster.await_job(small, "RUNNING")
    cluster.await_job(large, "PENDING AssocGrpGRESMinutes", "%T %r")


def test_a_leaver_is_stopped_by_what_the_guard_advises_and_not_by_max_submit_jobs(cluster):
    def lab(**users):
        qos = {"wide": {"max_submit_jobs_per_user": 9}}
        return {"qos": qos, "accounts": {"lab": {"qos": ["normal", "wide"], "users": {"bob": {}, **users}}}}

    cluster.converge(lab(alice={}))
    cluster.submit("alice", "-H")
    assert "set when_busy: retire" in cluster.refused(lab())
    closing = cluster.preview(lab(), when_busy="retire")["changes"]
    assert [change["after"]["grp_submit_jobs"] for change in closing if change.get("user") == "alice"] == [0]

    result = cluster.converge(lab(alice={"max_submit_jobs": 0}))
    assert "does not stop all jobs, because max_submit_jobs_per_user of QOS wide replaces it" in notices(result)
    await_slurmctld(cluster, "MaxSubmitJobs=0(")
    assert [is_accepted(cluster, "alice", f"-q {qos}") for qos in ("normal", "wide")] == [False, True]

    result = cluster.converge(lab(alice={"grp_submit_jobs": 0}))
    assert "hidden_limit" not in warning_names(result)
    assert [item["users"] for item in result["impact"] if item["kind"] == "users_locked_out"] == [["alice"]]
    await_slurmctld(cluster, "GrpSubmitJobs=0(")
    assert [is_accepted(cluster, "alice", f"-q {qos}") for qos in ("normal", "wide")] == [False, False]


@pytest.mark.usually_on("24.11", "newest")
def test_a_raised_limit_that_another_one_caps(cluster):
    def capped(own, by_qos):
        users = {"alice": {"grp_tres": {"cpu": own}}}
        return {
            "qos": {"q": {"max_tres_per_user": {"cpu": by_qos}}},
            "accounts": {"lab": {"qos": ["q"], "users": users}},
        }

    cluster.converge(capped(own=4, by_qos=2))
    why = "max_tres_per_user of QOS q is cpu=2, and is reached first"
    result = cluster.converge(capped(own=8, by_qos=2))
    assert effects(result) == [("none", ["alice"], f"the change of their own grp_tres has no effect: {why}")]
    await_slurmctld(cluster, "GrpTRES=cpu=8(")
    job = cluster.submit("alice", "-c 6")
    cluster.await_job(job, "PENDING QOSMaxCpuPerUserLimit", "%T %r")

    result = cluster.converge(capped(own=8, by_qos=6))
    assert effects(result) == [("limit", ["alice"], "max_tres_per_user of QOS q goes from cpu=2 to cpu=6")]
    cluster.await_job(job, "RUNNING")


@pytest.mark.usually_on("24.11", "newest")
def test_units_are_said_as_slurm_stores_them(cluster):
    qos = {"q": {"max_wall": "48:00", "grp_tres_run_mins": {"cpu": "3M"}, "max_tres_per_node": {"mem": 64}}}
    said = notices(cluster.converge({"qos": qos}))
    assert cluster.show("qos q format=MaxWall,GrpTRESRunMins,MaxTRESPerNode") in (
        ["00:48:00|cpu=3145728|mem=64M"],
        ["00:48:00|cpu=3M|mem=64M"],
    )
    for text in ("48:00 as minutes and seconds", "cpu=3M as 3145728", "mem=64 as 64 MB"):
        assert text in said


def test_an_account_that_a_reservation_or_a_partition_names(cluster):
    both = {"accounts": {"lab": {"users": ["alice"]}, "course": {}}}
    without = {"accounts": {"lab": {"users": ["alice"]}}}
    cluster.converge(both)
    cluster.reconfigure(
        cluster.read(CONF).replace("PartitionName=gpu1 ", "PartitionName=gpu1 AllowAccounts=course,lab ")
    )
    reserve = (
        "scontrol create reservation ReservationName=exam start=now+1day duration=10 nodes=gpu1 accounts=lab,course"
    )
    cluster.wait("the reservation", reserve)
    assert "reservation exam names that" in cluster.refused(without)

    cluster.run("scontrol update ReservationName=exam Accounts=lab")
    assert "stays in AllowAccounts of partition gpu1" in notices(cluster.converge(without))
    cluster.restart()
    assert "Accounts=lab " in cluster.run("scontrol -o show reservation exam").stdout


def test_a_login_that_is_made_after_its_association(cluster):
    policy = {"accounts": {"lab": {"users": ["latecomer"]}}}
    assert warning_names(cluster.converge(policy)) == {"no_login"}
    await_slurmctld(cluster, "UserName=latecomer")
    cluster.run("useradd latecomer")
    assert warning_names(cluster.preview(policy)) == {"login_not_loaded"}
    assert not is_accepted(cluster, "latecomer")
    probed = {**policy, "probes": [{"user": "latecomer", "expect": "accepted"}]}
    assert "whose login was made after their association" in cluster.attempt(probed)["msg"]

    cluster.run("scontrol reconfigure")
    if cluster.version < "23.11":
        assert (warning_names(cluster.preview(policy)), is_accepted(cluster, "latecomer")) == (
            {"login_not_loaded"},
            False,
        )
        cluster.restart()
    cluster.await_job(cluster.submit("latecomer"), "RUNNING")
    assert warning_names(cluster.apply(probed)) == set()


@pytest.mark.one_version
def test_new_rights_are_a_risk_and_each_warning_can_be_acknowledged(cluster):
    qos = {name: {"max_wall": "1:00:00"} for name in ("old", "new")}
    accounts = {"lab": {"users": ["alice", "bob"], "coordinators": ["bob"]}}
    policy = {"qos": qos, "accounts": accounts, "users": {"alice": {"admin_level": "administrator"}}}
    result = cluster.converge(policy, acknowledge=["no_deny_on_limit:old"])
    assert [(item["kind"], item["users"]) for item in result["impact"]] == [
        ("new_rights", ["bob"]),
        ("new_rights", ["alice"]),
    ]
    assert notices(result).endswith("This concerns QOS new.")
    result = cluster.converge(
        {**policy, "users": {"alice": {"admin_level": "operator"}}}, acknowledge=["no_deny_on_limit"]
    )
    assert (result["impact"], result["notices"]) == ([], [])


@pytest.mark.usually_on("24.11", "newest")
def test_a_max_wall_that_is_raised_beyond_the_partitions_max_time(cluster):
    def lasting(days, *flags):
        qos = {"q": {"max_wall": f"{days}-0", "flags": ["DenyOnLimit", *flags]}}
        return {"qos": qos, "accounts": {"lab": {"qos": ["q"], "users": ["alice"]}}}

    cluster.converge(lasting(7))
    ((kind, _, message),) = effects(cluster.converge(lasting(14)))
    assert (kind, "has no effect: the partition's MaxTime is 7-00:00:00" in message) == ("none", True)
    await_slurmctld(cluster, "MaxWallPJ=20160")
    assert not is_accepted(cluster, "alice", "-t 10-0")
    assert {kind for kind, _, _ in effects(cluster.converge(lasting(14, "PartitionTimeLimit")))} == {"limit"}
    cluster.submit("alice", "-H -t 10-0")


def test_limits_that_hold_no_job(start):
    gres = "Name=gpu Type=a File=/dev/gpu[0-3]\n"
    nodes = [f"NodeName=gpu{n} Port=682{n} CPUs=16 RealMemory=65536 Gres=gpu:a:4" for n in (1, 2)]
    cluster = start(settings=[*nodes, "AccountingStorageTRES=gres/gpu,gres/gpu:a"], gres=gres)
    qos = {"q": {"max_tres_per_job": {"gres/gpu:a": 1}, "usage_threshold": 2, "flags": ["DenyOnLimit"]}}
    accounts = {"lab": {"qos": ["q"], "users": ["alice"], "max_tres_run_mins": {"cpu": 1}}}
    names = warning_names(cluster.converge({"qos": qos, "accounts": accounts}))
    assert names == {"typed_gres", "threshold_not_enforced", "limit_ignored"}
    cluster.await_job(cluster.submit("alice", "--gres=gpu:2 -t 10"), "RUNNING")

"""What the plan says of jobs, against what then happens to them."""

import copy

import pytest
from support.federation import FED_DISPLAY, federate
from support.node_limits import limited

USERS = {"alice": {}, "bob": {}}
NAMES = ["denied", "withdrawn", "size", "wall", "zero", "group", "fine", "over", "removed"]
POLICY = {"qos": {name: {} for name in NAMES}, "accounts": {"physics": {"qos": [*NAMES, "normal"], "users": USERS}}}


def impact(result, kind):
    return [item for item in result["impact"] if item["kind"] == kind]


def test_exactly_the_jobs_that_are_said_to_be_stranded_never_start(cluster):
    cluster.converge(POLICY)
    requests = {
        "denied": ("alice", "-q denied -p gpu1"),
        "denied in one of two": ("alice", "-q denied -p gpu1,gpu"),
        "withdrawn": ("alice", "-q withdrawn"),
        "size": ("alice", "-q size --gres gpu:2"),
        "size, within": ("alice", "-q size --gres gpu:1"),
        "wall": ("alice", "-q wall -t 61"),
        "wall, within": ("alice", "-q wall -t 60"),
        "zero": ("alice", "-q zero"),
        "group": ("alice", "-q group --mem 2G"),
        "association": ("bob", "-q normal -c 4"),
        "association, but its QOS allows more": ("bob", "-q fine -c 4"),
        "partition QOS": ("alice", "-q fine -p gpu2 --gres gpu:2"),
        "partition QOS, but OverPartQOS": ("alice", "-q over -p gpu2 --gres gpu:2"),
    }
    if cluster.version < "25.05":  # a later Slurm does not delete a QOS that has jobs
        requests["removed"] = ("alice", "-q removed")
    blocker = cluster.submit("root", "--exclusive --nodes 2")
    cluster.await_job(blocker, "RUNNING")
    jobs = {name: cluster.submit(user, options, "true") for name, (user, options) in requests.items()}
    after = copy.deepcopy(POLICY)
    del after["qos"]["removed"]
    after["qos"].update(
        size={"max_tres_per_user": {"gres/gpu": 1}},
        wall={"max_wall": "1:00:00"},
        zero={"max_jobs_per_user": 0},
        group={"grp_tres": {"mem": "1G"}},
        fine={"max_tres_per_job": {"cpu": 8, "gres/gpu": 4}},
        over={"max_tres_per_job": {"gres/gpu": 4}, "flags": ["OverPartQOS"]},
        part={"max_tres_per_job": {"gres/gpu": 1}},
    )
    allowed = [name for name in [*NAMES, "normal"] if name not in ("withdrawn", "removed")]
    after["accounts"]["physics"].update(qos=allowed, users={**USERS, "bob": {"max_tres_per_job": {"cpu": 2}}})
    after["partitions"] = {"gpu1": {"deny_qos": ["denied"]}, "gpu2": {"qos": "part"}}
    result = cluster.converge(after, allow_qos_in_use=["removed"])
    said = {job for item in impact(result, "stranded_jobs") for job in item["jobs"]}
    assert {name for name in jobs if jobs[name] in said} == {
        name for name in jobs if "," not in name and " of " not in name
    }

    cluster.cancel(blocker)
    for number in set(jobs.values()) - said:
        cluster.await_job(number, "COMPLETED")
    # The cluster is idle, so once a later job has come and gone, only the policy holds these back.
    cluster.await_job(cluster.submit("alice", "-q fine", "true"), "COMPLETED")
    assert {cluster.job(number) for number in said} == {"PENDING"}


@pytest.mark.one_version
def test_a_running_job_stays_on_its_old_qos_and_is_not_counted(cluster):
    def using(name):
        qos = {name: {"max_tres_per_user": {"gres/gpu": 3}} for name in ("old", "new")}
        return {"qos": qos, "accounts": {"physics": {"users": {"alice": {"qos": [name], "default_qos": name}}}}}

    cluster.converge(using("old"))
    first = cluster.submit("alice", "--gres gpu:3 -t 90")
    cluster.await_job(first, "RUNNING")
    (said,) = cluster.converge(using("new"))["impact"]
    assert (said["kind"], said["jobs"]) == ("jobs_on_old_qos", [first])
    assert (
        f"stay on QOS old until {cluster.job(first, '%e')} at the latest, and not count towards the limits of QOS new"
        in said["message"]
    )
    cluster.await_job(cluster.submit("alice", "-q new --gres gpu:3"), "RUNNING")
    assert cluster.job(first, "%T %q") == "RUNNING old"


@pytest.mark.one_version
@pytest.mark.parametrize("enforce", ["limits,qos", "limits,qos,safe"])
def test_a_lower_budget_ends_running_jobs_unless_safe_is_enforced(start, enforce):
    cluster = start(settings=[f"AccountingStorageEnforce={enforce}"])
    cluster.converge(POLICY)
    job = cluster.submit("alice", "-q fine -c 16")
    cluster.await_job(job, "RUNNING")
    result = cluster.converge({**POLICY, "qos": {**POLICY["qos"], "fine": {"grp_tres_mins": {"cpu": 0}}}})
    said = [item["jobs"] for item in impact(result, "jobs_may_be_killed")]
    # Slurm looks at running jobs' limits in rounds. A job that has outrun its time limit shows that one has passed.
    witness = cluster.submit("root", "-t 5")
    cluster.await_job(witness, "RUNNING")
    cluster.run(["scontrol", "update", f"job={witness}", "EndTime=now+1"])
    cluster.await_job(witness, "TIMEOUT")
    assert (said, cluster.job(job) == "RUNNING") == (([], True) if "safe" in enforce else ([[job]], False))


@pytest.mark.usually_on("24.11", "newest")
def test_exactly_the_users_who_are_said_to_be_locked_out_cannot_submit(cluster):
    accounts = {"physics": {"users": {"alice": {}, "bob": {}, "carol": {"partitions": ["gpu1"]}, "dave": {}}}}
    cluster.converge({"accounts": {**accounts, "other": {"users": ["bob"]}}})
    users = {"carol": {"partitions": ["gpu1"]}, "dave": {"max_submit_jobs": 0}}
    after = {
        "accounts": {"physics": {"users": users}, "other": {"users": ["bob"]}},
        "partitions": {"gpu1": {"deny_qos": ["normal"]}},
    }
    (said,) = impact(cluster.converge(after), "users_locked_out")

    def can_submit(user):
        tries = (["sbatch", "-HD/", "-p", name, "--wrap=true"] for name in ("gpu", "gpu_int", "gpu1", "gpu2"))
        return any(cluster.run(argv, user=user, check=False).returncode == 0 for argv in tries)

    assert said["users"] == [user for user in ("alice", "bob", "carol", "dave") if not can_submit(user)]
    assert said["users"] == ["alice", "carol", "dave"]


@pytest.mark.usually_on("24.11", "newest")
def test_the_usage_that_a_removal_zeroes(cluster):
    cluster.converge(POLICY)
    cluster.await_job(cluster.submit("alice", "-q fine -c 8", "sleep 2"), "COMPLETED")
    usage = "sshare -nP -u alice -A physics -o user,rawusage | grep alice | cut -d'|' -f2"
    cluster.wait("the usage", f'[ "$({usage})" -gt 0 ] && ! sacct -anX -o state | grep RUNNING')
    used = cluster.run(usage).stdout.strip()
    smaller = {"qos": {}, "accounts": {"physics": {"users": ["bob"]}}}
    (said,) = impact(cluster.converge(smaller), "usage_zeroed")
    assert (f"association alice in physics ({used})" in said["message"], "QOS fine (" in said["message"]) == (
        True,
        True,
    )
    assert "QOS size" not in said["message"]
    cluster.converge(POLICY)
    cluster.wait("the new association", f'[ "$({usage})" = 0 ]')


def test_a_siblings_jobs_do_not_count_in_a_federation(start):
    cluster = start(settings=[FED_DISPLAY])
    cluster.apply({"accounts": {"physics": {"users": ["alice", "bob"]}}})
    federate(cluster)
    cluster.sacctmgr("modify cluster sibling set features=far")
    own = cluster.submit("bob", "-H -M phoebe").partition(";")[0]
    waiting = cluster.submit("alice", "-H -M sibling").partition(";")[0]
    cluster.submit("alice", "--cluster-constraint=far")
    # Both clusters number their associations alike, and phoebe keeps a record of the job that it has passed on.
    cluster.await_queue(["bob PENDING", "alice REVOKED"], "%u %T", "-a --local")
    assert len(set(cluster.run("squeue -ah -u alice -O AssocID").stdout.split())) == 1

    result = cluster.preview(limited({"accounts": {"physics": {"users": ["bob"]}}}, partitions=["gpu"]))
    moves = [command for command in result["commands"] if command.startswith("scontrol update")]
    assert moves == [f"scontrol update JobId={own} Partition=gpu@gpu1,gpu@gpu2"]
    assert [(item["kind"], item["users"]) for item in result["impact"]] == [("users_locked_out", ["alice"])]
    assert cluster.job(waiting) == "PENDING"

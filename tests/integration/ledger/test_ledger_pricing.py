"""Entries are priced as Slurm charged the jobs: after a refund, slurmctld's own numbers must agree."""

import re

import pytest
import yaml
from slurm_sandbox.host import wait_for
from support.cluster import CONF, notices
from support.ledger import add_physics, charge, raw_usage, refund

LAST_TICK = "od -An -N8 -tu8 --endian=big /var/spool/slurmctld/priority_last_decay_ran"


def decay_in(result):
    """The factor in the arithmetic of the first entry."""
    return float(re.search(r"decay ([0-9.]+)", result["ledger"]["entries"][0]["arithmetic"][-1]).group(1))


def start_of(cluster, job, run=0):
    return cluster.run(f"sacct -DnXP -j {job} -o start").stdout.split()[run]


@pytest.mark.usually_on("newest")
def test_twins(start):
    weights = 'PartitionName=paid Nodes=gpu[1-2] QOS=bank TRESBillingWeights="CPU=20.5,Mem=3G,GRES/gpu=400.25"'
    cluster = start(settings=["PriorityDecayHalfLife=1", "PriorityCalcPeriod=1"])
    cluster.sacctmgr(
        "add qos double UsageFactor=2", "add qos bank Flags=NoDecay", "add account physics qos=normal,double"
    )
    cluster.sacctmgr("add user alice,bob,carol account=physics")
    cluster.reconfigure(cluster.read("/etc/slurm/slurm.conf") + weights + "\n")
    tick = cluster.run(LAST_TICK).stdout.strip()
    twins = [cluster.submit(user, "-p paid -c 4 -w gpu1") for user in ("alice", "bob")]
    cluster.finished("carol", "-p paid --gres gpu:2", "sleep 3")
    early = cluster.finished("alice", "-p paid -q double --gres gpu:4 -w gpu2", "sleep 6")
    # The second extra job is suspended for a while, and runs across a tick.
    late = cluster.submit("alice", "-p paid -q double --gres gpu:1 -w gpu2")
    cluster.await_job(late, "RUNNING")
    cluster.run(["scontrol", "suspend", late])
    cluster.finished("root", script="sleep 5")
    cluster.run(["scontrol", "resume", late])
    cluster.wait("a tick", f'[ "$({LAST_TICK})" -gt {tick} ]')
    cluster.finished("root")
    cluster.cancel(late)
    pending = cluster.submit("alice", "-N2 --exclusive")

    before = cluster.usage()
    entries = [refund(early, "early"), refund(late, "late")]
    result = cluster.settled(entries)
    after = cluster.usage()
    decay = after["carol"] / before["carol"]
    cost = (before["alice"] - before["bob"]) * decay
    assert decay_in(result) < 0.6
    assert after["bob"] > 0.03 * cost  # so a refund that is too large would show
    assert abs(after["alice"] - after["bob"]) < 0.01 * cost
    assert after["double"] < 0.01 * cost
    assert 0.9 < decay <= 1
    assert [cluster.job(job) for job in (*twins, pending)] == ["RUNNING", "RUNNING", "PENDING"]

    pid = cluster.pid()
    assert (cluster.settled(entries)["changed"], cluster.pid()) == (False, pid)
    cluster.settled([])
    back = cluster.usage()
    assert back["alice"] - back["bob"] == pytest.approx(cost * back["carol"] / after["carol"], rel=0.01)
    assert back["bank"] - after["bank"] > cost  # it does not decay


@pytest.mark.one_version
def test_a_pending_jobs_priority_moves(cluster):
    add_physics(cluster, "alice,bob")
    cluster.finished("bob")
    job = cluster.finished("alice", "-c 16")
    cluster.await_job(cluster.submit("root", "-N2 --exclusive"), "RUNNING")
    pending = [cluster.submit(user) for user in ("alice", "bob")]
    cluster.restart()

    def lead():
        """Of alice's job over bob's, in the fairshare part of their priority."""
        shares = dict(line.split() for line in cluster.run(["sprio", "-h", "-o", "%i %F"]).stdout.splitlines())
        return int(shares.get(pending[0], 0)) - int(shares.get(pending[1], 0))

    wait_for("bob's job to lead", lambda: lead() < 0, 20)
    cluster.settled([refund(job)])
    wait_for("alice's job to lead", lambda: lead() > 0, 20)
    assert [cluster.job(number) for number in pending] == ["PENDING", "PENDING"]


def test_fractions_of_billing_and_every_counter(start):
    cluster = start(settings=['PartitionName=paid Nodes=gpu1 TRESBillingWeights="CPU=0.3,Mem=0.25G,GRES/gpu=1.7"'])
    cluster.sacctmgr("add qos half UsageFactor=0.5", "add qos bank Flags=NoDecay", "add account physics qos=half")
    cluster.sacctmgr("add user alice account=physics")
    cluster.run("sed -i 's/^PartitionName=paid/& QOS=bank/' /etc/slurm/slurm.conf; scontrol reconfigure")
    job = cluster.finished("alice", "-p paid -c 2 --mem 2G --gres gpu:1", "sleep 3")
    cost = cluster.usage()["alice"]
    seconds = int(cluster.run(f"sacct -nXP -j {job} -o elapsedraw").stdout)
    assert cost == pytest.approx(2.8 * seconds * 0.5, abs=0.011)

    fine = {"id": "c", "job": job, "charge": "2:00:00", "reason": "reboot"}
    result = cluster.settled([fine, refund(job, refund="50%")])
    assert "billing 2.8 " in result["ledger"]["entries"][0]["arithmetic"][1]
    usage = cluster.usage()
    for name in ("alice", "physics", "half", "bank"):
        assert usage[name] == pytest.approx(cost / 2 + 2.8 * 7200 * 0.5, rel=0.0005)
        assert (usage[f"{name} wall"], usage[f"{name} cpu"]) == pytest.approx((60, 120), abs=1.1)
    cluster.settled([refund(job, refund="50%"), refund(job, "rest", refund="0:00:01")])
    assert cluster.usage()["alice"] == pytest.approx(cost / 2 - 1.4, abs=0.03)
    assert "come to 1" in cluster.settle([refund(job, refund="50%"), refund(job, "more", refund="51%")])["msg"]
    assert "(theirs, r, rest) come to 1" in cluster.settle([refund(job, "theirs")], owner="other")["msg"]


def test_tasks_components_and_requeued_runs(cluster):
    add_physics(cluster, "alice,bob,carol")
    array = cluster.submit("alice", "--array 1-2 -c 3", "sleep 2")
    mixed = cluster.submit("bob", "-c 2 : -c 5", "sleep 2")
    again = cluster.submit("carol", "-c 7", '[ -n "$SLURM_RESTART_COUNT" ] && sleep 2 || sleep 600')
    cluster.await_job(again, "RUNNING")
    for job in (array, mixed):
        cluster.await_accounting(job)
    cluster.run(["scontrol", "requeue", again])
    cluster.start_again(again)
    cluster.await_accounting(again)
    running, never = cluster.submit("root"), cluster.submit("root", "--hold")
    cluster.await_job(running, "RUNNING")
    cluster.cancel(never)

    bad = [refund(job, str(n)) for n, job in enumerate([array, mixed, again, running, never, "999", f"{array}_3"])]
    problems = [problem["message"] for problem in cluster.settle(bad)["problems"]]
    words = [
        f"{array}_1, {array}_2",
        f"{mixed}+0, {mixed}+1",
        "Pick one with `start`",
        "not ended",
        "never ran",
        "no job 999",
        "",
    ]
    assert [word in problem for word, problem in zip(words, problems)] == [True] * 7
    users = ["alice", "bob", "carol", "root", "root"]
    assert [f" of {user} " in problem for user, problem in zip(users, problems)] == [True] * 5

    def cost(job, run=0):
        seconds, tres = cluster.run(f"sacct -DnXP -j {job} -o elapsedraw,alloctres").stdout.split()[run].split("|")
        return int(seconds) * int(dict(pair.split("=") for pair in tres.split(",")).get("billing", 0))

    # 26.05 bills nothing for the components of a job in a partition without weights.
    assert (cost(f"{mixed}+1") == 0) == (cluster.version == "26.05")

    parts = [refund(f"{array}_2", "a"), refund(f"{mixed}+0", "b"), refund(again, "c", start=start_of(cluster, again))]
    cluster.settled(parts)
    usage = cluster.usage()
    left = [cost(f"{array}_1"), cost(f"{mixed}+1"), cost(again, 1)]
    assert [usage[name] for name in ("alice", "bob", "carol")] == pytest.approx(left, abs=0.05)


@pytest.mark.one_version
def test_nothing_from_before_a_reset(cluster):
    add_physics(cluster, "alice,bob")
    jobs = [cluster.finished(user, "-c 8") for user in ("alice", "bob")]
    applied = charge(raw=500)
    cluster.settled([applied])
    cluster.finished("root")
    cluster.sacctmgr("modify user alice where account=physics set RawUsage=0")
    cluster.wait("the reset", "sshare -nP -u alice -o user,rawusage | grep -qx 'alice|0'")
    resets = {"ledger_resets": [{"at": cluster.run("date +%FT%T").stdout.strip(), "user": "alice"}]}
    cluster.finished("alice", "-c 16")
    before = cluster.usage()
    result = cluster.settled([refund(jobs[0], "a"), refund(jobs[1], "b")], resets)
    after = cluster.usage()
    assert (after["alice"], after["bob"]) == pytest.approx((before["alice"], 0), abs=0.05)
    assert notices(result).count("changes no association's usage") == 2

    # Slurm's own reset leaves a trace, so it need not be declared.
    conf = cluster.read("/etc/slurm/slurm.conf")
    for text in (conf + "PriorityUsageResetPeriod=NOW\n", conf):
        cluster.write("/etc/slurm/slurm.conf", text)
        cluster.restart()
    cluster.finished("bob", "-c 16")
    before, pid = cluster.usage(), cluster.pid()
    assert cluster.settled([], resets)["ledger"]["entries"][0]["status"] == "reversed"
    assert (cluster.usage(), cluster.pid()) == (before, pid)


@pytest.mark.one_version
def test_usage_stops_at_zero_and_only_what_was_taken_comes_back(cluster):
    cluster.sacctmgr("add account physics", "add user alice account=physics fairshare=parent")
    alice = {"user": "alice", "account": "physics", "reason": "test"}
    base = {"id": "base", **alice, "charge": {"raw_usage": 100, "tres_minutes": {"cpu": 50}}}
    own = {"id": "own", "account": "physics", "charge": {"raw_usage": 7}, "reason": "test"}
    cluster.settled([base, own])
    too_much = {"id": "big", **alice, "refund": {"raw_usage": 1000, "tres_minutes": {"cpu": 20}}}
    preview = cluster.settled([base, own, too_much], check=True)
    assert re.search(
        "takes 1000 raw usage from association alice in physics, which has only (99|100)", notices(preview)
    )
    cluster.settled([base, own, too_much])
    usage = cluster.usage()
    assert (usage["alice"], usage["alice cpu"], usage["physics"]) == pytest.approx((0, 30, 7), abs=1.01)
    cluster.settled([base, own])
    assert cluster.usage()["alice"] == pytest.approx(100, abs=0.05)


@pytest.mark.only_on("newest")
def test_billing_under_max_tres_gres(start):
    weights = 'PartitionName=paid Nodes=gpu1 TRESBillingWeights="CPU=1.2,Mem=0.25G,GRES/gpu=0.5"'
    cluster = start(settings=[weights, "PriorityFlags=MAX_TRES_GRES"])
    add_physics(cluster, "alice")
    job = cluster.finished("alice", "-p paid -c 2 --mem 8G --gres gpu:1", "sleep 3")
    cost = cluster.usage()["alice"]
    result = cluster.settled([refund(job, refund="50%")])
    assert "billing 2.9 (by the weights" in result["ledger"]["entries"][0]["arithmetic"][1]
    assert cluster.usage()["alice"] == pytest.approx(cost / 2, abs=0.01)


@pytest.mark.one_version
def test_a_job_that_ran_across_restarts(cluster):
    add_physics(cluster, "alice")
    job = cluster.submit("alice", "-c 16")
    cluster.await_job(job, "RUNNING")
    cluster.finished("root", script="sleep 6")  # longer than a first tick may follow slurmctld's start
    cluster.restart()
    for _ in range(2):
        cluster.reconfigure(cluster.read(CONF) + "#\n")
    cluster.cancel(job)
    cost = cluster.usage()["alice"]
    result = cluster.settled([refund(job, refund="50%")])
    assert 0.999 < decay_in(result) <= 1
    assert cluster.usage()["alice"] == pytest.approx(cost / 2, rel=0.0004)


@pytest.mark.usually_on("24.11", "newest")
def test_whose_job_it_is(cluster):
    cluster.sacctmgr("add qos brief", "add account physics,chemistry qos=normal,brief")
    cluster.sacctmgr("add user alice,bob,dave account=physics", "add user carol account=chemistry")
    options = {"alice": "", "bob": "-q brief", "carol": "", "dave": ""}
    jobs = {user: cluster.submit(user, f"-c 4 {more}", "sleep 2") for user, more in options.items()}
    for job in jobs.values():
        cluster.await_accounting(job)
    before = cluster.usage()

    assert "is alice's, not bob's" in cluster.settle([refund(jobs["alice"], user="bob")])["msg"]
    (entry,) = cluster.settled([refund(jobs["alice"], user="Alice")], check=True)["ledger"]["entries"]
    assert (entry["user"], entry["account"]) == ("alice", "physics")

    cluster.sacctmgr("delete user alice,carol", "delete account chemistry")
    cluster.sacctmgr("modify account physics set qos=normal", "delete qos brief")
    cluster.wait("slurmctld to hear of it", "! scontrol show assoc_mgr flags=qos | grep -q QOS=brief")
    entries = [refund(jobs[user], user) for user in ("alice", "bob", "carol")]
    advice = [problem["message"].partition("instead: ")[2] for problem in cluster.settle(entries)["problems"]]
    cluster.settled([entries[0], *(yaml.safe_load(text.replace("PARENT", "root")) for text in advice)])
    assert raw_usage(cluster, "bob", "physics", "root") == [0, round(before["dave"]), round(before["dave"])]

    # Dave's job becomes one of another cluster in a federation, where a job's id starts with its cluster's number.
    cluster.sacctmgr("add cluster other", "add federation both clusters=phoebe,other")
    foreign = (2 << 26) + 1
    move = f"INSERT INTO other_job_table SELECT * FROM phoebe_job_table WHERE id_job = {jobs['dave']}; "
    move += f"UPDATE other_job_table SET id_job = {foreign}"
    cluster.run(["mariadb", "--no-defaults", "--skip-ssl", "slurm_acct_db", "-e", move])
    cluster.write(CONF, cluster.read(CONF) + "FederationParameters=fed_display\n")
    assert cluster.run(f"sacct -DanXP -j {foreign} -o cluster").stdout.split() == ["other"]
    assert "accounting has no job" in cluster.settle([refund(foreign)], check=True)["msg"]

"""Protected GPUs, with real jobs on two nodes of four GPUs."""

import pytest
from support.cluster import CONF, notices
from support.gpus import BALANCER, PREEMPTION, SHARDS, TOP, VICTIM, Lab, protected
from support.node_limits import limited

# A job that has preempted does so again after the sum of these. That also ends a victim's grace time, which Slurm
# otherwise checks every 30 s.
QUICK_RETRY = ["KillWait=1", "MessageTimeout=6"]


@pytest.fixture
def lab(start):
    return Lab(start(settings=PREEMPTION))


def test_switching_on_a_full_cluster_and_off_again(lab):
    cluster = lab.cluster
    cluster.write("/site", "#!/bin/sh\necho $SLURM_JOB_ID >>/tmp/site.log\n")
    cluster.run("chmod 755 /site")
    cluster.reconfigure(cluster.read(CONF) + "PrologSlurmctld=/site\n")
    cluster.apply(base := {**protected(), "protected_gpus": None, "qos": {"shared": {}}})
    before = cluster.policy()
    jobs = lab.run("alice", *["-G1"] * 7, "-G1 --no-requeue", "")
    # With its better fairshare, this job would preempt any that was not yet protected.
    newcomer, greedy = cluster.submit("bob", "-G1"), cluster.submit("carol", "-G3")
    cluster.run(f"scontrol update JobId={newcomer},{greedy} Nice=-100000")
    result = cluster.converge(policy := {**protected(), "qos": {"shared": {}}})
    assert [command.split()[-1] for command in result["commands"][1:]] == [
        "reconfigure",
        "protect",
        "PreemptMode=within,requeue",
    ]
    assert f"Start {BALANCER}" in notices(result)
    assert "QOS shared allows jobs without GPUs and protected jobs of any size" in notices(result)
    assert cluster.queue("%Q", "-t RUNNING") == [TOP] * 9
    assert cluster.preview({**base}, request={"parts": ["policy"]})["changes"] == []

    assert f"job {jobs[7]} of alice: would go to band victim" in cluster.run([BALANCER, "--once", "--dry-run"]).stdout
    status = cluster.run([BALANCER, "status"], user="bob").stdout.splitlines()
    assert status[1].split() == ["alice", "2", "8", "2", "6", "0", *jobs[7:2:-1]]
    assert cluster.queue("%Q", "-t RUNNING") == [TOP] * 9
    lab.start_balancer()
    cluster.await_job(newcomer, f"RUNNING {TOP}", "%T %Q")
    assert [cluster.job(jobs[7]), cluster.job(greedy)] == ["PREEMPTED", "PENDING"]
    assert f"job {jobs[7]} of alice: to band victim: victim for job {newcomer} of bob" in lab.log()
    assert "another copy is active" in cluster.run([BALANCER, "--once"], check=False).stderr
    cluster.wait("the site's hook", f"grep -qx {newcomer} /tmp/site.log", 10)
    assert cluster.preview(policy)["changes"] == []

    cluster.converge(base)
    assert (cluster.policy(), cluster.installed()) == (before, [])
    lab.await_end_of_balancer()
    assert not lab.is_postponed(greedy)
    assert len(cluster.queue("%i", "-t RUNNING")) == 9
    assert cluster.job(greedy, "%Q") == cluster.run(f"sprio -h -j {greedy} -o %Y").stdout.strip() != "1000"
    assert all(int(priority) < 10**6 for priority in cluster.queue("%Q"))


@pytest.mark.usually_on("22.05", "newest")
def test_the_hook_works_without_a_restart_and_goes_without_one(lab):
    cluster = lab.cluster
    cluster.converge(protected())
    lab.run("alice", "-G1 --array=1-2", "-G1 : -G1")
    cluster.await_queue([TOP] * 4, "%Q")
    # The hook's line alone is lost, and slurmctld starts without it.
    cluster.write(CONF, "".join(line for line in cluster.read(CONF).splitlines(True) if "/PrologSlurmctld" not in line))
    cluster.restart()
    cluster.converge(protected())
    lab.run("alice", "")
    cluster.await_queue([TOP] * 5, "%Q")
    cluster.converge({**protected(), "protected_gpus": None})
    assert cluster.run("srun -D/ echo ran", user="alice").stdout == "ran\n"


@pytest.mark.one_version
def test_the_qos_stops_preempting_before_the_hook_goes_even_if_it_goes_too(lab):
    before = lab.cluster.policy()
    lab.cluster.apply(protected())
    first, second, *_ = lab.cluster.converge({})["commands"]
    assert (first.split()[-1], second) == ("PreemptMode=cluster", "scontrol reconfigure")
    assert (lab.cluster.policy(), lab.cluster.installed()) == (before, [])


@pytest.mark.one_version
def test_who_is_the_victim_and_who_is_promoted(lab):
    cluster = lab.switch_on(users={"dave": 0})
    first, second, third = lab.run("alice", "--gres=gpu:1", "--gpus-per-node=1", "--gpus-per-task=1 -n1")
    array = lab.run("bob", "-G1 --array=1-5")
    # Bob has three unprotected GPUs and alice one. His last task has the array's own id.
    carol = lab.run("carol", "-G1", "-G1")
    assert lab.requeued() == array[3:]
    cluster.cancel(first)
    lab.run("dave", "-G1")
    cluster.cancel(*carol)
    lab.run("dave", "-G1", "-G1")
    # Alice's third job has been promoted, and dave has the most unprotected GPUs.
    *_, daves_last = sorted(cluster.queue("%i", "-u dave"), key=int)
    lab.run("carol", "-G1")
    assert lab.requeued() == sorted([*array[3:], daves_last])
    assert [cluster.job(job) for job in (second, third)] == ["RUNNING"] * 2


def _with_a_victim_to_be(lab):
    """No balancer runs. Bob waits for alice's younger job, which Slurm may not preempt yet. Gives both of hers."""
    policy = {**protected(interval=600), "qos": {"shared": {"preempt_exempt_time": "10:00"}}}
    lab.cluster.apply(policy)
    jobs = lab.run("alice", "-G2 -w gpu1", "-G2 -w gpu2")
    lab.run("carol", "-G2 -w gpu2")
    lab.cluster.submit("bob", "-G1 -w gpu2")
    lab.cluster.await_queue([TOP] * 3, "%Q", "-t RUNNING")
    return jobs


@pytest.mark.usually_on("22.05", "newest")
def test_a_victim_is_promoted_between_two_cycles(lab):
    older, younger = _with_a_victim_to_be(lab)
    lab.start_balancer()
    lab.cluster.await_job(younger, VICTIM, "%Q")
    lab.cluster.cancel(older)
    lab.cluster.await_job(younger, f"RUNNING {TOP}", "%T %Q")
    lab.stop_balancer()  # which does not take the rest of its interval


@pytest.mark.one_version
def test_a_job_that_is_promoted_while_the_balancer_decides_is_never_exposed(lab):
    cluster = lab.cluster
    older, younger = _with_a_victim_to_be(lab)
    assert f"job {younger} of alice: would go to band victim" in cluster.run([BALANCER, "--once", "--dry-run"]).stdout
    # The balancer reads the nodes after the queue. The older job ends right after both.
    cluster.write("/usr/bin/late", f'#!/bin/sh\n/tmp/sinfo "$@" && scancel {older}\n')
    cluster.run("cp /usr/bin/sinfo /tmp; chmod 755 /usr/bin/late; mv /usr/bin/late /usr/bin/sinfo")
    cluster.run([BALANCER, "--once"])
    assert older not in cluster.queue("%i", "-t RUNNING")
    assert cluster.job(younger, "%T %Q") == f"RUNNING {TOP}"
    assert f"set priority to {VICTIM}" not in cluster.read("/var/log/slurm/slurmctld.log")


@pytest.mark.usually_on("22.05", "newest")
def test_only_what_helps_is_preempted(start):
    nodes = [f"NodeName=gpu{n} Port=682{n} CPUs=16 RealMemory=65536 Gres=gpu:a:2,gpu:b:2 Features=f{n}" for n in (1, 2)]
    gres = "Name=gpu Type=a File=/dev/gpu[0-1]\nName=gpu Type=b File=/dev/gpu[2-3]\n"
    lab = Lab(start(settings=[*PREEMPTION, *nodes], gres=gres))
    policy = protected()
    policy["accounts"]["lab"]["users"] = {"alice": {}, "bob": {}, "carol": {}, "dave": {"max_jobs": 0}}
    cluster = lab.switch_on(policy)
    _, on_b = lab.run("alice", "-w gpu1 --gres=gpu:a:2 --mem=40G", "-w gpu1 --gres=gpu:b:2")
    lab.run("alice", "-w gpu2 --gres=gpu:a:2")
    untyped = lab.run("alice", "-w gpu2 -G1", "-w gpu2 -G1")  # these get type b
    waiting = [
        cluster.submit("bob", "-H -G1"),
        cluster.submit("bob", f"-G1 -d afterok:{on_b}"),
        cluster.submit("bob", "-G1 --begin=now+1hour"),
        cluster.submit("bob", "-G3"),
        cluster.submit("bob", "-G1 -p gpu1 --mem=30G"),
        cluster.submit("bob", "--gres=gpu:a:1 -C f1"),
        cluster.submit("bob", "--gres=gpu:a:1 -x gpu2"),
        cluster.submit("dave", "-G1"),
    ]
    cluster.wait(
        "their ranks", f"[ $(squeue -h -o %Q -j {','.join(waiting[1:])} | grep -cE '^(1000|4294934528)$') = 7 ]"
    )
    assert lab.requeued() == []
    cluster.run(["scancel", *waiting[4:7]])
    lab.run("carol", "--gres=gpu:b:1")
    assert lab.requeued() == untyped[1:], lab.log()
    lab.run("bob", "-p gpu1 -G2")
    assert lab.requeued() == sorted([on_b, untyped[1]])


@pytest.mark.one_version
def test_equal_shares_ranks_and_what_users_can_do(lab):
    policy = protected(default="equal")
    policy["accounts"]["lab"]["qos"] = ["shared", "normal"]
    assert "may also use QOS normal" in notices(lab.cluster.preview(policy))
    cluster = lab.switch_on(policy)
    (other,) = lab.run("alice", "-G1 --qos=normal")
    jobs = lab.run("alice", "-G3", "-G2", "-G2")  # a lone user fills the cluster
    plain = lab.run("alice", "")
    for change in (
        "hold {}",
        "update JobId={} Nice=5000",
        "update JobId={} Comment=protected",
        "update JobId={} QOS=normal",
    ):
        for job in (jobs[0], jobs[2], *plain):
            cluster.run(f"scontrol {change.format(job)}", user="alice", check=False)
    cluster.await_queue([TOP] * 4, "%Q", "-q shared")
    # Her GPU under the other QOS counts, so with four each, her two jobs of two GPUs are unprotected.
    lab.run("bob", "-G1", "-G2")
    assert lab.requeued() == jobs[1:]
    assert [cluster.job(job) for job in (other, jobs[0], *plain)] == ["RUNNING"] * 3

    ranked = [cluster.submit(user, "-G4") for user in ("alice", "bob", "carol")]
    own = cluster.submit("carol", "--begin=now+1hour")
    cluster.await_queue(
        [f"{job} {rank}" for job, rank in zip(ranked, (996, 997, 1000))], "%i %Q", f"-j {','.join(ranked)}"
    )
    cluster.run(f"scontrol update JobId={ranked[0]} QOS=normal", user="alice")
    cluster.wait("the balancer", f'grep -q "job {ranked[0]} of alice: to band Slurm\'s own" /tmp/balancer.log')
    cluster.wait("Slurm's own priority", f"[ $(squeue -h -j {ranked[0]} -o %Q) != 996 ]")
    assert f"job {own} " not in lab.log()


@pytest.mark.one_version
def test_no_protected_job_goes_with_the_service_dead_or_slurmctld_restarting(lab):
    cluster = lab.switch_on(
        victim_seconds=1, policy={**protected(), "qos": {"shared": {"preempt_exempt_time": "1:00"}}}
    )
    jobs = lab.run("alice", "-G2 -w gpu1", "-G2 -w gpu1", "-G2", "-G2")
    waiting = cluster.submit("bob", "-G1")
    cluster.wait("the report", f"grep -q 'warning: victim {jobs[3]} has not left for job {waiting}' /tmp/balancer.log")
    cluster.await_queue([TOP] * 4, "%Q", "-t RUNNING")
    lab.stop_balancer("KILL")
    cluster.run([BALANCER, "--once"])
    assert cluster.job(jobs[3], "%Q") != TOP
    cluster.run([BALANCER, "protect"])  # as the unit's stop hook does

    cluster.converge({**protected(), "qos": {"shared": {"preempt_exempt_time": "0:02"}}})
    cluster.restart()
    cluster.cancel(jobs[0])
    cluster.await_job(waiting, f"RUNNING {TOP}", "%T %Q")
    # These have the best priority that a pending job can have. Once Slurm has tried them, nothing has given way.
    eager = [cluster.submit(user, "-G2") for user in ("carol", "dave")]
    cluster.run(f"scontrol update JobId={','.join(eager)} Priority={TOP}")
    cluster.wait("the exempt time", f"[ $(squeue -h -j {waiting} -o %M | tr -d :) -gt 3 ]")
    cluster.await_job(eager[0], "PENDING Resources", "%T %r")
    assert (lab.requeued(), sorted(cluster.queue("%i", "-t RUNNING"))) == ([], sorted([*jobs[1:], waiting]))


@pytest.mark.usually_on("24.11", "newest")
def test_with_node_limits_and_a_grace_time(start):
    lab = Lab(start(settings=[*PREEMPTION, *QUICK_RETRY]))
    policy = limited(protected(users={"bob": 4, "carol": 0}), partitions=["gpu"])
    policy["qos"]["shared"]["grace_time"] = "2"
    cluster = lab.switch_on(policy)
    lab.run("bob", "-G3 -w gpu1")
    victim, *_ = lab.run("carol", "-G3 -w gpu2", "-G1 -w gpu1")
    lab.run("alice", "-G1")
    # Carol's latest job is on the node where bob is at his limit.
    lab.run("bob", "-G1")
    assert lab.requeued() == [victim]
    cluster.await_queue([TOP] * 4, "%Q", "-t RUNNING")


@pytest.mark.usually_on("24.11", "newest")
def test_a_held_array_goes_on_and_jobs_beyond_the_allowance_start_when_there_is_room(lab):
    cluster = lab.switch_on()
    array = cluster.submit("alice", "-G1 --array=0-9%2")
    cluster.await_queue([f"{array}_0 {TOP}", f"{array}_1 {TOP}"], "%i %Q", "-t RUNNING")
    bobs = lab.run("bob", "-G1 --array=1-6")
    greedy, later = cluster.submit("bob", "-G1 --array=1-3"), cluster.submit("bob", "-G1 --begin=now+1hour")
    own_time = cluster.job(later, "%S")
    lab.await_postponed(greedy)
    cluster.wait("the exempt time", f"[ $(squeue -h -j {bobs[-1]} -o %M | tr -d :) -gt 2 ]")

    # Without the balancer, her tasks stay at priority 0 for as long as Slurm needs to try bob's.
    lab.stop_balancer("KILL")
    cluster.run(f"scontrol hold {array}", user="alice")
    lab.await_scheduler()
    assert (cluster.queue("%Q", "-t RUNNING -u alice"), lab.requeued()) == (["0"] * 2, [])
    lab.start_balancer()
    cluster.await_queue([TOP] * 8, "%Q", "-t RUNNING")
    assert set(cluster.queue("%r", "-t PENDING -u alice")) == {"JobHeldUser"}

    cluster.run(["scancel", bobs[0]])
    cluster.await_job(f"{greedy}_1", "RUNNING")
    lab.await_postponed(f"{greedy}_2")
    lab.stop_balancer()
    assert (lab.is_postponed(f"{greedy}_2"), cluster.job(later, "%S")) == (False, own_time)


@pytest.mark.only_on("24.11", "newest")  # 22.05 gives a job a whole GPU although its shards are in use
def test_shards_count_as_the_gpus_that_they_occupy(start):
    lab = Lab(start(settings=[*SHARDS["settings"], *QUICK_RETRY], gres=SHARDS["gres"]))
    cluster = lab.switch_on()
    lab.run("carol", "-G2 -w gpu2")
    lab.run("dave", "-G2 -w gpu2")
    tasks = lab.run("alice", "--gres=shard:2 --array=1-8")
    status = [line.split()[:5] for line in cluster.run([BALANCER, "status"]).stdout.splitlines()]
    assert ["alice", "2", "4", "2", "2"] in status
    sharing = {task: cluster.run(f"scontrol -d show job {task} | grep -o ' GRES=shard.*'").stdout for task in tasks}
    lab.run("bob", "-G1")
    gone = lab.requeued()
    assert (len(gone), len({sharing[task] for task in gone}), tasks[0] in gone) == (2, 1, False)
    # A part of a GPU takes one victim, and not all of that GPU's jobs.
    lab.run("bob", "--gres=shard:2")
    assert len(lab.requeued()) == 3


@pytest.mark.usually_on("24.11", "newest")
def test_the_jobs_in_the_way_are_named(lab):
    cluster = lab.switch_on()
    (cpus,) = lab.run("alice", "-c16 -w gpu1")
    (memory,) = lab.run("carol", "-G1 --mem=0 -w gpu2")
    waiting = cluster.submit("bob", "-G1")
    remark = (
        f"Job {waiting} of bob is within the allowance, and waits: gpu1 has the GPUs, but not the CPUs, held by job "
        f"{cpus} of alice; gpu2 has the GPUs, but not the memory, held by job {memory} of carol."
    )
    assert remark in cluster.run([BALANCER, "status"], user="bob").stdout
    cluster.wait("the log", f"grep -qF '{remark}' /tmp/balancer.log")

    cluster.run(["scancel", waiting, memory])
    (owner,) = lab.run("carol", "-G1 --exclusive=user -w gpu2")
    cluster.submit("bob", "-G1")
    assert f"not the exclusive use, held by job {owner} of carol" in cluster.run([BALANCER, "status"]).stdout
    fenced = {"min_tres_per_job": {"gres/gpu": 1}, "max_tres_per_node": {"cpu": 8, "mem": "32G"}}
    assert "never preempted" not in notices(cluster.preview({**protected(), "qos": {"shared": fenced}}))


@pytest.mark.usually_on("24.11", "newest")
def test_small_jobs_do_not_pass_an_entitled_job_without_end(lab):
    cluster = lab.switch_on(users={"alice": 4}, reserve_seconds=0)
    (first,) = lab.run("bob", "-G1 -w gpu1")
    (second,) = lab.run("carol", "-G1 -w gpu2")
    large = cluster.submit("alice", "--gres=gpu:4")
    cluster.wait("its rank", f"grep -q 'job {large} of alice: to band entitled' /tmp/balancer.log")
    lab.await_scheduler()
    assert lab.reserved() == []
    (passer,) = lab.run("dave", "-G1 -w gpu1")
    cluster.wait("the reservation", "scontrol show reservation | grep -q Nodes=")
    (node,) = lab.reserved()
    assert f"keeps {node} free" in cluster.run([BALANCER, "status"], user="bob").stdout

    # The node stays free through a crash, also of jobs within the allowance. The other node is for everybody.
    lab.stop_balancer("KILL")
    lab.start_balancer()
    later = cluster.submit("carol", f"-G1 -w {node}")
    lab.run("bob", "-G1")
    lab.await_scheduler()
    assert (cluster.job(later), lab.reserved()) == ("PENDING", [node])

    # The job starts after the balancer has read the queue, and before it reads the nodes. That is no lack of room.
    until_it_runs = f"until squeue -hj {large} -t R | grep -q .; do sleep 0.1; done"
    late = f'#!/bin/sh\nscontrol show reservation | grep -q Nodes= || {until_it_runs}\nexec /tmp/sinfo "$@"\n'
    cluster.write("/usr/bin/late", late)
    cluster.run("cp /usr/bin/sinfo /tmp; chmod 755 /usr/bin/late; mv /usr/bin/late /usr/bin/sinfo")
    cluster.run(["scancel", *{"gpu1": [first, passer], "gpu2": [second]}[node]])
    cluster.await_job(large, f"RUNNING {node}", "%T %N")
    assert (lab.requeued(), lab.reserved()) == ([], [])
    lab.stop_balancer()
    assert cluster.read("/var/log/slurm/slurmctld.log").count("Created reservation") == 1


@pytest.mark.one_version
def test_the_preflight_names_what_slurm_conf_lacks(cluster):
    said = cluster.refused(protected())
    assert ["PreemptType=preempt/qos" in said, "PreemptMode=REQUEUE" in said, cluster.installed()] == [True, True, []]

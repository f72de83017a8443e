"""Switching node limits on weakens no rule of the site's own."""

import re

import pytest
from slurm_sandbox.host import wait_for
from support.cluster import CONF, notices
from support.dates import await_time, soon
from support.examples import blocks
from support.node_limits import LUA, RUNNING, USERS, held, limited, refusal

SITE = "/etc/slurm/job_submit.site.lua"
RULES = """
function slurm_job_submit(job, partitions)
    if job.partition == "gpu" and not job.tres_per_node then
        slurm.log_user("gpu is for jobs with GPUs")
        return slurm.ERROR
    end
    if job.name == "broken" then error("oops") end
    if job.name == "silent" then return end
    if job.name == "look" then
        local names, queued = {}, 0
        for name in pairs(partitions) do table.insert(names, name) end
        table.sort(names)
        for _, other in pairs(slurm.jobs) do
            if other.partition == "gpu" then queued = queued + 1 end
        end
        slurm.log_user("%s", "sees " .. table.concat(names, " ") .. ", and in gpu " .. queued .. " jobs")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end

function slurm_job_modify(job, record, partitions, uid)
    if record.partition == "gpu" and job.comment == "forbidden" then return slurm.ERROR end
    if job.partition == "gpu_int" then return slurm.ERROR end
    if job.comment == "broken" then error("oops") end
    if job.comment == "as new" then return slurm_job_submit(job, partitions, uid) end
    return slurm.SUCCESS
end

return slurm.SUCCESS
"""


def answer(cluster, command):
    """Whether a command of alice's succeeds, and the site's words in what Slurm says."""
    done = cluster.run(f"cd /tmp; {command}", user="alice", check=False)
    return done.returncode == 0, re.findall(r"gpu is for jobs with GPUs|oops|sees .* jobs", done.stderr)[:1]


@pytest.mark.usually_on("24.11", "newest")
def test_the_sites_script_decides_as_it_does_without_limits(cluster):
    cluster.write(LUA, RULES)
    cluster.reconfigure(cluster.read(CONF) + "JobSubmitPlugins=lua\n")
    cluster.apply(USERS)
    job, elsewhere = cluster.submit("alice", "-H -p gpu --gres=gpu:1"), cluster.submit("alice", "-H -p gpu1")

    def answers(gpu, gpu_int):
        updates = ("Comment=forbidden", "Comment=fine", "Comment=broken", f"Partition={gpu_int}")
        commands = [
            *(f"sbatch --test-only -p {gpu} {more} --wrap=true" for more in ("", "--gres=gpu:1")),
            *(f"sbatch --test-only -J {name} --wrap=true" for name in ("silent", "broken")),
            *(f"scontrol update JobId={job} {update}" for update in updates),
            f"scontrol update JobId={elsewhere} Comment='as new'",
        ]
        # Slurm renews slurm.jobs only if a job has changed in a later second than the last time.
        seen = (False, ["sees gpu gpu1 gpu2 gpu_int, and in gpu 1 jobs"])
        look = f"scontrol update JobId={job} Comment=fine; sbatch --test-only -J look --wrap=true"
        wait_for(f"the script to say that it {seen[1][0]}", lambda: answer(cluster, look) == seen, 20)
        return [answer(cluster, command) for command in commands]

    alone = answers("gpu", "gpu_int")
    takes_errors = cluster.version < "26.05"
    assert [ok for ok, _ in alone] == [False, True, True, takes_errors, False, True, takes_errors, False, True]
    cluster.converge(limited())
    assert cluster.job(job, "%P") == "gpu@gpu1,gpu@gpu2"
    for names in (("gpu", "gpu_int"), ("gpu@gpu1", "gpu_int@gpu2"), ("gpu@gpu1,gpu@gpu2", "gpu_int@gpu1,gpu_int")):
        assert answers(*names) == alone
    assert [cluster.job(elsewhere, "%P"), held(cluster, "-p gpu@gpu2 --gres=gpu:1")] == ["gpu1", "gpu@gpu2"]
    assert "at most 3" in refusal(cluster, "-J broken -G4")
    if takes_errors:
        assert held(cluster, "-J broken") == "gpu@gpu1,gpu@gpu2"
    assert "job_submit.site.lua:7: oops" in cluster.read("/var/log/slurm/slurmctld.log")

    # A script that slurmctld cannot read is not one without rules.
    cluster.run(f"chmod 600 {SITE}; touch -d '+1 minute' {LUA}")
    assert "gpu is for jobs with GPUs" in refusal(cluster, "-p gpu")
    assert f"SlurmUser slurm cannot read {SITE}" in cluster.refused(limited())

    # A script that is put over ours becomes the site's, and the earlier one is not lost.
    cluster.run(f"chmod 644 {SITE}")
    cluster.write(LUA, newer := RULES.replace("oops", "again"))
    cluster.converge(limited())
    assert [cluster.read(SITE), cluster.read(f"{SITE}.1")] == [newer, RULES]


def test_the_manuals_commands_reach_the_routed_jobs(cluster):
    said = notices(cluster.converge(limited(partitions=["gpu"])))
    (block,) = blocks("docs/node-limits.md", "sh")
    names, listing, cancel, accounting, down = (line.partition("  #")[0].strip() for line in block.splitlines())
    assert [line for line in (names, cancel, accounting, down) if line not in said] == []

    def typed(command):
        return cluster.run(f"set -e; {names}; {command}").stdout

    other = cluster.submit("bob", "-p gpu1")
    array = cluster.submit("alice", "-G3 -a 1-4")
    cluster.await_queue(["bob", "alice", "alice"], "%u", RUNNING)
    assert {line.split()[3] for line in typed(listing).splitlines()[1:]} == {"alice"}
    cluster.wait("accounting", f"{names}; [ $({accounting} -anX -s R -o jobid | grep -c {array}_) = 2 ]")

    typed(down)
    waiting = cluster.submit("bob")
    cluster.await_job(waiting, "gpu@gpu1,gpu@gpu2 PartitionDown", "%P %r")
    assert cluster.preview(limited(partitions=["gpu"]))["notices"] == []
    typed(down.replace("DOWN", "UP"))
    cluster.await_job(waiting, "RUNNING")
    typed(cancel)
    cluster.await_queue([other], "%i")


@pytest.mark.usually_on("24.11", "newest")
def test_a_change_to_the_shared_partition_alone_holds_for_new_jobs(cluster):
    accounts = {"physics": {"users": ["alice"]}, "other": {"users": ["bob"]}}
    cluster.converge(policy := limited({"accounts": accounts}, partitions=["gpu"]))
    both = "gpu@gpu1,gpu@gpu2"
    for change, undo, options, error in (
        ("AllowAccounts=other", "AllowAccounts=ALL", "", "ccount"),
        ("AllowGroups=bob", "AllowGroups=ALL", "", "group"),
        ("DenyQos=normal", "DenyQos=", "", "qos"),
        ("MaxTime=10", "MaxTime=7-0", "-t 11", "time limit"),
        ("ReqResv=YES", "ReqResv=NO", "", "denied"),
        ("State=DRAIN", "State=UP", "", "not available"),
    ):
        cluster.run(f"scontrol update PartitionName=gpu {change}")
        for name in ("gpu", "gpu@gpu1"):
            assert error in refusal(cluster, f"-p {name} {options}"), change
        assert f" {change.partition('=')[0]}. " in notices(cluster.preview(policy)), change
        cluster.run(f"scontrol update PartitionName=gpu {undo}")
        assert held(cluster, options) == both, undo

    cluster.run("scontrol update PartitionName=gpu Nodes=gpu2")
    assert held(cluster, "") == "gpu@gpu2"
    cluster.run("scontrol update PartitionName=gpu Nodes=gpu[1-2] State=DOWN")
    waiting = cluster.submit("alice")
    cluster.await_job(waiting, "gpu PartitionDown", "%P %r")
    result = cluster.converge(policy)
    assert (result["changed"], "new jobs stay in gpu, without the node limit" in notices(result)) == (False, True)

    # The same holds for an edit of the line, until a run has copied it.
    cluster.run(f"scontrol hold {waiting}")
    cluster.reconfigure(cluster.read(CONF).replace("Name=gpu Nodes", "Name=gpu AllowAccounts=physics Nodes"))
    assert ("ccount" in refusal(cluster, "", "bob"), held(cluster, "")) == (True, "gpu")
    cluster.converge(policy)
    assert ("ccount" in refusal(cluster, "", "bob"), cluster.job(waiting, "%P")) == (True, both)


@pytest.mark.usually_on("24.11", "newest")
def test_reservations_and_associations_on_the_shared_partition(cluster):
    alice = {"alice": {"partitions": {"gpu": {"max_tres_per_job": {"cpu": 1}}}}}
    accounts = {"physics": {"users": ["alice", "bob"]}, "other": {"users": alice}}
    base = {"accounts": accounts, "users": {"alice": {"default_account": "physics"}}}
    cluster.converge(limited(base, accept=["partition_associations"]))
    assert held(cluster, "-A other -p gpu@gpu1") == "gpu"
    job = cluster.submit("alice", "-H")
    cluster.run(f"scontrol update JobId={job} Account=other", user="alice")
    assert cluster.job(job, "%a %P") == "other gpu"
    cluster.run(f"scontrol update JobId={job} Partition=gpu@gpu2", user="alice")
    assert cluster.job(job, "%P") == "gpu"

    create = "scontrol create reservation StartTime=now Duration=60 Users=alice"
    cluster.run(f"{create} Reservation=whole PartitionName=gpu_int Nodes=ALL Flags=PART_NODES")
    outside, inside = cluster.submit("bob", "-p gpu_int -t 5"), cluster.submit("alice", "--reservation=whole -t 5")
    cluster.await_queue([f"{inside} RUNNING", f"{outside} PENDING"], "%i %T", f"-j {inside},{outside}")
    cluster.cancel(inside, outside)
    # Slurm renews Lua's copy of the reservations only after a change in a later second than the last that it copied.
    await_time(soon(1))
    cluster.run("scontrol delete reservation=whole")
    cluster.run(f"{create} Reservation=one PartitionName=gpu_int Nodes=gpu2")
    cluster.run(f"{create} Reservation=two PartitionName=gpu1 Nodes=gpu1")
    cluster.await_job(cluster.submit("alice", "--reservation=one -t 5"), "RUNNING gpu_int@gpu2", "%T %P")
    assert set(held(cluster, "--reservation=one,two -t 5").split(",")) == {"gpu_int@gpu1", "gpu_int@gpu2", "gpu1"}

    cluster.run("scancel -u alice; scontrol update Reservation=two PartitionName=gpu@gpu1")
    cluster.await_queue([], "%i")
    assert "stay for the reservations two," in notices(cluster.converge(base))
    assert "PartitionName=gpu@gpu1" in cluster.run("scontrol show reservation two").stdout


@pytest.mark.only_on("newest")
def test_a_reservation_that_admits_by_partition_is_named_until_it_is_mended(cluster):
    cluster.apply(USERS)
    for name, node, allowed in (("only", "gpu1", "gpu"), ("never", "gpu2", "-gpu")):
        times = "StartTime=now Duration=60"
        cluster.run(f"scontrol create reservation={name} {times} Nodes={node} Users=alice AllowedPartitions={allowed}")

    def admitted():
        submit = "sbatch --test-only -p gpu -t 5 --wrap=true --reservation"
        return [name for name in ("only", "never") if answer(cluster, f"{submit}={name}")[0]]

    assert admitted() == ["only"]
    cures = re.findall(r"`(scontrol update ReservationName=.*)`", notices(cluster.converge(limited())))
    assert (len(cures), admitted()) == (2, ["never"])
    for cure in cures:
        cluster.run(cure)
    assert (notices(cluster.preview(limited())), admitted()) == ("", ["only"])
    assert "stay for the reservations only, never," in notices(cluster.converge(USERS))
    for name, sign in (("only", "-"), ("never", "+")):
        cluster.run(f"scontrol update ReservationName={name} AllowedPartitions{sign}=gpu@gpu1,gpu@gpu2")
    cluster.converge(USERS)
    assert ("@" in cluster.read(CONF), admitted()) == (False, ["only"])


@pytest.mark.one_version
@pytest.mark.only_on("24.11", "newest")
def test_the_plan_names_what_else_depends_on_the_partition(start):
    cluster = start(
        settings=[
            "Epilog=/bin/true",
            "TaskEpilog=/bin/true",
            "JobSubmitPlugins=all_partitions,defaults",
            "SchedulerParameters=sched_interval=1,bf_max_job_user_part=5",
            "PriorityWeightTRES=CPU=1000",
            "PartitionName=gpu_int Nodes=gpu[1-2] LLN=YES MaxCPUsPerNode=8",
            "PartitionName=gpu1 Nodes=gpu1 Alternate=gpu",
        ]
    )
    base = {**USERS, "qos": {"half": {"flags": ["Relative"], "max_tres_per_job": {"cpu": 50}}}}
    base["partitions"] = {"gpu2": {"qos": "half"}}
    said = notices(cluster.converge(limited(base)))
    expected = (
        "Epilog=/bin/true, TaskEpilog=/bin/true can get a job's partition as SHARED@NODE",
        "SchedulerParameters has bf_max_job_user_part,",
        "PriorityWeightTRES weighs",
        "Slurm counts MaxCPUsPerNode of gpu_int separately",
        "routed from gpu_int starts on any node",
        "from gpu1 to the Alternate gpu have no node limit",
    )
    assert [text for text in expected if text not in said] == []
    assert "job_submit plugin" not in said
    assert set(held(cluster, "-G4").split(",")) == {"gpu1", "gpu2"}

    # Percentages of a partition are not copied as amounts.
    cluster.run("scancel -u alice")
    assert "cannot be kept from a QOS that is Relative" in cluster.refused(limited(base, partitions=["gpu2"]))
    cluster.converge(limited(base, partitions=["gpu2"], accept=["partition_qos"]))
    assert cluster.show("qos node@gpu2 format=MaxTRES,MaxTRESPU") == ["|gres/gpu=3"]

"""Each user holds at most three GPUs on each node, and goes on typing `-p gpu`."""

import re

import pytest
from support.cluster import CLOUD, CONF, notices
from support.node_limits import LUA, RUNNING, USERS, held, limited, refusal


def drain(cluster):
    cluster.run("scancel $(squeue -h -o %A)")
    cluster.await_queue([], "%i")


def test_eight_jobs_run_three_and_three(cluster):
    cluster.apply(USERS)
    before = cluster.policy()
    result = cluster.converge(limited())
    assert "Jobs in gpu1, gpu2 run on the same nodes" in notices(result)
    assert "New jobs of several nodes are rejected in gpu, gpu_int" in notices(result)
    assert notices(cluster.preview(limited())) == ""
    for options in ("-p gpu", "-p gpu_int", "-p gpu,gpu_int", ""):
        for _ in range(2):
            cluster.submit("alice", f"{options} --gres=gpu:1")
    three_each = ["alice gpu1", "alice gpu2"] * 3
    cluster.await_queue(three_each, "%u %N", RUNNING)
    cluster.submit("bob", "--gpus=1 --array=1-3")
    cluster.await_queue([*three_each, "bob gpu1", "bob gpu2"], "%u %N", RUNNING)
    cluster.run("scancel -u bob")
    cluster.cancel(*cluster.queue("%i", f"-u alice {RUNNING}")[:2])
    cluster.await_queue(three_each, "%u %N")

    told = "In partition gpu, each user may hold at most 3 of gres/gpu on a node, and this job needs 4."
    for options in ("--gres=gpu:4", "--gpus=4", "--gpus-per-node=4", "-n2 --gpus-per-task=2", "--exclusive"):
        assert told in refusal(cluster, options)
    assert all(told in refusal(cluster, "--gres=gpu:4", command=f"{name} true") for name in ("srun", "salloc"))
    assert all("only jobs of one node" in refusal(cluster, options) for options in ("-N2", "-w gpu[1-2]", "-n20"))
    assert cluster.run("srun -D/ printenv SLURM_JOB_PARTITION", user="carol").stdout.startswith("gpu@gpu")
    assert [held(cluster, options) for options in ("-w gpu2", "-x gpu[2]", "-p gpu_int,gpu1", "-p gpu,gpu1 -G4")] == [
        "gpu@gpu2",
        "gpu@gpu1",
        "gpu_int@gpu1,gpu_int@gpu2,gpu1",
        "gpu1",
    ]
    job = cluster.submit("alice", "-H -p gpu1 -t 5")
    for change, partitions in (
        ("Partition=gpu_int", "gpu_int@gpu1,gpu_int@gpu2"),
        ("ReqNodeList=gpu2", "gpu_int@gpu2"),
    ):
        cluster.run(f"scontrol update JobId={job} {change}", user="alice")
        assert cluster.job(job, "%P") == partitions

    routed = cluster.submit("bob", "-H -G3")
    (said,) = cluster.preview(limited(max_tres_per_user={"gres/gpu": 2}))["impact"]
    assert (said["kind"], said["jobs"]) == ("stranded_jobs", [routed])

    large = cluster.submit("alice", "-H -p gpu1 -G4")
    assert cluster.run(f"scontrol update JobId={large} Partition=gpu", user="alice", check=False).returncode
    assert "node@gpu1" not in cluster.info()["qos"]
    drain(cluster)
    cluster.converge(USERS)
    assert (cluster.policy(), cluster.installed(), held(cluster, "-G4")) == (before, [], "gpu")


def test_both_switches_with_jobs_running_and_pending(cluster):
    cluster.apply(USERS)
    before = cluster.policy()
    old = [cluster.submit("alice", "-G4 -t 60 -w gpu1"), cluster.submit("bob", "-G4 -w gpu2")]
    cluster.await_queue(old, "%i", RUNNING)
    array, large = cluster.submit("carol", "-G1 -a 1-5 -w gpu2"), cluster.submit("bob", "-H -G4")
    whole = cluster.submit("bob", "-H --exclusive")
    plan_id = cluster.preview(limited(hold_back=True))["plan_id"]
    waiting = cluster.submit("alice", "-H -G1")
    assert "With hold_back" in cluster.preview(limited())["impact"][0]["message"]
    result = cluster.converge(limited(hold_back=True), plan_id=plan_id)
    assert [(one["kind"], one["users"], one["jobs"]) for one in result["impact"]] == [
        ("over_node_limit", ["alice"], old[:1]),
        ("over_node_limit", ["bob"], old[1:]),
    ]
    assert cluster.job(old[0], "%e") in result["impact"][0]["message"]
    assert set(re.findall(r"(\S+) of (\w+)", notices(result).partition("as submitted: ")[2])) == {
        (large, "bob"),
        (whole, "bob"),
    }
    assert [cluster.job(job, "%P") for job in (array, large, waiting)] == ["gpu@gpu2", "gpu", "gpu@gpu2"]
    assert held(cluster, "") == "gpu@gpu2"
    assert cluster.job(cluster.submit("alice", "-w gpu1"), "%P %E") == f"gpu@gpu1 afterany:{old[0]}(unfulfilled)"
    cluster.cancel(old[1])
    cluster.await_queue(["carol"] * 3, "%u", f"-u carol {RUNNING}")

    # Slurm kills a job when any partition that it was sent to goes, also one that it does not run in.
    mixed = cluster.submit("bob", "-p gpu1,gpu_int -w gpu1")
    cluster.await_job(mixed, "RUNNING gpu1", "%T %P")
    cluster.run(f"scontrol hold {array}_[4-5]")
    running = cluster.queue("%i", RUNNING)
    assert "take no new jobs, but stay" in notices(cluster.converge(USERS))
    assert (cluster.queue("%i", RUNNING), set(cluster.queue("%P", "-t PENDING"))) == (running, {"gpu"})
    assert (held(cluster, "-G4"), "not available" in refusal(cluster, "-p gpu@gpu1")) == ("gpu", True)
    cluster.cancel(array)
    assert f"stay for the jobs {mixed}:" in notices(cluster.converge(USERS))
    cluster.cancel(mixed)
    cluster.converge(USERS)
    assert (cluster.policy(), cluster.installed()) == (before, [])
    assert [cluster.job(job) for job in (old[0], large, waiting)] == ["RUNNING", "PENDING", "PENDING"]


def test_a_node_leaves_while_jobs_name_it(cluster):
    cluster.converge(limited())
    job = cluster.submit("alice", "-G1")
    cluster.await_job(job, "RUNNING gpu1", "%T %N")
    waiting = cluster.submit("alice", "-H")
    cluster.reconfigure(cluster.read(CONF).replace("gpu Nodes=gpu[1-2]", "gpu Nodes=gpu1"))
    cluster.converge(limited())
    assert [cluster.job(job), cluster.job(waiting, "%P"), cluster.partition("gpu@gpu2")["State"]] == [
        "RUNNING",
        "gpu@gpu1",
        "DRAIN",
    ]
    cluster.cancel(job)
    cluster.converge(limited())
    assert ("gpu@gpu2" in cluster.read(CONF), cluster.job(waiting)) == (False, "PENDING")


@pytest.mark.usually_on("24.11", "newest")
def test_generated_partitions_keep_what_the_shared_one_has(start):
    own = "DefaultTime=30 MaxTime=600 AllowAccounts=physics PriorityTier=5 GraceTime=7 TRESBillingWeights=CPU=2,Mem=1G"
    cluster = start(
        settings=[
            "PartitionName=DEFAULT DefMemPerCPU=100 PriorityJobFactor=3",
            f"PartitionName=lab Nodes=gpu[1-2] \\\n  {own}",
            "PartitionName=DEFAULT AllowGroups=root MaxTime=1",
            "EnforcePartLimits=ALL",
        ]
    )
    cluster.write(CONF, original := cluster.read(CONF).rstrip("\n"))
    base = {
        "qos": {"part": {"max_tres_per_job": {"cpu": 4}, "max_wall": "05:00:00"}, "no": {}},
        "accounts": {"physics": {"users": ["alice"]}, "other": {"users": ["bob"]}},
        "partitions": {"lab": {"qos": "part"}},
        "probes": [{"user": "alice", "partition": "lab", "gres": "gpu:3", "expect": "accepted"}],
    }
    cluster.converge(policy := limited(base, partitions=["lab"], max_tres_per_user="gres/gpu=3,mem=8G"))
    shared, clone = cluster.partition("lab"), cluster.partition("lab@gpu2")
    differing = {key for key in shared if shared[key] != clone[key]}
    assert differing == {"PartitionName", "Nodes", "QoS", "TotalCPUs", "TotalNodes", "TRES"}
    assert cluster.job(cluster.submit("alice", "-H -p lab -w gpu2"), "%l %m") == "30:00 100M"
    assert "QOSMaxCpuPerJob" in refusal(cluster, "-p lab -c5")
    assert "at most 8192 MB of mem" in refusal(cluster, "-p lab --mem=9G")
    assert all("ccount" in refusal(cluster, f"-p {name}", "bob") for name in ("lab", "lab@gpu1"))

    # Another owner has no say in the limits, but must not leave a way around its own rule.
    cluster.converge({"partitions": {"lab": {"deny_qos": ["no"]}}}, owner="second")
    assert cluster.partition("lab@gpu1")["DenyQos"] == "no"
    assert "one owner must have them all" in cluster.refused(limited({}), owner="second")
    cluster.converge({}, owner="second")
    assert cluster.preview(policy)["changes"] == []
    drain(cluster)
    cluster.converge({})
    assert cluster.read(CONF) == original


@pytest.mark.one_version
def test_each_cost_refuses_until_it_is_accepted(cluster):
    base = {
        "qos": {
            "total": {"max_tres_per_user": {"gres/gpu": 3}},
            "over": {"max_tres_per_user": {"gres/gpu": 8}, "flags": ["OverPartQOS"]},
            "part": {"grp_jobs": 50},
        },
        "accounts": {"physics": {"users": {"alice": {"qos": ["total"]}, "bob": {"partitions": ["gpu"]}, "dave": {}}}},
        "partitions": {"gpu_int": {"qos": "part"}},
    }
    base["accounts"]["physics"]["users"]["carol"] = {"qos": ["over"]}
    cluster.apply(base)
    wide = cluster.submit("dave", "-H -N2")
    said = cluster.refused(limited(base)).splitlines()[1:]
    costs = {
        "partition_associations": "bob in physics: an association on partition gpu",
        "partition_qos": "Partition gpu_int would lose grp_jobs of its QOS part",
        "per_user_total": "of QOS total for gres/gpu, so alice could hold more",
        "multi_node_jobs": f"dave would be locked out: they have such jobs ({wide})",
    }
    assert [text in line and f"add {cost} to" in line for line, (cost, text) in zip(said, costs.items())] == [True] * 4
    result = cluster.converge(limited(base, accept=list(costs)[:3], multi_node="unlimited"))
    assert "QOS over has OverPartQOS, so its max_tres_per_user beats the node limit. carol may" in notices(result)
    assert [held(cluster, "-G4", "bob"), held(cluster, "-N2 --gres=gpu:3", "dave")] == ["gpu", "gpu"]
    assert "at most 3" in refusal(cluster, "-N2 --gres=gpu:4", "dave")

    for entries, message in (
        ([{"partitions": ["gpus"], "max_tres_per_user": "cpu=1"}], "Did you mean gpu"),
        ([{"partitions": ["gpu"], "max_tres_per_user": "gres/gpu:x=1"}], "does not track"),
        ([{"partitions": [name], "max_tres_per_user": {"cpu": len(name)}} for name in ("gpu", "gpu1")], "one counter"),
    ):
        assert message in cluster.attempt({**base, "node_limits": entries}, check=True)["msg"]


@pytest.mark.one_version
@pytest.mark.parametrize("in_use", [True, False], ids=["in use", "unused"])
def test_the_sites_own_script(cluster, in_use):
    script = """
        function slurm_job_submit(job)
            if job.name == "bad" then slurm.log_user("not that name") return slurm.ERROR end
            if job.name == "short" then job.partition = "gpu_int" end
            return slurm.SUCCESS
        end
        function slurm_job_modify() return slurm.SUCCESS end
        return slurm.SUCCESS
    """
    cluster.write("/etc/slurm/rules", script)
    cluster.run(f"ln -s rules {LUA}")
    cluster.reconfigure(original := cluster.read(CONF) + f"JobSubmitPlugins={'lua' if in_use else 'defaults'}\n")
    cluster.converge(limited())
    assert held(cluster, "") == "gpu@gpu1,gpu@gpu2"
    assert held(cluster, "-J short").startswith("gpu_int@gpu1" if in_use else "gpu@gpu1")
    assert ("not that name" in refusal(cluster, "-J bad")) if in_use else held(cluster, "-J bad")
    cluster.converge(USERS)
    assert (cluster.read(CONF), cluster.run(f"readlink {LUA}").stdout, cluster.installed()) == (
        original,
        "rules\n",
        [LUA],
    )
    assert (set(cluster.queue("%P")), held(cluster, "-J short")) == (
        {"gpu", "gpu_int"} if in_use else {"gpu"},
        "gpu_int" if in_use else "gpu",
    )


@pytest.mark.usually_on("24.11", "newest")
def test_typed_gpus_on_unlike_nodes(start):
    cluster = start(
        settings=[
            "AccountingStorageTRES=gres/gpu,gres/gpu:a100",
            "NodeName=gpu1 Port=6821 CPUs=2 RealMemory=65536 Gres=gpu:t4:4",
            "NodeName=gpu2 Port=6822 CPUs=16 RealMemory=65536 Gres=gpu:a100:4",
        ],
        gres="NodeName=gpu1 Name=gpu Type=t4 File=/dev/gpu[0-3]\nNodeName=gpu2 Name=gpu Type=a100 File=/dev/gpu[0-3]\n",
    )
    cluster.converge(limited(max_tres_per_user={"gres/gpu:a100": 1}))
    assert "at most 1 of gres/gpu:a100" in refusal(cluster, "--gres=gpu:a100:2")
    first, second = (cluster.submit("alice", "--gres=gpu:a100:1") for _ in range(2))
    cluster.await_job(cluster.submit("alice", "--gres=gpu:t4:4"), "RUNNING gpu1", "%T %N")
    assert [cluster.job(first), cluster.job(second), held(cluster, "-c4")] == ["RUNNING", "PENDING", "gpu@gpu2"]
    cluster.cancel(first)
    cluster.await_job(second, "RUNNING gpu2", "%T %N")


@pytest.mark.usually_on("24.11", "newest")
def test_more_nodes_than_a_list_of_partitions_holds(start):
    nodes = [
        "NodeName=long-name[001-118] CPUs=16 RealMemory=1000 Gres=gpu:4 State=CLOUD",
        "NodeName=long-name119 CPUs=16 RealMemory=9000 Gres=gpu:4 State=CLOUD",
        "NodeName=long-name120 CPUs=16 RealMemory=1000 Gres=gpu:4 Features=rare State=CLOUD",
    ]
    cluster = start(settings=[*nodes, "PartitionName=big Nodes=long-name[001-120]", *CLOUD])
    cluster.apply(USERS)
    waiting = cluster.submit("alice", "-H -p big -C rare")
    assert "can use about 60 of the 120 nodes" in notices(cluster.converge(limited(partitions=["big"])))
    first, second = (set(held(cluster, "-p big -G1").split(",")) for _ in range(2))
    assert (len(first), len(first | second)) == (60, 120)
    assert [cluster.job(waiting, "%P"), held(cluster, "-p big --mem=2G")] == ["big@long-name120", "big@long-name119"]
    cluster.wait("accounting", "[ $(sacct -anXP -j $(squeue -h -o %A | paste -sd,) | wc -l) = 4 ]")
    cluster.converge(USERS)
    assert cluster.queue("%P") == ["big"] * 4


@pytest.mark.one_version
def test_a_site_that_templates_slurm_conf_is_told_the_lines(cluster):
    cluster.apply(USERS)
    before, original = cluster.policy(), cluster.read(CONF)
    said = cluster.attempt(limited(), edit_conf=False)["msg"].splitlines()
    lines = [line.partition(": ")[2] + "\n" for line in said if line.startswith("Put into")]
    assert (len(lines), cluster.read(CONF)) == (5, original)
    own = original.splitlines(True)
    for line in lines:
        shared = line.partition("@")[0] + " "
        own.insert(
            next(
                (at + 1 for at in reversed(range(len(own))) if own[at].replace("@", " ").startswith(shared)), len(own)
            ),
            line,
        )
    cluster.reconfigure("".join(own))
    cluster.converge(limited(), edit_conf=False)
    assert held(cluster, "") == "gpu@gpu1,gpu@gpu2"
    drain(cluster)
    assert cluster.attempt(USERS, edit_conf=False)["msg"].count("Take out of") == 5
    cluster.reconfigure(original)
    cluster.converge(USERS, edit_conf=False)
    assert (cluster.policy(), cluster.installed()) == (before, [])

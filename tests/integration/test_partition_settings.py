"""A partition's settings beyond its QOS rules, as scontrol shows them and as real jobs meet them."""

import pytest
from support.cluster import CONF, STATE, notices, warning_names
from support.explaining import explained_job, situation

from plugins.module_utils._kinds.partition import SETTINGS
from plugins.plugin_utils.explain_people import explain_user

LAB = {"lee": {"users": ["alice"]}, "other": {"users": ["bob"]}}
GPU2 = "PartitionName=gpu2 Nodes=gpu2 MaxTime=7-00:00:00 State=UP"
# Field: a first value and a second, each with what scontrol then shows, and what it shows once the field is cleared.
ROWS = {
    "allow_accounts": (["Lee"], "AllowAccounts=lee", "other,lee", "AllowAccounts=lee,other", "AllowAccounts=ALL"),
    "deny_accounts": (["lee"], "DenyAccounts=lee", ["other"], "DenyAccounts=other", "AllowAccounts=ALL"),
    "allow_groups": (["alice"], "AllowGroups=alice", ["bob", "carol"], "AllowGroups=bob,carol", "AllowGroups=ALL"),
    "alloc_nodes": ("ctl", "AllocNodes=ctl", ["login2", "login1"], "AllocNodes=login[1-2]", "AllocNodes=ALL"),
    "root_only": (True, "RootOnly=YES", "no", "RootOnly=NO", "RootOnly=NO"),
    "disable_root_jobs": (True, "DisableRootJobs=YES", False, "DisableRootJobs=NO", "DisableRootJobs=NO"),
    "req_resv": (True, "ReqResv=YES", False, "ReqResv=NO", "ReqResv=NO"),
    "hidden": ("YES", "Hidden=YES", False, "Hidden=NO", "Hidden=NO"),
    "default": (True, "Default=YES", False, "Default=NO", "Default=NO"),
    "alternate": ("gpu", "Alternate=gpu", "gpu_int", "Alternate=gpu_int", "AllocNodes=ALL Default="),
    "default_time": (30, "DefaultTime=00:30:00", "1:00:01", "DefaultTime=01:01:00", "DefaultTime=NONE"),
    "max_time": ("2-0", "MaxTime=2-00:00:00", "12:00:00", "MaxTime=12:00:00", "MaxTime=UNLIMITED"),
    "over_time_limit": (5, "OverTimeLimit=5", "unlimited", "OverTimeLimit=UNLIMITED", "OverTimeLimit=NONE"),
    "min_nodes": (1, "MinNodes=1", 2, "MinNodes=2", "MinNodes=0"),
    "max_nodes": (1, "MaxNodes=1", 2, "MaxNodes=2", "MaxNodes=UNLIMITED"),
    "max_cpus_per_node": (8, "MaxCPUsPerNode=8", 4, "MaxCPUsPerNode=4", "MaxCPUsPerNode=UNLIMITED"),
    "max_cpus_per_socket": (8, "MaxCPUsPerSocket=8", 4, "MaxCPUsPerSocket=4", "MaxCPUsPerSocket=UNLIMITED"),
    "def_cpu_per_gpu": (2, "JobDefaults=DefCpuPerGPU=2", 4, "JobDefaults=DefCpuPerGPU=4", "JobDefaults=(null)"),
    "def_mem_per_gpu": ("1G", "JobDefaults=DefMemPerGPU=1024", 500, "DefMemPerGPU=500", "JobDefaults=(null)"),
    "def_mem_per_cpu": ("1.5G", "DefMemPerCPU=1536", 512, "DefMemPerCPU=512", "DefMemPerNode=UNLIMITED"),
    "def_mem_per_node": ("2G", "DefMemPerNode=2048", "4G", "DefMemPerNode=4096", "DefMemPerNode=UNLIMITED"),
    "max_mem_per_cpu": ("4G", "MaxMemPerCPU=4096", "8G", "MaxMemPerCPU=8192", "MaxMemPerNode=UNLIMITED"),
    "max_mem_per_node": ("8G", "MaxMemPerNode=8192", "1T", "MaxMemPerNode=1048576", "MaxMemPerNode=UNLIMITED"),
    "priority_tier": (10, "PriorityTier=10", 0, "PriorityTier=0", "PriorityTier=1 "),
    "priority_job_factor": (5, "PriorityJobFactor=5", 65533, "PriorityJobFactor=65533", "PriorityJobFactor=1 "),
    "preempt_mode": ("cancel", "PreemptMode=CANCEL", False, "PreemptMode=OFF", "PreemptMode=REQUEUE"),
    "grace_time": (90, "GraceTime=90", "00:05:00", "GraceTime=300", "GraceTime=0"),
    "tres_billing_weights": (
        {"cpu": 1, "gres/gpu": 8},
        "TRESBillingWeights=cpu=1,gres/gpu=8",
        "CPU=0.50,Mem=0.25g",
        "TRESBillingWeights=cpu=0.5,mem=0.25G",
        "gres/gpu=8\n",
    ),
    "over_subscribe": ("force:2", "OverSubscribe=FORCE:2", "exclusive", "WHOLE NODES", "OverSubscribe=NO"),
    "exclusive_user": (True, "ONE USER", False, "SEVERAL USERS", "SEVERAL USERS"),
    "lln": (True, "LLN=YES", False, "LLN=NO", "LLN=NO"),
}
BEFORE_26_05 = {
    "WHOLE NODES": "OverSubscribe=EXCLUSIVE",
    "ONE USER": "ExclusiveUser=YES",
    "SEVERAL USERS": "ExclusiveUser=NO",
}
FROM_26_05 = {"WHOLE NODES": "Exclusive=NODE", "ONE USER": "Exclusive=USER", "SEVERAL USERS": "Exclusive=NO"}


def test_the_rows_here_are_those_of_the_field_table():
    assert ROWS.keys() == SETTINGS.keys()


def test_set_change_clear_and_roll_back(start):
    """Each field has a partition of its name."""
    rows = dict(ROWS)
    cluster = start(settings=["PreemptType=preempt/partition_prio", "PreemptMode=REQUEUE"])
    if cluster.version == "22.05":
        del rows["max_cpus_per_socket"]
        assert "needs Slurm 23.02" in cluster.refused({"partitions": {"gpu": {"max_cpus_per_socket": 1}}})
    lines = "".join(f"PartitionName=p_{name} Nodes=gpu[1-2]  # {name}\n" for name in rows)
    cluster.reconfigure(cluster.read(CONF).replace(" Default=YES", "") + lines)
    cluster.sacctmgr("add account lee,other")
    spellings = FROM_26_05 if cluster.version >= "26.05" else BEFORE_26_05

    def step(value, expected):
        policy = {"partitions": {f"p_{name}": {name: value(row)} for name, row in rows.items()}}
        cluster.converge(policy)
        shown = cluster.run("scontrol -a -o show partition").stdout.splitlines(keepends=True)
        lines = {line.split()[0].removeprefix("PartitionName=p_"): line for line in shown}
        wanted = {name: spellings.get(row[expected], row[expected]) for name, row in rows.items()}
        assert {name: lines[name] for name, text in wanted.items() if text not in lines[name]} == {}
        return policy

    step(lambda row: row[0], 1)
    cluster.run(["rm", "-r", STATE])
    before = cluster.everything()
    policy = step(lambda row: row[2], 3)
    cluster.restart()
    assert cluster.preview(policy)["changes"] == []
    step(lambda row: "unset", 4)
    cluster.converge({}, max_removals=100)
    assert cluster.everything() == before


def test_an_outsider_is_refused_on_the_labs_partition(cluster):
    cluster.apply({"accounts": LAB})
    outsider = cluster.submit("bob", "-p gpu2 -H")
    too_long = cluster.submit("alice", "-p gpu2 -H -t 3-0")
    lab = {"allow_accounts": ["lee"], "max_time": "2-00:00:00", "tres_billing_weights": {"cpu": 1, "gres/gpu": 8}}
    result = cluster.converge({"accounts": LAB, "partitions": {"gpu2": lab}})
    assert {job for one in result["impact"] if one["kind"] == "stranded_jobs" for job in one["jobs"]} == {
        outsider,
        too_long,
    }
    effects = {effect["kind"]: effect["users"] for effect in result["effects"]}
    assert ("bob" in effects["loses_access"], "alice" in effects["loses_access"], effects["limit"]) == (
        True,
        False,
        ["alice"],
    )
    assert [explained_job(cluster, job)["causes"][0]["field"] for job in (outsider, too_long)] == [
        "allow_accounts",
        "max_time",
    ]

    refused = cluster.run("sbatch -D/ -p gpu2 --wrap true", user="bob", check=False)
    assert (refused.returncode, "Invalid account" in refused.stderr) == (1, True)
    assert "time limit is invalid" in cluster.run("sbatch -p gpu2 -t 3-0 --wrap id", user="alice", check=False).stderr
    job = cluster.submit("alice", "-p gpu2 -c2 -G1")
    cluster.await_job(job, "RUNNING")
    assert "billing=10" in cluster.run(["scontrol", "show", "job", job]).stdout

    result = cluster.converge({"accounts": LAB, "partitions": {"gpu1": {"allow_groups": ["bob"]}}})
    assert "alice" in next(one["users"] for one in result["effects"] if one["kind"] == "loses_access")
    assert cluster.run("sbatch -D/ -p gpu1 --wrap true", user="alice", check=False).returncode == 1
    cluster.submit("bob", "-p gpu1")

    cluster.reconfigure(cluster.read(CONF).replace("AllowGroups=bob", "AllowGroups=bob,gone"))
    places = [explain_user(situation(cluster), user)["associations"][0]["places"] for user in ("alice", "bob")]
    assert [any(pair["partition"] == "gpu1" for one in own for pair in one["open"]) for own in places] == [False, True]


@pytest.mark.usually_on("22.05", "newest")
def test_the_default_line_and_older_keys(start):
    cluster = start(separate_conf=True)
    lines = (
        "PartitionName=DEFAULT MaxTime=60 Hidden=yes DefaultTime=10 AllowAccounts=root DisableRootJobs=YES\n"
        "PartitionName=old Nodes=gpu1 Priority=7 Shared=FORCE MaxNodes=INFINITE\n"
    )
    cluster.reconfigure(cluster.read(CONF) + lines)
    before = cluster.everything()
    same = {"max_time": "1:00:00", "hidden": True, "priority_tier": 7, "over_subscribe": "force:4", "max_nodes": -1}
    assert cluster.preview({"partitions": {"old": {**same, "disable_root_jobs": "unset"}}})["changes"] == []
    assert cluster.info()["unexpressed"] == []

    own = {"max_time": "unset", "hidden": False, "allow_accounts": "unset", "priority_tier": 2, "over_subscribe": False}
    cluster.converge({"partitions": {"old": own}})
    keys = ("MaxTime", "Hidden", "AllowAccounts", "PriorityTier", "PriorityJobFactor", "OverSubscribe")
    assert [cluster.partition("old")[key] for key in keys] == ["UNLIMITED", "NO", "ALL", "2", "7", "NO"]
    assert "Move DefaultTime= from the DEFAULT line" in cluster.refused({"partitions": {"old": {"default_time": -1}}})
    cluster.converge({})
    assert cluster.everything() == before


@pytest.mark.one_version
def test_what_slurm_would_ignore_or_die_of_is_refused(cluster):
    cluster.sacctmgr("add account lee,other")
    for body, message in [
        ({"allow_accounts": ["lea"]}, "account lea does not exist. Did you mean lee?"),
        ({"allow_groups": ["nosuch"]}, "no Unix group nosuch"),
        ({"alternate": "gpu3"}, "slurm.conf has no partition gpu3"),
        ({"tres_billing_weights": {"gres/fpga": 1}}, "does not track the TRES gres/fpga"),
        ({"allow_accounts": ["lee"], "deny_accounts": ["other"]}, "both AllowAccounts=lee and DenyAccounts=other"),
        ({"def_mem_per_cpu": "1G", "def_mem_per_node": "4G"}, "Slurm would ignore DefMemPerCPU"),
        ({"default_time": "8-0"}, "is above max_time 7-00:00:00"),
        ({"min_nodes": 3, "max_nodes": 2}, "so no job could run"),
        ({"default": True}, "Write `default: false` for all but one"),
    ]:
        assert message in cluster.refused({"partitions": {"gpu2": body}})
    closed = {"partitions": {"gpu2": {"allow_accounts": ["lee"]}}, "accounts": {"lee": {"state": "absent"}}}
    assert "account lee would be removed" in cluster.refused(closed)
    cluster.converge({"partitions": {"gpu2": {"default": True}, "gpu": {"default": False}}})
    assert cluster.run("sinfo -ho %P | grep -F '*'").stdout == "gpu2*\n"

    # What the site's own file has already is not held against its export.
    cluster.converge({})
    faults = "Default=YES DefaultTime=9-0 AllowAccounts=gone DenyAccounts=lee AllowGroups=gone"
    cluster.reconfigure(cluster.read(CONF).replace(GPU2, f"{GPU2} {faults}"))
    assert cluster.preview({"partitions": cluster.info()["partitions"]})["changes"] == []


@pytest.mark.one_version
def test_a_change_with_scontrol_is_drift_only_where_it_is_declared(cluster):
    policy = {"accounts": LAB, "partitions": {"gpu2": {"max_time": "1-0"}}}
    cluster.converge(policy)
    cluster.run("scontrol update PartitionName=gpu1 MaxTime=30")
    result = cluster.converge({**policy, "qos": {"q": {}}})
    assert {effect["kind"] for effect in result["effects"]} == {"none"}
    cluster.run("scontrol update PartitionName=gpu2 MaxTime=30")
    result = cluster.converge({**policy, "qos": {"q": {}}})
    assert [change["hand_edits"] for change in result["changes"]] == [["max_time"]]
    assert "MaxTime=00:30:00 on gpu1" in notices(result)
    assert cluster.partition("gpu2")["MaxTime"] == "1-00:00:00"


@pytest.mark.usually_on("22.05", "newest")
def test_under_keep_part_info(start):
    cluster = start(settings=["ReconfigFlags=KeepPartInfo"])
    cluster.apply({"accounts": LAB})
    own = {"max_time": "1-0", "deny_accounts": ["lee"], "hidden": True, "priority_tier": 3, "grace_time": 5}
    own.update(allow_groups=["bob"], tres_billing_weights={"cpu": 2}, over_subscribe="exclusive", max_nodes=1)
    before = cluster.everything()
    cluster.converge({"accounts": LAB, "partitions": {"gpu2": own, "gpu1": {"allow_accounts": ["lee"]}}})
    assert (cluster.partition("gpu2")["MaxTime"], cluster.partition("gpu2")["DenyAccounts"]) == ("1-00:00:00", "lee")
    assert "KeepPartInfo" in cluster.refused({"accounts": LAB, "partitions": {"gpu2": {"default_time": 5}}})
    cluster.converge({"accounts": LAB})
    assert [
        row.replace("DenyAccounts= ", "AllowAccounts=ALL ").replace("DenyQos= ", "AllowQos=ALL ")
        for row in cluster.everything()
    ] == before


@pytest.mark.usually_on("24.11", "newest")
def test_generated_partitions_inherit_the_settings(cluster):
    limits = [{"partitions": ["gpu"], "max_tres_per_user": {"gres/gpu": 3}}]
    cluster.converge({"accounts": LAB, "node_limits": limits})
    own = {"allow_accounts": ["lee"], "max_time": "1-0", "priority_tier": 4}
    policy = {"accounts": LAB, "node_limits": limits, "partitions": {"gpu": own}}
    cluster.converge(policy)
    for name in ("gpu", "gpu@gpu1", "gpu@gpu2"):
        shown = cluster.partition(name)
        assert [shown[key] for key in ("AllowAccounts", "MaxTime", "PriorityTier")] == ["lee", "1-00:00:00", "4"]
    assert cluster.run("sbatch -D/ -G1 --wrap true", user="bob", check=False).returncode == 1
    assert cluster.job(cluster.submit("alice", "-G1"), "%P").startswith("gpu@")
    assert "MinNodes above 1" in cluster.refused({**policy, "partitions": {"gpu": {"min_nodes": 2}}})


@pytest.mark.one_version
def test_exclusive_and_ignore(cluster):
    cluster.sacctmgr("add account lee")
    cluster.reconfigure(cluster.read(CONF).replace(GPU2, f"{GPU2} DenyQos=normal AllowAccounts=lee"))
    before = cluster.everything()
    policy = {"partitions": {"gpu": {"default": True}}}
    cluster.converge(policy, exclusive=["partition_settings"], ignore={"partitions": ["gpu_*"]})
    assert "PartitionName=gpu2 Nodes=gpu2 State=UP DenyQos=normal\n" in cluster.read(CONF)
    assert [cluster.partition(name)["MaxTime"] for name in ("gpu", "gpu_int")] == ["UNLIMITED", "08:00:00"]
    cluster.converge({})
    assert cluster.everything() == before
    assert "account_in_partition" in warning_names(cluster.converge({"accounts": {"lee": {"state": "absent"}}}))

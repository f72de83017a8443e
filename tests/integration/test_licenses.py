"""Licenses in slurm.conf and in slurmdbd."""

import pytest
from support.cluster import CONF, STATE
from support.explaining import explained_job

from plugins.module_utils._kinds.registry import FIELDS

PEOPLE = {"accounts": {"lab": {"users": ["alice", "bob"]}}}


def resource(cluster, columns="Count,Cluster,Allowed,ServerType,Description"):
    return sorted(row.replace("%", "") for row in cluster.show(f"resource WithClusters format={columns}"))


@pytest.mark.usually_on("22.05", "newest")
def test_set_change_clear_and_roll_back(cluster):
    is_absolute = cluster.version != "22.05"
    first = {"count": 50, "allowed": 20, "description": "Verilog | sim", "server_type": "flexlm"}
    assert first.keys() == FIELDS["license"].keys()
    empty = cluster.everything()
    created = {"licenses": {"MATLAB": {"count": 20}, "VCS@Flex": first}}
    cluster.converge(created)
    cluster.await_licenses({"MATLAB": 20, "vcs@flex": 20})
    assert resource(cluster) == [f"50|phoebe|{20 if is_absolute else 40}|flexlm|verilog | sim"]
    result = cluster.converge({"licenses": {"vcs@flex": {"allowed": "50%"}}})  # a script takes over the count
    assert result["commands"][0].endswith("set Description=vcs ServerType= Type=License")  # or slurmdbd can crash
    cluster.sacctmgr("modify resource vcs server=flex set count=60")
    cluster.await_licenses({"vcs@flex": 30})
    cluster.converge(created)
    cluster.await_licenses({"MATLAB": 20, "vcs@flex": 20})
    cluster.converge({})
    cluster.await_licenses({})
    assert cluster.everything() == empty

    cluster.converge(created)
    cluster.run(["rm", "-r", STATE])
    before = cluster.everything()
    second = {"count": 200, "allowed": "75%", "description": "other", "server_type": "rlm"}
    policy = {"licenses": {"MATLAB": {"count": 5}, "ansys": {"count": 1}, "vcs@flex": second}}
    cluster.converge(policy)
    cluster.await_licenses({"MATLAB": 5, "ansys": 1, "vcs@flex": 150})
    assert resource(cluster, "ServerType,Description") == ["rlm|other"]
    cluster.restart()
    assert cluster.preview(policy)["changes"] == []
    cluster.converge({"licenses": {"vcs@flex": {**dict.fromkeys(second, "unset"), "count": 10}}})
    cluster.await_licenses({"MATLAB": 20, "vcs@flex": 10})
    assert resource(cluster, "ServerType,Description") == ["|"]
    cluster.converge({})
    assert cluster.everything() == before

    cluster.converge({"licenses": {name: {"state": "absent"} for name in ("MATLAB", "vcs@flex")}})
    cluster.await_licenses({})
    cluster.converge({"licenses": {"MATLAB": {}, "vcs@flex": {}}})
    assert cluster.everything() == before


def test_a_job_waits_for_a_license(cluster):
    cluster.converge({**PEOPLE, "licenses": {"matlab": {"count": 3}, "vcs@flex": {"count": 2}}})
    cluster.await_licenses({"matlab": 3, "vcs@flex": 2})
    holders = [cluster.submit("alice", f"-L {name}:2") for name in ("matlab", "vcs@flex")]
    for job in holders:
        cluster.await_job(job, "RUNNING")
    waiting = [cluster.submit("bob", f"-L {asked}") for asked in ("matlab:2", "vcs@flex")]
    for job in waiting:
        cluster.await_job(job, "PENDING Licenses", "%T %r")
    (cause,) = explained_job(cluster, waiting[0])["causes"]
    assert (cause["holder"], cause["jobs"]) == ("license matlab", holders[:1])

    fewer = cluster.preview({**PEOPLE, "licenses": {"matlab": {"count": 1}}})
    assert [(one["kind"], one["jobs"]) for one in fewer["impact"]] == [
        ("licenses_over_count", holders[:1]),
        ("stranded_jobs", waiting[:1]),
        ("licenses_over_count", holders[1:]),
        ("stranded_jobs", waiting[1:]),
    ]
    assert cluster.converge({**PEOPLE, "licenses": {"matlab": {"count": 4}, "vcs@flex": {"count": 3}}})["impact"] == []
    for job in waiting:
        cluster.await_job(job, "RUNNING")


@pytest.mark.usually_on("22.05", "newest")
def test_other_clusters_and_a_script_of_the_sites(cluster):
    cluster.sacctmgr(
        "add cluster titan", "add resource vcs server=flex count=50 type=license cluster=titan percentallowed=30"
    )
    before = cluster.everything()
    assert "and other clusters 30%" in cluster.refused({"licenses": {"vcs@flex": {"allowed": 40}}})
    assert "Write 70 or 80" in cluster.refused({"licenses": {"vcs@flex": {"count": 1000, "allowed": 75}}})
    cluster.converge({"licenses": {"vcs@flex": {"count": 100}}})
    assert resource(cluster, "Count,Cluster,Allowed") == ["100|phoebe|70", "100|titan|30"]
    cluster.converge({})
    assert cluster.everything() == before

    policy = {"licenses": {"vcs@flex": {"allowed": "20%"}, "new@rlm": {}}, "exclusive": ["licenses"]}
    cluster.converge(policy)
    cluster.sacctmgr("modify resource vcs server=flex set count=80", "modify resource new server=rlm set count=7")
    cluster.await_licenses({"vcs@flex": 16, "new@rlm": 7})
    assert cluster.preview(policy)["changes"] == []
    cluster.converge({})
    assert resource(cluster, "Name,Count,Cluster,Allowed") == ["vcs|80|titan|30"]


@pytest.mark.one_version
def test_the_sites_own_line_keeps_its_bytes(start):
    cluster = start(settings=["AccountingStorageTRES=gres/gpu,license/stata"])
    line = "licenses=stata,matlab:2;odd@name:4,matlab:3  # paid until May\n"
    cluster.reconfigure(cluster.read(CONF) + line)
    before = cluster.everything()
    assert cluster.preview({"licenses": {"stata": {"count": 1}, "matlab": {"count": 5}}})["changes"] == []
    assert "odd@name" in cluster.info()["unexpressed"][0]
    assert "slurm.conf has a license of this name" in cluster.refused({"licenses": {"odd@name": {"count": 1}}})
    cluster.converge({"licenses": {"matlab": {"count": 9}, "abaqus": {"count": 1}}})
    assert "licenses=stata,matlab:9,odd@name:4,abaqus:1  # paid until May\n" in cluster.read(CONF)
    limit = {"qos": {"normal": {"grp_tres": {"license/stata": 1}}}}
    assert "QOS normal (grp_tres)" in cluster.refused({**limit, "licenses": {"stata": {"state": "absent"}}})
    cluster.converge({"licenses": {"stata": {"state": "absent"}}})
    cluster.converge({"licenses": {"stata": {}}})
    assert cluster.everything() == before

    result = cluster.attempt({"licenses": {"stata": {"count": 2}}}, edit_conf=False)
    assert (result["failed"], "licenses=stata:2,matlab:2," in result["msg"]) == (True, True)
    assert cluster.everything() == before


@pytest.mark.one_version
def test_adopt_ignore_exclusive_and_history(cluster):
    cluster.reconfigure(cluster.read(CONF) + "Licenses=mine:1,theirs:2,stray:3\n")
    cluster.converge({"licenses": {"mine": {"count": 1}}}, adopt=True)
    cluster.converge({}, adopt=True)
    assert cluster.licenses() == {"theirs": 2, "stray": 3}
    cluster.converge({"licenses": {}}, exclusive=["licenses"], ignore={"licenses": ["th*"]})
    assert cluster.licenses() == {"theirs": 2}
    assert cluster.info(ignore={"licenses": ["th*"]})["licenses"] == {}
    assert [event["changes"][0]["action"] for event in cluster.history("license:mine")] == ["remove"]

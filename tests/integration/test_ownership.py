"""exclusive, ignore, owners, and other clusters on the same slurmdbd."""

import pytest

ALL = ["qos", "accounts", "partitions"]
EMPTY = {"qos": {}, "accounts": {}, "partitions": {}}


@pytest.mark.one_version
def test_exclusive_removes_and_clears_and_the_fields_return(cluster):
    cluster.sacctmgr("add qos kept,stray Priority=5", "add account physics,stray MaxJobs=3 qos=normal,stray")
    cluster.sacctmgr("add user alice,bob account=physics,stray", "modify user alice set AdminLevel=operator")
    cluster.reconfigure(cluster.read("/etc/slurm/slurm.conf").replace("Default=YES", "Default=YES DenyQos=kept"))
    policy = {**EMPTY, "qos": {"kept": {}}, "accounts": {"physics": {"users": ["alice"]}}}
    cluster.converge(policy, exclusive=ALL)

    def seen():
        return [
            sorted(cluster.show("qos format=Name,Priority")),
            sorted(cluster.show("assoc WOPLimits format=Account,User,MaxJobs")),
            [*cluster.show("user alice format=AdminLevel"), cluster.partition("gpu").get("DenyQos")],
        ]

    rows = ["physics|alice|", "physics||", "root|root|", "root||"]
    assert seen() == [["kept|0", "normal|0"], rows, ["None", None]]
    cluster.converge(policy)
    assert seen() == [
        ["kept|5", "normal|0"],
        [row.replace("physics||", "physics||3") for row in rows],
        ["Operator", "kept"],
    ]


@pytest.mark.one_version
def test_exclusive_spares_what_is_ignored_and_what_that_needs(cluster):
    cluster.sacctmgr("add qos tmp_1,needed,stray", "add account top", "add account portal parent=top qos=needed")
    cluster.sacctmgr("add account project parent=portal", "add account physics", "add user alice account=project")
    cluster.sacctmgr("add user svc_a,bob account=physics MaxJobs=1")
    ignore = {"qos": ["TMP_*"], "accounts": ["portal"], "users": ["svc_?"]}
    info = cluster.info(ignore=ignore)
    assert (sorted(info["qos"]), info["accounts"]) == (
        ["needed", "stray"],
        {"physics": {"users": {"bob": {"max_jobs": 1}}}, "top": {}},
    )
    cluster.converge(EMPTY, exclusive=ALL, ignore=ignore)
    assert sorted(cluster.show("qos format=Name")) == ["needed", "normal", "tmp_1"]
    assert sorted(cluster.show("assoc format=Account,User,MaxJobs")) == [
        *("physics|svc_a|1", "physics||", "portal||", "project|alice|", "project||", "root|root|", "root||", "top||")
    ]
    assert "association svc_a in physics" in cluster.refused(
        {"accounts": {"physics": {"state": "absent"}}}, ignore=ignore
    )


@pytest.mark.one_version
def test_two_owners_share_a_cluster(cluster):
    cluster.converge({"qos": {"q": {"priority": 1}}, "accounts": {"physics": {"users": ["alice"]}}}, owner="central")
    course = {"qos": {"q": {"grp_jobs": 2}}, "accounts": {"course": {"parent": "physics", "users": ["alice"]}}}
    cluster.converge(course, owner="teaching", exclusive=["qos", "accounts"])
    assert (cluster.show("qos q format=Priority,GrpJobs"), cluster.own("ID", "physics", "alice") is None) == (
        ["1|2"],
        False,
    )
    assert cluster.info(owner="teaching")["qos"] == {"q": {"grp_jobs": 2}}

    for clash in ({"q": {"priority": 1}}, {"q": {"state": "absent"}}):
        message = cluster.refused({**course, "qos": clash}, owner="teaching")
        assert "owner teaching" in message
        assert "owner central" in message

    # The QOS passes to the owner that still names it, and goes with that one.
    cluster.converge({"accounts": {"physics": {"users": ["alice"]}}}, owner="central")
    assert cluster.show("qos q format=Priority,GrpJobs") == ["0|2"]
    cluster.converge({}, owner="teaching")
    assert (cluster.show("qos format=Name"), cluster.show("assoc user=alice format=Account")) == (
        ["normal"],
        ["physics"],
    )


def test_other_clusters_are_left_alone(cluster):
    cluster.sacctmgr(
        "add cluster other", "add qos theirs", "add account shared cluster=other Description=theirs qos=theirs"
    )
    cluster.sacctmgr("add user alice account=shared cluster=other MaxJobs=7 AdminLevel=operator")
    before = cluster.policy()

    def theirs():
        return [row for row in cluster.policy() if row.startswith("other|")]

    untouched = theirs()
    for jobs in (1, 2):
        account = {"max_jobs": jobs, "organization": "ours", "users": {"alice": {"max_jobs": jobs}}}
        policy = {**EMPTY, "accounts": {"shared": account}, "users": {"alice": {"wckeys": ["k"]}}}
        cluster.converge(policy, exclusive=ALL)
        assert (theirs(), cluster.own("MaxJobs", "shared", "alice")) == (untouched, str(jobs))
    assert "cluster other" in cluster.refused({"qos": {"theirs": {"state": "absent"}}})
    cluster.converge(EMPTY, exclusive=ALL)
    assert cluster.policy() == before
    assert "belongs to cluster phoebe" in cluster.refused({**policy, "cluster": "other"})

"""What happens when the inventory stops naming something."""

import json

import pytest
from support.cluster import STATE, notices

PHYSICS = {"accounts": {"physics": {"users": ["alice"]}}}


@pytest.mark.one_version
def test_a_field_goes_back_to_its_first_value_and_is_forgotten(cluster):
    cluster.sacctmgr("add qos q MaxJobsPU=1")
    for jobs in (2, 3):
        cluster.converge({"qos": {"q": {"max_jobs_per_user": jobs}}})
    cluster.sacctmgr("modify qos q set MaxJobsPU=9")
    cluster.converge({"qos": {"q": {"max_jobs_per_user": 3}}})
    cluster.converge({"qos": {"q": {}}})
    assert cluster.show("qos q format=MaxJobsPU") == ["1"]
    cluster.sacctmgr("modify qos q set MaxJobsPU=3")
    assert cluster.preview({"qos": {"q": {}}})["changes"] == []


@pytest.mark.one_version
def test_a_field_that_somebody_else_changed_is_left(cluster):
    cluster.converge({"qos": {"normal": {"priority": 5}}})
    cluster.sacctmgr("modify qos normal set Priority=7")
    assert "somebody else has changed it" in notices(cluster.converge({"qos": {"normal": {}}}))
    assert (cluster.show("qos format=Priority"), notices(cluster.apply({"qos": {"normal": {}}}))) == (["7"], "")


@pytest.mark.one_version
def test_a_field_whose_found_value_names_something_gone_is_left(cluster):
    cluster.sacctmgr("add qos old", "add account physics qos=old")
    cluster.converge({"accounts": {"physics": {"qos": ["normal"]}}})
    cluster.sacctmgr("delete qos old")
    assert "QOS old, which it named, is gone" in notices(cluster.converge({}))
    assert cluster.own("QOS", "physics") == "normal"


@pytest.mark.one_version
def test_what_others_depend_on_is_not_removed(cluster):
    cluster.converge({**PHYSICS, "qos": {"q": {}}})
    cluster.sacctmgr("add user bob account=physics qos=q,normal", "add account sub parent=physics")
    message = cluster.refused({})
    assert "account sub (parent), association bob in physics" in message
    assert (
        "QOS q would be removed (no longer declared), but this depends on it: association bob in physics (qos)"
        in message
    )


@pytest.mark.one_version
def test_what_was_there_before_stays_and_the_plan_says_so(cluster):
    cluster.sacctmgr("add account physics fairshare=5", "add user alice account=physics")
    before = cluster.policy()
    cluster.converge({"accounts": {"physics": {"fairshare": 9, "users": ["alice", "bob"]}}})
    actions = {(change["kind"], change.get("user"), change["action"]) for change in cluster.converge({})["changes"]}
    assert actions == {
        ("account", None, "release"),
        ("association", "alice", "release"),
        ("association", "bob", "remove"),
        ("user", None, "remove"),
    }
    assert cluster.policy() == before


def test_what_was_removed_stays_removed_and_comes_back_whole(cluster):
    cluster.sacctmgr("add account a,physics", "add user alice account=physics MaxJobs=4 AdminLevel=operator")
    cluster.sacctmgr("add user alice account=physics partition=gpu1 MaxJobs=2", "add coordinator account=a names=alice")
    before = cluster.policy()
    cluster.converge({"users": {"alice": {"state": "absent"}}})
    without = cluster.policy()
    assert cluster.show("user alice") == []
    cluster.converge({})
    assert cluster.policy() == without
    cluster.converge({"accounts": {"physics": {"users": {"alice": {"partitions": ["*", "gpu1"]}}}}})
    assert cluster.policy() == before
    cluster.converge({})
    assert cluster.policy() == without


@pytest.mark.one_version
def test_undoing_a_removal_does_not_make_the_object_ours(cluster):
    cluster.sacctmgr("add qos q Priority=4")
    for policy in ({"q": {}}, {"q": {"state": "absent"}}, {"q": {}}, {}):
        cluster.converge({"qos": policy})
    assert cluster.show("qos q format=Priority") == ["4"]


@pytest.mark.one_version
def test_a_snapshot_is_an_inventory_that_restores_the_cluster(cluster, site):
    cluster.sacctmgr(
        "add qos q Priority=4 'Description={{ 1 }}'", "add account physics qos=q", "add user alice account=physics"
    )
    before = cluster.policy()
    gone = {"qos": {"q": {"state": "absent"}}, "accounts": {"physics": {"state": "absent"}, "new": {"users": ["bob"]}}}
    snapshot = cluster.read(cluster.apply(gone)["snapshot"])
    assert json.loads(snapshot)["hpc_policy_snapshot_format"] == 1
    cluster.run(["rm", "-r", STATE])
    site.declare(snapshot, "snapshot.json")
    site.apply("-e", "slurm_policy_exclusive=qos,accounts,partitions")
    assert cluster.policy() == before


@pytest.mark.one_version
def test_only_runs_that_write_leave_a_snapshot_and_the_oldest_go(cluster):
    paths = [cluster.apply({"qos": {"q": {"priority": n}}}, keep_snapshots=2).get("snapshot") for n in (1, 2, 3, 3)]
    assert (cluster.run(f"ls -d {STATE}/snapshots/*").stdout.split(), paths[3]) == (paths[1:3], None)

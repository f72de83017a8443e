"""What only some releases of Slurm have, and what a release has that the collection does not know."""

import json

import pytest
import yaml
from support.cluster import CONF, STATE, notices

from plugins.module_utils._inventory.parse import parse
from plugins.module_utils._plan.checks import offline_problems
from plugins.plugin_utils.export import as_files

ALL = ["qos", "accounts", "partitions"]


def exported(cluster):
    """The export's variables without their prefix. They must pass the checks of `validate`."""
    variables = yaml.safe_load("".join(as_files(cluster.info()).values()))
    policy = {name.removeprefix("slurm_policy_"): value for name, value in variables.items()}
    assert offline_problems(parse(policy, True), policy.get("newer_values", ())) == []
    return policy


def restart_slurmdbd(cluster):
    cluster.stop("slurmdbd")
    cluster.start("slurmdbd")


def flags_and_coordinators(cluster, account):
    (row,) = cluster.show(f"account {account} WithCoord format=Flags,Coordinators")
    return row


@pytest.mark.only_on("24.11", "newest")
def test_users_are_coords_is_a_field(cluster):
    cluster.sacctmgr("add account a", "add account b parent=a", "add account c parent=b")
    cluster.sacctmgr("add user alice,bob account=a", "add user carol account=b")
    cluster.sacctmgr("add coordinator account=a names=alice,carol", "modify account a set Flags=UsersAreCoords")
    restart_slurmdbd(cluster)  # from 25.05, the dump now shows bob as if he were named
    policy = exported(cluster)
    a = {"coordinators": ["alice", "carol"], "flags": ["UsersAreCoords"], "users": ["alice", "bob"]}
    assert policy["accounts"] == {"a": a, "b": {"parent": "a", "users": ["carol"]}, "c": {"parent": "b"}}
    assert cluster.preview(policy, exclusive=ALL)["changes"] == []

    cluster.converge({**policy, "accounts": {**policy["accounts"], "a": {**a, "flags": []}}}, exclusive=ALL)
    assert flags_and_coordinators(cluster, "a") == "None|alice,carol"
    cluster.converge({**policy, "accounts": {**policy["accounts"], "a": {**a, "coordinators": ["bob"]}}})
    assert flags_and_coordinators(cluster, "a") == "UsersAreCoords|alice,bob"
    cluster.converge({"accounts": {"a": {"flags": [], "coordinators": ["bob"]}}})
    assert flags_and_coordinators(cluster, "a") == "None|bob"
    cluster.converge({})
    assert exported(cluster) == policy

    cluster.finished("bob", script="true")  # with job history, a deleted account's row is kept
    gone = {"accounts": {name: {"state": "absent"} for name in "abc"}}
    cluster.converge(gone)
    cluster.converge({"accounts": {"a": {"users": ["alice", "bob"]}}})
    assert flags_and_coordinators(cluster, "a") == "UsersAreCoords|alice,bob"
    cluster.apply(gone)
    cluster.run(["rm", "-r", STATE])
    cluster.converge({"accounts": {"a": {"users": ["alice", "bob"]}}})
    assert flags_and_coordinators(cluster, "a") == "None|"


@pytest.mark.only_on("24.11", "newest")
@pytest.mark.usually_on("newest")
def test_the_flag_comes_off_after_a_change_to_the_parent(cluster):
    cluster.sacctmgr("add account top", "add account a parent=top Flags=UsersAreCoords", "add user alice account=a")
    cluster.converge({"accounts": {"top": {"max_jobs": 5}, "a": {"flags": []}}})
    assert (cluster.own("Flags", "a"), flags_and_coordinators(cluster, "a")) == ("None", "None|")


@pytest.mark.only_on("24.11", "newest")
def test_an_export_from_before_accounts_had_flags_changes_nothing(cluster):
    cluster.sacctmgr("add account a Flags=UsersAreCoords", "add user alice,bob account=a")
    policy = {"accounts": {"a": {"coordinators": ["alice", "bob"], "users": ["alice", "bob"]}}}
    assert cluster.apply(policy, exclusive=["accounts"])["commands"] == []

    record = json.loads(cluster.read(f"{STATE}/record.json"))
    (entry,) = (row for row in record["owners"]["default"] if row["object"] == ["account", "a", "", ""])
    entry["claims"]["coordinators"] = ["alice,bob", "alice,bob"]  # as those versions recorded it
    for next_policy in (policy, {"accounts": {"a": {"users": ["alice", "bob"]}}}):
        cluster.write(f"{STATE}/record.json", json.dumps(record))
        result = cluster.converge(next_policy, exclusive=["accounts"])
        assert (result["changes"], notices(result)) == ([], "")
    assert flags_and_coordinators(cluster, "a") == "UsersAreCoords|alice,bob"
    cluster.sacctmgr("modify account a set Flags=NoUsersAreCoords")
    assert flags_and_coordinators(cluster, "a") == "None|"


def test_what_needs_a_later_release_is_refused_or_works(cluster):
    policy = {"qos": {"q": {"preempt_mode": "priority,requeue"}}, "accounts": {"a": {"flags": ["UsersAreCoords"]}}}
    if cluster.version in ("22.05", "24.11"):
        message = cluster.refused(policy)
        assert "qos.q.preempt_mode: priority needs Slurm 25.05" in message
        assert ("accounts.a.flags: flags needs Slurm 24.05" in message) == (cluster.version == "22.05")
        return
    # sacctmgr prints the last two as "within,unknown".
    modes = {"p": "priority", "q": "priority,requeue", "r": "within,priority", "s": "within,priority,cancel"}
    cluster.sacctmgr(*(f"add qos {name} PreemptMode={mode}" for name, mode in modes.items()))
    policy = exported(cluster)
    assert policy["qos"] == {name: {"preempt_mode": mode} for name, mode in modes.items()}
    cluster.converge({"qos": {name: {"state": "absent"} for name in modes}})
    cluster.converge({"qos": {name: {} for name in modes}})
    having = {
        word: "".join(sorted(cluster.show(f"qos where PreemptMode={word} format=Name")))
        for word in ("priority", "within", "requeue", "cancel")
    }
    assert having == {"priority": "pqrs", "within": "rs", "requeue": "q", "cancel": "s"}


@pytest.mark.usually_on("24.11", "newest")
def test_a_cluster_without_the_qos_normal(cluster):
    cluster.sacctmgr("add qos low", "add qos high Preempt=normal")
    before = cluster.show("assoc format=Account,QOS") + cluster.show("qos high format=Preempt")
    assert "account root (qos)" in cluster.refused({"qos": {"normal": {"state": "absent"}}})
    without = {"qos": {"normal": {"state": "absent"}}, "accounts": {"root": {"qos": ["low"]}}}
    assert "creates the QOS normal again" in notices(cluster.converge(without))
    assert sorted(cluster.show("qos format=Name")) == ["high", "low"]
    policy = exported(cluster)
    assert (policy["qos"]["normal"], policy["accounts"]) == ({"state": "absent"}, without["accounts"])

    # Neither a preempt list nor root's usual QOS may count on normal.
    cluster.converge({**without, "qos": {**without["qos"], "high": {"preempt": ["low"]}}})
    cluster.converge({"qos": without["qos"], "accounts": {}}, exclusive=["accounts"])
    assert cluster.own("QOS", "root") == "low"
    cluster.converge(without)

    cluster.converge({})
    assert cluster.show("assoc format=Account,QOS") + cluster.show("qos high format=Preempt") == before
    cluster.apply(without)
    restart_slurmdbd(cluster)
    assert cluster.show("qos normal format=Name") == ["normal"]
    cluster.converge(without)
    assert cluster.show("qos normal") == []


def test_a_nested_include_is_found_where_slurm_finds_it(cluster):
    cluster.run("mkdir /etc/slurm/sub")
    cluster.write("/etc/slurm/sub/outer.conf", "Include inner.conf\n")
    for folder in ("/etc/slurm", "/etc/slurm/sub"):
        cluster.write(f"{folder}/inner.conf", "PartitionName=nested Nodes=gpu1\n")
    cluster.reconfigure(cluster.read(CONF) + "Include sub/outer.conf\n")
    result = cluster.converge({"partitions": {"nested": {"deny_qos": ["normal"]}}})
    assert cluster.partition("nested")["DenyQos"] == "normal"
    assert result["files"] == ["/etc/slurm/sub/inner.conf" if cluster.version == "22.05" else "/etc/slurm/inner.conf"]


# Makes the sandbox's copy of the engine older than its Slurm, so that real daemons have words that it does not know.
FORGET = r"""
cd /engine
sed -i 's/^NEWEST_KNOWN: Version = ([0-9, ]*)/NEWEST_KNOWN: Version = (23, 11)/' module_utils/_model/releases.py
sed -i -e '/^    "\(NoDecay\|NoReserve\|suspend\|operator\)": SUPPORTED,$/d' \
    -e '/^    USERS_ARE_COORDS: ACCOUNTS_HAVE_FLAGS,$/d' module_utils/_kinds/*.py
rm socket && python3 -S driver.py
"""


@pytest.mark.only_on("24.11", "newest")
@pytest.mark.usually_on("24.11")
def test_a_slurm_that_is_newer_than_the_collection(cluster):
    cluster.add_engine()
    cluster.run(FORGET)
    cluster.sacctmgr("add qos q Flags=NoDecay,DenyOnLimit PreemptMode=suspend,gang")
    cluster.sacctmgr("add account a Flags=UsersAreCoords", "add user alice account=a AdminLevel=operator")
    before = cluster.policy()
    assert f"Any field that Slurm {cluster.version} has" in " ".join(cluster.info()["unexpressed"])
    policy = exported(cluster)
    assert policy.pop("newer_values") == ["NoDecay", "UsersAreCoords", "operator", "suspend"]
    assert policy["qos"] == {"q": {"flags": ["DenyOnLimit", "NoDecay"], "preempt_mode": "gang,suspend"}}
    assert cluster.preview(policy, exclusive=ALL)["changes"] == []

    bare = {"qos": {"q": {}}, "accounts": {"a": {"users": ["alice"]}}}
    result = cluster.converge({**bare, "qos": {"q": {"priority": 5}}})
    assert f"Slurm {cluster.version} is newer than 23.11" in notices(result)
    assert cluster.show("qos q format=Priority,Flags") == ["5|DenyOnLimit,NoDecay"]
    result = cluster.converge({**bare, "qos": {"q": {"flags": ["DenyOnLimit"]}}})
    assert "QOS q loses NoDecay from its flags" in notices(result)
    for step in (bare, {"qos": {"q": {"state": "absent"}}, "accounts": {"a": {"state": "absent"}}}):
        cluster.converge(step)
    assert cluster.preview(policy)["changed"]  # only the record has the words now
    cluster.converge(bare)
    assert (cluster.policy(), flags_and_coordinators(cluster, "a")) == (before, "UsersAreCoords|alice")

    message = cluster.refused({"qos": {"p": {"flags": ["NoDecya", "NoReserve"], "preempt_mode": "suspnd"}}})
    for expected in ("Did you mean NoDecay?", "Did you mean suspend?", "'NoReserve' is not a QOS flag"):
        assert expected in message
    cluster.converge({"qos": {"p": {"flags": ["NoDecay", "NoReserve"]}}}, newer_values=["NoReserve"])
    assert sorted(cluster.show("qos p format=Flags")[0].split(",")) == ["NoDecay", "NoReserve"]

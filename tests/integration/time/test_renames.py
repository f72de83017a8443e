"""renamed_from, and keep_usage."""

import itertools

import pytest
from support.cluster import RESTART
from support.dates import due, impacts, refusal_of
from support.kills import BACKWARDS, FORWARDS, STRIDE, kills
from support.ledger import charge, statuses

NO_DECAY = ["PriorityDecayHalfLife=0", "PriorityUsageResetPeriod=YEARLY"]
KEEP = {**RESTART, "keep_usage": True}
BY_HAND = """
sacctmgr -i add account sci
sacctmgr -i add account chem parent=sci MaxJobs=7
sacctmgr -i add account org parent=chem
sacctmgr -i add user dave account=org
sacctmgr -i add user alice,bob account=chem MaxSubmitJobs=8
sacctmgr -i add user bob account=sci
sacctmgr -i add user alice account=chem partition=gpu1 Fairshare=3
sacctmgr -i add coordinator account=chem names=bob
"""
ACCOUNT = {"accounts": {"chemistry": {"renamed_from": "chem"}}}
USER = {"users": {"carol": {"renamed_from": "bob"}}}


def in_chem(user, raw, account="chem"):
    return charge(f"for {user}", raw, user=user, account=account)


LEDGER = [
    in_chem("alice", 1000),
    in_chem("bob", 200),
    in_chem("dave", 30, "org"),
    {"id": "lab", "account": "chem", "charge": {"raw_usage": 4, "tres_minutes": {"cpu": 5}}, "reason": "test"},
]


def usage(cluster):
    lines = cluster.run("sshare -anP -m -o account,user,partition,rawusage,grptresraw").stdout.splitlines()
    rows = [line.strip().split("|") for line in lines]
    return {
        f"{account} {user}".strip(): (int(raw), tres.split(",")[0]) for account, user, _, raw, tres in rows if int(raw)
    }


def with_names(found, old, new):
    return {name.replace(old, new): value for name, value in found.items()}


def both(cluster, policy, ledger=LEDGER):
    """As the playbook does: the policy, and then the ledger. A revert takes keep_usage away too."""
    result = cluster.apply({**policy, "ledger": ledger}, **(KEEP if policy else RESTART))
    cluster.settled(ledger, policy)
    return result


@pytest.fixture
def cluster(start):
    cluster = start(settings=NO_DECAY)
    cluster.run(BY_HAND)
    return cluster


def test_all_that_was_made_by_hand_follows_and_a_revert_renames_back(cluster):
    cluster.reconfigure(cluster.read("/etc/slurm/slurm.conf").replace("=gpu2 Nodes", "=gpu2 AllowAccounts=chem Nodes"))
    cluster.run("scontrol create ReservationName=r StartTime=2089-01-01 Duration=60 Nodes=gpu2 Accounts=chem")
    cluster.settled(LEDGER)
    before, used = cluster.everything(), usage(cluster)

    policy = {**ACCOUNT, **USER, "ledger": LEDGER}
    assert "allow_restart" in cluster.refused(policy, keep_usage=True)
    preview = cluster.preview(policy, **KEEP)
    assert impacts(preview, "usage_zeroed") == []
    assert cluster.apply(policy, plan_id=preview["plan_id"], **KEEP)["commands"] == preview["commands"]
    cluster.settled(LEDGER, policy, plan_id=preview["plan_id"])
    assert usage(cluster) == with_names(with_names(used, "chem", "chemistry"), "bob", "carol")
    renamed = [row.replace("chem", "chemistry").replace("bob", "carol") for row in before]
    # A sub-account keeps the organization that it has got from its parent's name.
    assert [row.split("|")[::2] for row in set(cluster.everything()) - set(renamed)] == [["org", "chem"]]
    cluster.cancel(cluster.submit("carol", "-p gpu2"))
    again = cluster.preview(policy, **KEEP)
    assert (again["summary"], set(statuses(again).values())) == ("no changes", {"applied"})

    # An entry may have the new names or the old ones, and its reversal finds its usage.
    edited = [in_chem("alice", 1000, "chemistry"), *LEDGER[2:]]
    both(cluster, policy, edited)
    assert usage(cluster).get("chemistry carol", (0,))[0] < 10
    both(cluster, {}, [LEDGER[0], *LEDGER[2:]])
    assert (cluster.everything(), usage(cluster)["chem alice"]) == (before, used["chem alice"])


@pytest.mark.usually_on("newest")
def test_an_account_with_jobs_is_retired_and_its_usage_moves_when_they_have_ended(cluster):
    cluster.settled(LEDGER)
    job = cluster.submit("alice", "-H")
    result = both(cluster, ACCOUNT)
    assert impacts(result, "retiring")[0].startswith("account chem is closed")
    assert [usage(cluster)[name][0] for name in ("chem", "chemistry")] == [1204, 30]
    assert "Submit" in refusal_of(cluster, "bob", "-A chem")
    assert cluster.job(cluster.submit("bob", "-H"), "%a") == "chemistry"
    cluster.cancel(job)

    assert due(cluster)["ledger"]["restarts"]
    assert cluster.own("Share", "chem") is None
    cluster.settled([], due_only=True)
    assert [usage(cluster)[name][0] for name in ("chemistry alice", "chemistry bob", "root")] == [1000, 200, 1234]
    assert cluster.preview({**ACCOUNT, "ledger": LEDGER}, **KEEP)["summary"] == "no changes"


@pytest.mark.usually_on("22.05", "newest")
def test_a_rename_that_slurm_cannot_make_is_refused(cluster):
    assert "both exist" in cluster.refused({"users": {"dave": {"renamed_from": "bob"}}})
    assert "both exist" in cluster.refused({"accounts": {"sci": {"renamed_from": "chem"}}})
    assert "still named here" in cluster.refused({**USER, "accounts": {"sci": {"users": ["bob"]}}})
    cluster.finished("dave", script="true")
    cluster.sacctmgr("delete user dave")
    assert "keeps the name for past jobs" in cluster.refused({"users": {"dave": {"renamed_from": "bob"}}})
    cluster.sacctmgr("add cluster other", "add user bob account=root cluster=other")
    assert "on cluster other too" in cluster.refused(USER)


@pytest.mark.usually_on("newest")
def test_a_rename_that_is_killed_at_any_write_neither_loses_nor_doubles_usage(cluster, version):
    renamed = {**ACCOUNT, **USER}
    cluster.settled(LEDGER)

    def state():
        return cluster.policy(), usage(cluster)

    def is_killed(step):
        if cluster.is_killed(step, {**renamed, "ledger": LEDGER}, **KEEP):
            return True
        return cluster.is_killed(step - policy_steps, {"ledger": LEDGER}, request={"usage_only": True}, **RESTART)

    states = {BACKWARDS: state()}
    policy_steps = cluster.writes({**renamed, "ledger": LEDGER}, **KEEP)
    cluster.settled(LEDGER, renamed)
    states[FORWARDS] = state()
    assert states[FORWARDS][1]["chemistry carol"][0] == 200
    both(cluster, {})
    first_step = 1 if version == "24.11" or STRIDE == 1 else 1 + STRIDE // 2
    for step, way in kills(itertools.count(first_step, STRIDE)):
        if not is_killed(step):
            assert step > policy_steps + 8
            return
        both(cluster, renamed if way == FORWARDS else {})
        assert state() == states[way], (step, way)
        both(cluster, {})

"""Each guard refuses with nothing changed, and then passes with its override or once the jobs have ended."""

import pytest

POLICY = {"qos": {"q": {}}, "accounts": {"physics": {"qos": ["normal", "q"], "users": ["alice", "bob", "carol"]}}}


@pytest.mark.one_version
def test_max_removals(cluster):
    cluster.converge(POLICY)
    assert "5 removals, and max_removals is 4" in cluster.refused({}, max_removals=4)
    reviewed = cluster.attempt({}, check=True, max_removals=4)["plan_id"]
    assert cluster.preview({}, max_removals=5)["changed"]
    cluster.converge({}, max_removals=4, plan_id=reviewed)
    assert cluster.show("account physics") == []


@pytest.mark.one_version
def test_a_plan_id_outlasts_a_job_but_not_a_hand_edit_to_a_planned_field(cluster):
    cluster.converge(POLICY)
    change = {**POLICY, "qos": {"q": {"max_wall": "1:00:00"}}}
    reviewed = cluster.preview(change)["plan_id"]
    cluster.await_job(cluster.submit("alice", "-q q -t 120"), "RUNNING")
    cluster.sacctmgr("modify qos q set Priority=3")
    assert cluster.preview(change, plan_id=reviewed)["plan_id"] == reviewed
    cluster.sacctmgr("modify qos q set MaxWall=5")
    assert f"not the reviewed {reviewed}" in cluster.refused(change, plan_id=reviewed)
    cluster.sacctmgr("modify qos q set MaxWall=-1")
    assert cluster.converge(change, plan_id=reviewed)["changed"]


@pytest.mark.parametrize("what", ["association alice in physics", "account physics"])
@pytest.mark.usually_on("24.11", "newest")
def test_jobs_keep_their_association_and_account(cluster, what):
    cluster.converge(POLICY)
    running, pending, other = (
        cluster.submit("alice"),
        cluster.submit("alice", "--begin=now+1day"),
        cluster.submit("root"),
    )
    cluster.await_job(running, "RUNNING")
    smaller = {**POLICY, "accounts": {} if what == "account physics" else {"physics": {"users": ["bob"]}}}
    message = cluster.refused(smaller, max_removals=100, allow_qos_in_use=["q"])
    assert f"{what} would be removed, but it has 2 jobs: {pending}, {running}." in message
    cluster.cancel(running, pending)
    cluster.converge(smaller)
    assert (cluster.show("user alice"), cluster.job(other)) == ([], "RUNNING")


@pytest.mark.usually_on("24.11", "newest")
def test_jobs_keep_their_qos(cluster):
    cluster.converge(POLICY)
    job = cluster.submit("alice", "-q q --array=1-2 --hold")
    without = {"accounts": {"physics": {"users": ["alice", "bob", "carol"]}}}
    assert f"QOS q would be removed, but it has 1 job: {job}_[1-2]." in cluster.refused(without)
    if cluster.version not in ("22.05", "24.11"):
        assert "allow_qos_in_use cannot help" in cluster.refused(without, allow_qos_in_use=["Q"])
        cluster.cancel(job)
    cluster.converge(without, allow_qos_in_use=["Q"])
    assert cluster.show("qos q") == []


@pytest.mark.one_version
def test_a_job_that_comes_during_the_run_keeps_its_qos(cluster):
    cluster.converge(POLICY)
    hook = '[ "$2" != modify ] || setpriv --reuid alice --regid alice --init-groups sbatch -H -D / -q q --wrap true'
    result = cluster.attempt({"accounts": {"physics": {"users": ["alice", "bob", "carol"]}}}, **cluster.spy(hook))
    assert ("QOS q would be removed, but it has 1 job" in result["msg"], cluster.show("qos q format=Name")) == (
        True,
        ["q"],
    )


@pytest.mark.one_version
def test_an_inventory_that_did_not_load_is_not_an_empty_one(cluster, site):
    cluster.converge(POLICY)
    before = cluster.policy()
    assert "slurm_policy_cluster: this is not set" in site.play("apply", fails=True)
    assert "has no host" in site.play("apply", "-i", "missing", fails=True)

    site.declare("slurm_policy_cluster: phoebe")
    broken = site.folder / "inventory/policy.yml"
    broken.write_text("all: {vars: {slurm_policy_qos: {q: ")
    assert [item["guard"] for item in site.apply(fails=True)[1]["refusals"]] == ["inventory"]
    broken.unlink()
    assert "slurm_policy_qos is not defined" in site.play("apply", "-e", "slurm_policy_exclusive=qos", fails=True)
    assert cluster.policy() == before

"""Export: an empty preview on the cluster that it came from, and the same policy on an empty one."""

import random

import pytest
import yaml
from support.cluster import CONF, STATE
from support.playbooks import Site
from support.random_policy import ACCOUNTS, BY_HAND, QOS, SEEDS, TEXTS, USERS, with_reservations_and_more

from plugins.module_utils._kinds.registry import EXCLUSIVE_WORDS
from plugins.plugin_utils.export import as_files

EXPORT = ("export", "-e", "slurm_policy_export_dir=inventory/group_vars/all")
MESS = [
    "add qos no,2024_01,long",
    "modify qos long set MaxWall=14-0 MaxTRESPU=mem=1536,gres/gpu=0 Flags=NoDecay UsageFactor=0.25 Preempt=no,normal",
    "modify qos no set MaxJobsPU=0 GraceTime=90 PreemptExemptTime=0:30 'Description={{ 7 * 6 }} | a: b #c'",
    "modify qos 2024_01 set Description= GrpWall=12:00:00",
    "modify qos normal set Priority=10",
    "modify account root set MaxSubmitJobs=5000 QOS+=no",
    "add account science Fairshare=0 'Description=two\nlines\t' Organization=1e3",
    "add account no,2024_01,lab@bio parent=science",
    "modify account no set Fairshare=parent QOS+=long",
    "modify account 2024_01 set QOS=2024_01,normal DefaultQOS=2024_01 Description=unset",
    "add user alice,bob,007 account=no",
    "add user alice account=lab@bio,2024_01",
    "add user carol account=lab@bio partition=gpu1,gpu2 MaxJobs=0",
    "add user bob account=no partition=retired MaxWall=30",
    "add user j.doe account=root",
    "modify user alice where account=no set QOS-=normal",
    "modify user alice set DefaultAccount=no",
    "modify user bob set AdminLevel=operator",
    "add user bob wckey=grant,other",
    "add coordinator account=science names=alice",
    "add coordinator account=no names=alice,bob",
]


def messy(cluster):
    cluster.sacctmgr(*MESS)
    line = "Nodes=gpu1 MaxTime=7-00:00:00 State=UP"
    cluster.reconfigure(cluster.read(CONF).replace(line, f"{line} DenyQos=long,no QOS=no"))


@pytest.mark.usually_on("newest")
def test_a_messy_cluster(start, tmp_path):
    cluster, empty = start(), start()
    messy(cluster)
    site = Site(tmp_path, cluster.inventory.read_text())
    site.play(*EXPORT)
    accounts = (site.variables / "accounts.yml").read_text()
    assert yaml.safe_load(accounts)["slurm_policy_accounts"]["2024_01"]["users"] == ["alice"]
    assert "changed=0" in site.play(*EXPORT).split("PLAY RECAP")[1].splitlines()[1]
    for options in ((), ("-e", "slurm_policy_exclusive=qos,accounts,partitions")):
        assert site.apply("--check", *options)[1]["changes"] == []

    (site.folder / "inventory/hosts").write_text(empty.inventory.read_text())
    site.apply()
    assert empty.policy() == cluster.policy()
    # Only with the account above out of the way does sacctmgr show that alice is a coordinator of her own.
    empty.sacctmgr("delete coordinator account=science names=alice")
    assert empty.show("account no WithCoord format=Coordinators") == ["alice,bob"]

    site.declare("slurm_policy_qos: {}", "qos.yml")
    assert "which it did not write" in site.play(*EXPORT, fails=True)


@pytest.mark.one_version
def test_what_cannot_be_expressed_is_named(cluster):
    cluster.sacctmgr("add account physics", "add user alice account=physics", "delete account physics cluster=phoebe")
    cluster.run("scontrol update PartitionName=gpu DenyQos=normal")
    said = " ".join(cluster.info()["unexpressed"])
    assert "without an association on any cluster: account physics" in said
    assert "differs from slurm.conf, which is exported: gpu" in said


def random_commands(rng):
    """What an admin might type over the years. Some of it fails, as it would."""
    yield from (f"add qos {','.join(QOS)}", f"add account {ACCOUNTS[0]}")
    for _ in range(70):
        account, user, (qos, other) = rng.choice(ACCOUNTS), rng.choice(USERS), rng.sample([*QOS, "normal"], 2)
        limit = rng.choice(["GrpJobs=0", "MaxWall=90", "GrpTRES=mem=1280", "MaxTRES=cpu=2,gres/gpu=1", "Priority=4"])
        access = rng.choice([f"QOS+={qos}", f"QOS-={other}", f"QOS={qos},{other}", f"QOS={qos} DefaultQOS={qos}"])
        own = rng.choice([limit, access, "Fairshare=parent", "Fairshare=0"])
        yield rng.choice(
            [
                f"add account {account} parent={rng.choice(['root', *ACCOUNTS])}",
                f"add account {account}",
                f"add user {user} account={account}",
                f"add user {user} account={account} partition={rng.choice(['gpu', 'gpu1'])}",
                f"modify account {account} set {own}",
                f"modify account {account} set 'Description=\"{rng.choice(TEXTS)}\"'",
                f"modify user {user} where account={account} set {own}",
                f"modify user {user} set {rng.choice([f'DefaultAccount={account}', 'AdminLevel=operator'])}",
                f"modify qos {qos} set {rng.choice([limit, f'Preempt={other}', 'UsageFactor=0', 'Flags=NoDecay'])}",
                f"add coordinator account={account} names={user}",
            ]
        )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.usually_on("22.05", "newest")
def test_a_random_cluster(start, seed):
    cluster, empty = start(), start()
    cluster.run(
        ["sh"], stdin="".join(f"sacctmgr -i {line}\n" for line in random_commands(random.Random(seed))), check=False
    )
    assert len(cluster.show("assoc")) > 6
    cluster.run(BY_HAND)
    rng = random.Random(seed)
    for _ in range(100):  # until one is accepted that has both
        more = with_reservations_and_more(rng, {"accounts": {}, "partitions": {}})
        if more["licenses"] and more["reservations"] and not cluster.attempt(more)["failed"]:
            break
    assert len(cluster.licenses()) > 1
    cluster.run(["rm", "-r", STATE])
    yaml.SafeLoader.add_constructor("!unsafe", yaml.SafeLoader.construct_scalar)
    variables = yaml.safe_load("".join(as_files(cluster.info()).values()))
    policy = {name.removeprefix("slurm_policy_"): value for name, value in variables.items()}
    assert cluster.preview(policy, exclusive=EXCLUSIVE_WORDS)["changes"] == []
    empty.converge(policy, exclusive=EXCLUSIVE_WORDS)
    # slurm.conf has the same keys, but they may stand in another order.
    assert sorted(sorted(row.split()) for row in empty.everything()) == sorted(
        sorted(row.split()) for row in cluster.everything()
    )


@pytest.mark.one_version
def test_reverting_the_commit_that_adopted_a_cluster_removes_nothing(cluster):
    messy(cluster)
    before, info = cluster.policy(), cluster.info()
    adopted = {**{name: info[name] for name in ("qos", "accounts", "users", "partitions")}, "adopt": True}
    assert not cluster.apply(adopted)["changed"]
    result = cluster.converge({}, max_removals=100)
    assert ({change["action"] for change in result["changes"]}, result["commands"]) == ({"release"}, [])

    cluster.apply(adopted)
    cluster.converge(
        {**adopted, "accounts": {name: body for name, body in info["accounts"].items() if name != "lab@bio"}}
    )
    assert cluster.show("account lab@bio") == []
    cluster.converge(adopted)
    cluster.converge({}, max_removals=100)
    assert cluster.policy() == before

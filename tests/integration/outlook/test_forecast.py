"""The forecast against sshare, after the apply and Slurm's next calculation."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.cluster import RESTART
from support.random_shares import HOME, LOGINS, changed_tree, members_of, random_tree

from plugins.plugin_utils.outlook import forecast_of

SEEDS, ROUNDS = int(os.environ.get("SEEDS", "1")), int(os.environ.get("FORECAST_ROUNDS", "2"))
ALGORITHMS = {"Fair Tree": [], "classic": ["PriorityFlags=NO_FAIR_TREE", "FairShareDampeningFactor=2"]}
SHOWN = "sshare -aP -o account,user,rawshares,rawusage,levelfs,fairshare | xargs"
LAST_CALCULATION = "od -An -tu8 --endian=big -N8 /var/spool/slurmctld/priority_last_decay_ran"


def by_sshare(cluster):
    rows = cluster.run("sshare -anP --partition -o account,user,partition,fairshare").stdout.splitlines()
    cells = [row.strip().split("|") for row in rows]
    return {(account, user, partition): float(factor) for account, user, partition, factor in cells if user}


def await_calculation(cluster, after):
    cluster.wait("Slurm's calculation", f"[ $({LAST_CALCULATION}) -ge {after} ]")


def await_first_calculation(cluster):
    boot = "date +%s -d $(scontrol show config | sed -n 's/^BOOT_TIME *= //p')"
    await_calculation(cluster, f"$({boot})")
    cluster.wait("Slurm's calculation", "! sshare -anP -o user,fairshare | grep -q '^root|$'")


def now(cluster):
    return int(cluster.run("date +%s").stdout)


def run_jobs(cluster, rng, policy):
    """Gives one whose association stays."""
    members = [(account, user) for account, user in members_of(policy) if user in LOGINS]
    jobs = [
        cluster.submit(user, f"-A {account} -c {rng.randint(1, 4)}", f"sleep {rng.randint(1, 2)}")
        for account, user in [(HOME, "carol"), *rng.choices(members, k=10)]
    ]
    cluster.await_accounting(",".join(jobs))
    return jobs[0]


def charges(rng, policy, name, scale):
    """Round amounts, which make ties. A refund may take all that there is."""
    return [
        {"id": f"{name}-{n}", "account": account, "user": user, "reason": "test"}
        | {rng.choice(["charge", "charge", "refund"]): {"raw_usage": scale * rng.choice([10, 20, 30, 1000])}}
        for n, (account, user) in enumerate(rng.sample(members_of(policy), 3))
    ]


def require_as_forecast(cluster, forecast, before):
    """Gives how many associations have moved."""
    shown = by_sshare(cluster)
    told = {tuple(row[1:4]): row[-1] for row in forecast["tree"] if row[2]}
    assert told.keys() == shown.keys()
    known = {key: factor for key, factor in told.items() if factor is not None}
    assert len(known) == len(told) or (cluster.version == "22.05" and "tied" in forecast["note"])
    assert known == pytest.approx({key: shown[key] for key in known}, abs=0.001), cluster.run(SHOWN).stdout
    listed = {(row["account"], row["user"], row["partition"]): row for row in forecast["fairshare"]}
    for key in known:
        row = listed.get(key, {"before": shown[key], "after": shown[key]})
        assert row["after"] == pytest.approx(shown[key], abs=0.001)
        if before is not None:
            assert row["before"] == pytest.approx(before.get(key), abs=0.001), key
    return len(listed)


def play(cluster, rng, decays):
    # Slurm prints usage with two decimals. Of a job's 2.00, that would hide the decay that breaks a tie with a charge.
    scale = 1000 if decays else 1
    policy = random_tree(rng)
    cluster.apply(policy)
    cluster.sacctmgr(f"modify qos normal set UsageFactor={scale} Priority=7")
    cluster.wait("the factor", "scontrol -o show assoc_mgr flags=qos | grep -q ' Priority=7'")
    job = run_jobs(cluster, rng, policy)
    cluster.restart()
    await_first_calculation(cluster)
    entries, moved = [], 0
    # With the ledger, slurmctld is started again, and calculates at once. The last round waits for its own time.
    for number in range(ROUNDS + 1):
        is_ranked_by_name = cluster.version != "22.05" or "NO_FAIR_TREE" in cluster.read("/etc/slurm/slurm.conf")
        before = by_sshare(cluster) if is_ranked_by_name else None
        policy = changed_tree(rng, policy)
        policy["accounts"][HOME]["users"]["alice"] = {"fairshare": 2 + number}
        if number < ROUNDS:
            entries += charges(rng, policy, number, scale)
            entries.append({"id": f"c{number}", "account": HOME, "user": "dave", "reason": "test"})
            entries[-1].update(charge={"raw_usage": 7 * scale})
        if number == 0:
            entries.append({"id": "job", "job": job, "charge": "00:01:00", "reason": "test"})
        settings = {**RESTART, "max_removals": 100}
        forecast = forecast_of(cluster.preview({**policy, "ledger": entries}, **settings))
        cluster.apply({**policy, "ledger": entries}, **settings)
        cluster.sacctmgr(f"modify qos normal set GrpJobs={100 + number}")
        cluster.wait("the policy", f"scontrol -o show assoc_mgr flags=qos | grep -q 'GrpJobs={100 + number}('")
        applied = now(cluster)
        if number < ROUNDS:
            cluster.settled(entries, policy, **settings)
            await_first_calculation(cluster)
        await_calculation(cluster, applied + (number == ROUNDS))
        moved += require_as_forecast(cluster, forecast, before)
    return moved


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.usually_on("22.05", "newest")
def test_sshare_shows_what_was_forecast(start, seed):
    decays = seed % 2 == 0
    half_life = "1-0" if decays else "0"
    settings = ["PriorityCalcPeriod=1", f"PriorityDecayHalfLife={half_life}", "PriorityUsageResetPeriod=NONE"]
    clusters = {name: start(settings=[*settings, *lines]) for name, lines in ALGORITHMS.items()}
    with ThreadPoolExecutor() as pool:  # both wait for the same minute
        moved = pool.map(lambda name: play(clusters[name], random.Random(f"{name} {seed}"), decays), clusters)
        assert min(moved) > ROUNDS


@pytest.mark.one_version
def test_what_is_not_modelled_gets_no_number_and_other_changes_ask_no_sshare(start):
    cluster = start(settings=["PriorityFlags=DEPTH_OBLIVIOUS"])
    policy = {"accounts": {"lab": {"fairshare": 5, "users": ["alice"]}}}
    forecast = forecast_of(cluster.apply(policy))
    assert forecast["fairshare"] == forecast["tree"] == []
    assert "DEPTH_OBLIVIOUS" in forecast["note"]

    cluster.reconfigure(cluster.read("/etc/slurm/slurm.conf").replace("PriorityFlags=DEPTH_OBLIVIOUS", ""))
    policy["accounts"]["lab"]["max_jobs"] = 3
    assert "packed_forecast" not in cluster.preview(policy, **cluster.spy())
    assert "sshare" not in [argv[0] for argv in cluster.spied()]

    policy["accounts"]["lab"]["fairshare"] = 6
    broken = cluster.apply(policy, **cluster.spy('[ "$name" != sshare ] || exit 1'))
    assert "There is no forecast. `sshare" in forecast_of(broken)["note"]
    assert cluster.own("Share", "lab") == "6"

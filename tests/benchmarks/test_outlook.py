"""What a replay and a forecast add to a preview."""

import statistics
import time
from dataclasses import replace

from support.memory import peak_megabytes
from support.past_jobs import insert, made_up
from support.playbooks import Site
from support.scale import accounts

from plugins.module_utils._ledger.usage_file import Row, UsageFile

MONTH, JOBS, USERS, ASSOCIATIONS = 30 * 86400, 500_000, 2000, 20_000
COLUMNS = (
    "JobID,Submit,Start,End,User,Account,Partition,QOS,TimelimitRaw,ReqTRES,AllocTRES,Reservation,QOSREQ,SubmitLine"
)
REPORTS = ("--check", "-e", "slurm_policy_report_dir=report")


def timed(action, *arguments):
    began = time.monotonic()
    action(*arguments)
    return time.monotonic() - began


def test_replay(start, version, tmp_path):
    """The jobs meet a lower limit on each user's GPUs, and new ones on each account's CPUs and each user's queue."""
    cluster, declared = start(quickack=False), accounts(USERS)
    declared = {name: {"users": list(account["users"])} for name, account in declared.items()}
    cluster.apply({"qos": {"normal": {"max_tres_per_user": {"gres/gpu": 256}}}, "accounts": declared})
    site, now = Site(tmp_path, cluster.inventory.read_text(), timeout=3600), int(time.time())
    normal = {"max_tres_per_user": {"gres/gpu": 16}, "max_submit_jobs_per_user": 100}
    proposed = {name: {**account, "grp_tres": {"cpu": 4000}} for name, account in declared.items()}
    site.declare_policy({"qos": {"normal": normal}, "accounts": proposed})
    members = [(name, user) for name, account in declared.items() for user in account["users"]]
    insert(cluster, made_up(JOBS, members, now - MONTH, now - 60))

    def since(part):
        return cluster.run(["date", "-d", f"@{now - MONTH // part}", "+%FT%T"]).stdout.strip()

    def replay_seconds(part):
        return timed(site.play, "apply", *REPORTS, "-e", f"slurm_policy_replay_since={since(part)}") - plain

    sacct = f"sacct -aXDnP --noconvert -S {since(1)} -E now -o {COLUMNS} >/dev/null"
    plain = statistics.median(timed(site.play, "apply", *REPORTS) for _ in range(3))
    with cluster.time_limit(600):
        cluster.run(sacct)
        rounds = [(timed(cluster.run, sacct), replay_seconds(10), replay_seconds(1)) for _ in range(3)]
    printing, tenth, whole = map(statistics.median, zip(*rounds))
    with peak_megabytes() as peak:
        replay_seconds(1)
    replay = site.report()["replay"]
    refused, delayed = (sum(len(row["jobs"]) for row in replay[fate]) for fate in ("refused", "delayed"))
    print(f"\nSlurm {version}: {replay['jobs']} jobs, {refused} refused, {delayed} delayed; preview {plain:.1f} s")
    print(f"  sacct {printing:.1f} s, replay {whole:.1f} s, ratio {whole / printing:.2f} of 2")
    print(f"  a tenth {tenth:.1f} s, ratio {whole / tenth:.1f} of 12")
    print("  " + ", ".join(f"{megabytes:.0f} MB on the {side}" for side, megabytes in peak.items()))
    assert replay["jobs"] == JOBS
    assert min(refused, delayed) > JOBS / 100
    assert whole <= 2 * printing
    assert whole <= 12 * tenth
    assert max(peak.values()) < 1024


def give_everybody_usage(cluster):
    ids = [int(row.split("|")[0]) for row in cluster.show("assoc format=ID,User") if not row.endswith("|")]
    cluster.stop("slurmctld")
    path = "/var/spool/slurmctld/assoc_usage"
    old = UsageFile.parse(cluster.read(path).encode(errors="surrogateescape"), path)
    rows = {number: Row.of(1000 + 7919 * number % 10**6, {}, 0) for number in ids}
    cluster.write(path, replace(old, rows=rows).to_bytes())
    cluster.start("slurmctld")


def test_forecast(start, version, tmp_path):
    """One account's shares change, and nearly everybody moves. A change of its priority gets no forecast."""
    cluster, declared = start(quickack=False), accounts(ASSOCIATIONS)
    sites = {
        field: Site(tmp_path / field, cluster.inventory.read_text(), timeout=3600)
        for field in ("priority", "fairshare")
    }
    sites["priority"].declare_policy({"accounts": declared})
    sites["priority"].play("apply")
    give_everybody_usage(cluster)
    for field, site in sites.items():
        site.declare_policy({"accounts": {**declared, "a0": {**declared["a0"], field: 10**6}}})
    rounds = [[timed(site.play, "apply", *REPORTS) for site in sites.values()] for _ in range(9)]
    without, with_forecast = map(statistics.median, zip(*rounds))
    moved = [len(site.report()["fairshare"]) for site in sites.values()]
    print(f"\nSlurm {version}: {without:.2f} s, with a forecast for {moved[1]} users {with_forecast:.2f} s")
    print(f"  ratio {with_forecast / without:.3f} of 1.1")
    assert moved[0] == 0
    assert moved[1] > ASSOCIATIONS / 2
    assert with_forecast <= 1.1 * without

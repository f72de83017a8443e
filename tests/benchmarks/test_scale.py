"""Whole playbook runs at 200, 2,000 and 20,000 associations, beside what Ansible and Slurm cost by themselves."""

import os
import statistics
import time

import yaml
from support.memory import peak_megabytes
from support.playbooks import Site

SIZES = [int(size) for size in os.environ.get("SIZES", "200 2000 20000").split()]
PER_ACCOUNT, SAMPLE = 20, 40
PING = "- {hosts: slurm_controller, gather_facts: false, become: true, tasks: [ansible.builtin.ping: ]}"


def accounts(size):
    def limits(n):
        return {"fairshare": 1 + n % 97, "max_jobs": 1 + n % 89, "max_tres_per_job": {"cpu": 1 + n % 83}}

    return {
        f"a{first}": {"fairshare": 1 + first, "users": {f"u{n}": limits(n) for n in range(first, first + PER_ACCOUNT)}}
        for first in range(0, size, PER_ACCOUNT)
    }


def words(user):
    return [
        f"Fairshare={user['fairshare']}",
        f"MaxJobs={user['max_jobs']}",
        f"MaxTRES=cpu={user['max_tres_per_job']['cpu']}",
    ]


def seconds(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def by_slurm_alone(cluster, declared):
    lines = ["Cluster - phoebe", "Parent - root"]
    lines += [f"Account - {name}:Fairshare={body['fairshare']}" for name, body in declared.items()]
    for name, body in declared.items():
        lines += [
            f"Parent - {name}",
            *(":".join([f"User - {user}", *words(own)]) for user, own in body["users"].items()),
        ]
    cluster.write("/tmp/load", "\n".join([*lines, ""]))
    with cluster.time_limit(3600):
        load = seconds(lambda: cluster.run("sacctmgr -i load /tmp/load >/dev/null"))
    assert len(cluster.show("assoc format=User")) == len(declared) * (PER_ACCOUNT + 1) + 2
    adds = "".join(f"sacctmgr -i add user x{n} account=a0 MaxJobs={n + 1}; " for n in range(SAMPLE))
    with cluster.time_limit(3600):
        each = seconds(lambda: cluster.run(["sh", "-ec", adds])) / SAMPLE
    cluster.down()
    return {"load": load, "one by one": each * len(declared) * (PER_ACCOUNT + 1)}


def by_playbook(cluster, folder, declared):
    site = Site(folder, cluster.inventory.read_text(), timeout=3600)
    repeats = 3 if len(declared) < 1000 else 1
    (folder / "ping.yml").write_text(PING)

    def declare():
        site.declare(yaml.safe_dump({"slurm_policy_cluster": "phoebe", "slurm_policy_accounts": declared}))

    def median(playbook):
        return statistics.median(seconds(lambda: site.play(playbook)) for _ in range(repeats))

    declare()
    output = []
    with peak_megabytes() as peak:
        found = {"create": seconds(lambda: output.append(site.play("apply")))}
        site.play("apply")
    assert len(cluster.show("assoc format=User")) == len(declared) * (PER_ACCOUNT + 1) + 2
    found.update(ping=median("ping.yml"), unchanged=median("apply"), reports=output[0].count("% done"))
    chosen, times = [user for body in declared.values() for user in body["users"].values()][:500], []
    for limit in range(7, 7 + repeats):
        for user in chosen:
            user["max_submit_jobs"] = limit
        declare()
        times.append(seconds(lambda: site.play("apply", "-e", "slurm_policy_report_dir=report")))
        assert cluster.show("assoc format=MaxSubmit").count(str(limit)) == len(chosen)
    cluster.down()
    return {**found, "limit": statistics.median(times), "commands": len(site.report()["commands"]), **peak}


def test_whole_runs(start, version, tmp_path):
    rows = {}
    for size in SIZES:
        rows[size] = by_slurm_alone(start(quickack=False), accounts(size))
        rows[size].update(by_playbook(start(quickack=False), tmp_path / str(size), accounts(size)))
        print(f"\nSlurm {version}, {size}:", ", ".join(f"{name} {value:.1f}" for name, value in rows[size].items()))
    usual = rows[2000]
    targets = {
        "unchanged, in ping plays": (usual["unchanged"] / usual["ping"], 5),
        "creating, beyond that, in loads": ((usual["create"] - usual["unchanged"]) / usual["load"], 2),
        "a limit for 500, seconds beyond that": (usual["limit"] - usual["unchanged"], 3),
        "its commands": (usual["commands"], 5),
        "ten times the size": (
            max(rows[n]["unchanged"] / rows[n // 10]["unchanged"] for n in rows if n // 10 in rows),
            12,
        ),
        "MB on the control node": (max(row["control node"] for row in rows.values()), 1000),
        "MB on the controller": (max(row["controller"] for row in rows.values()), 500),
    }
    print("; ".join(f"{name}: {value:.1f} of {most}" for name, (value, most) in targets.items()))
    assert [name for name, (value, most) in targets.items() if value > most] == []
    assert all(row["reports"] >= 1 for size, row in rows.items() if size > 2000)

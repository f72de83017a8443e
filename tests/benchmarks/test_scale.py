"""Whole playbook runs at 200, 2,000 and 20,000 associations, beside what Ansible and Slurm cost by themselves."""

import re
import statistics
import time
from collections import defaultdict

from support.memory import peak_megabytes
from support.playbooks import Site
from support.scale import PER_ACCOUNT, accounts, declare

SMALL, USUAL, LARGE = 200, 2000, 20000
ROUNDS = {SMALL: 3, USUAL: 7, LARGE: 3}
SAMPLE, LIMITED = 40, 500
PING = "- {hosts: slurm_controller, gather_facts: false, become: true, tasks: [ansible.builtin.ping: ]}"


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


def apply_without_change(site):
    assert set(re.findall(r" changed=([0-9]+) ", site.play("apply"))) == {"0"}


def create(cluster, site, declared):
    """The memory is sampled here alone, since that takes time from the runs."""
    declare(site, declared)
    output = []
    with peak_megabytes() as peak:
        took = seconds(lambda: output.append(site.play("apply")))
        apply_without_change(site)
    assert len(cluster.show("assoc format=User")) == len(declared) * (PER_ACCOUNT + 1) + 2
    return {"create": took, "reports": output[0].count("% done"), **peak}


def change_a_limit(cluster, site, declared, limit):
    chosen = [user for body in declared.values() for user in body["users"].values()][:LIMITED]
    for user in chosen:
        user["max_submit_jobs"] = limit
    declare(site, declared)
    took = seconds(lambda: site.play("apply", "-e", "slurm_policy_report_dir=report"))
    assert cluster.show("assoc format=MaxSubmit").count(str(limit)) == LIMITED
    return took


def by_playbook(cluster, folder, size):
    site, declared = Site(folder, cluster.inventory.read_text(), timeout=3600), accounts(size)
    (folder / "ping.yml").write_text(PING)
    found = create(cluster, site, declared)
    # The runs take turns, so that other work on the machine weighs on all alike.
    times = defaultdict(list)
    for turn in range(ROUNDS[size]):
        times["ping"].append(seconds(lambda: site.play("ping.yml")))
        times["unchanged"].append(seconds(lambda: apply_without_change(site)))
        if size == USUAL:
            times["limit"].append(change_a_limit(cluster, site, declared, limit=7 + turn))
            found["commands"] = len(site.report()["commands"])
    cluster.down()
    return {**found, **{name: statistics.median(taken) for name, taken in times.items()}}


def test_whole_runs(start, version, tmp_path):
    rows = {}
    for size in ROUNDS:
        rows[size] = by_playbook(start(quickack=False), tmp_path / str(size), size)
        if size == USUAL:
            rows[size].update(by_slurm_alone(start(quickack=False), accounts(size)))
        print(f"\nSlurm {version}, {size}:", ", ".join(f"{name} {value:.2f}" for name, value in rows[size].items()))
    small, usual, large = rows[SMALL], rows[USUAL], rows[LARGE]
    growth = max(usual["unchanged"] / small["unchanged"], large["unchanged"] / usual["unchanged"])
    targets = {
        "unchanged at 2,000, in ping plays": (usual["unchanged"] / usual["ping"], 2.5),
        "unchanged at 20,000, in ping plays": (large["unchanged"] / large["ping"], 2.5),
        "creating 2,000, beyond that, in loads": ((usual["create"] - usual["unchanged"]) / usual["load"], 2),
        "a limit for 500, seconds beyond that": (usual["limit"] - usual["unchanged"], 3),
        "its commands": (usual["commands"], 5),
        "ten times the size": (growth, 12),
        "MB on the control node": (max(row["control node"] for row in rows.values()), 1000),
        "MB on the controller": (max(row["controller"] for row in rows.values()), 500),
    }
    for name, (value, most) in targets.items():
        print(f"  {name}: {value:.2f} of {most}")
    assert [name for name, (value, most) in targets.items() if value > most] == []
    assert large["reports"] >= 1

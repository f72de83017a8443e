"""What allocations and temporary entries add to a run that changes nothing."""

import re
import statistics
import time

import yaml
from support.playbooks import Site
from support.scale import accounts, declare

SIZE, ALLOCATIONS, ENTRIES, ROUNDS = 2000, 500, 200, 7


def period(number):
    """A third are over, a third in force, and a third to come, each with days of its own."""
    first = (2010, 2020, 2080)[number % 3]
    day = f"{1 + number % 12:02}-{1 + number % 28:02}"
    return {"from": f"{first}-{day}", "until": f"{2015 if first == 2010 else 2090}-{day}"}


def dated(declared):
    names = sorted(declared)
    allocations = {
        f"al{n}": {"account": names[n % len(names)], "hours": {"cpu": 1000 + n}, **period(n)}
        for n in range(ALLOCATIONS)
    }
    entries = []
    for n in range(ENTRIES):
        account = names[n % len(names)]
        user = sorted(declared[account]["users"])[n // len(names)]
        entries.append(
            {
                "id": f"RT-{n}",
                "reason": "a deadline",
                **period(n),
                "qos": {f"x{n}": {"like": "normal", "max_tres_per_user": {"gres/gpu": 4}}},
                "accounts": {account: {"users": {user: {"qos_add": [f"x{n}"], "max_jobs": 500}}}},
            }
        )
    return {"slurm_policy_allocations": allocations, "slurm_policy_temporary": entries}


def seconds_of(site, changes):
    began = time.monotonic()
    output = site.play("apply")
    assert (set(re.findall(r" changed=([0-9]+) ", output)) != {"0"}) == changes
    return time.monotonic() - began


def test_dated_entries_in_a_run_without_changes(start, version, tmp_path):
    declared, sites = accounts(SIZE), {}
    for name in ("plain", "dated"):
        sites[name] = Site(tmp_path / name, start(quickack=False).inventory.read_text(), timeout=3600)
        declare(sites[name], declared)
        seconds_of(sites[name], changes=True)
    sites["dated"].declare(yaml.safe_dump(dated(declared)), "dated.yml")
    first = seconds_of(sites["dated"], changes=True)
    times = [[seconds_of(site, changes=False) for site in sites.values()] for _ in range(ROUNDS)]
    plain, with_dates = (statistics.median(column) for column in zip(*times))
    print(f"\nSlurm {version}: plain {plain:.2f} s, dated {with_dates:.2f} s, ratio {with_dates / plain:.2f} of 1.5")
    print(f"  applying them for the first time: {first:.0f} s")
    assert with_dates / plain <= 1.5

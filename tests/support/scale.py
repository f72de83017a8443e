"""A large policy, for the benchmarks."""

import yaml

PER_ACCOUNT = 20


def accounts(size):
    def limits(n):
        return {"fairshare": 1 + n % 97, "max_jobs": 1 + n % 89, "max_tres_per_job": {"cpu": 1 + n % 83}}

    return {
        f"a{first}": {"fairshare": 1 + first, "users": {f"u{n}": limits(n) for n in range(first, first + PER_ACCOUNT)}}
        for first in range(0, size, PER_ACCOUNT)
    }


def declare(site, declared):
    site.declare(yaml.safe_dump({"slurm_policy_cluster": "phoebe", "slurm_policy_accounts": declared}))

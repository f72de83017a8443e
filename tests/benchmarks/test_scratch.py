"""What the Prolog and the Epilog add to a job that stays under its quota.

Only the guest has XFS quotas, and its processor is emulated. So the hooks are measured against the start of a
bare Python in the guest, and that ratio is applied to the same start outside.
"""

import pytest
from support.playbooks import Site
from support.scratch import running_guest

ROUNDS = 10
_ENV = "SLURMD_NODENAME=gpu1 SLURM_JOB_UID=20001 SLURM_JOB_GID=20001 SLURM_JOB_ID="
_HOOKS = "/usr/local/lib/slurm-policy/Prolog && /usr/local/lib/slurm-policy/Epilog"
_BARE = "python3 -IS -c 'import json, subprocess'"


def seconds(cluster, command, env=""):
    loop = f"for _ in $(seq {ROUNDS}); do {command} || exit; done"
    began, ended = cluster.run(
        f"export A=1 {env}; {command}; date +%s.%N; {loop}; date +%s.%N", host="gpu1"
    ).stdout.split()
    return (float(ended) - float(began)) / ROUNDS


@pytest.mark.one_version
def test_the_time_and_the_calls_for_one_job(version, cluster, tmp_path):
    outside = seconds(cluster, _BARE)
    with running_guest(version, site_hooks=False) as guest:
        site = Site(tmp_path / "site", guest.inventory.read_text())
        site.declare("slurm_policy_cluster: phoebe\nslurm_policy_scratch: {path: /scratch, sample_seconds: 600}")
        site.play("apply")
        job = guest.submit("alice", "-w gpu1 --gres=local:1")
        guest.wait("its directory", f"[ -e /var/lib/slurm-policy/scratch/gpu1/{job}.*.json ] && pgrep -u alice sleep")
        bare, hooks = seconds(guest, _BARE), seconds(guest, _HOOKS, _ENV + job)
        all_calls = guest.calls_to_slurmctld(f"export {_ENV}{job}; {_HOOKS}", host="gpu1")
    calls = {name: count for name, count in all_calls.items() if "_INFO" in name}
    print(
        f"\nSlurm {version}: hooks {hooks:.2f} s and a bare Python {bare:.3f} s in the guest; that takes "
        f"{outside:.3f} s outside, which gives {hooks / bare * outside:.2f} s; messages to slurmctld: {calls}"
    )
    assert hooks / bare * outside < 0.3
    assert calls == {"JOB_INFO_SINGLE": 1, "NODE_INFO": 1}  # those of one `scontrol --details show job`

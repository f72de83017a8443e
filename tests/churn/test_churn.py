"""Minutes of seeded churn against protected GPUs. CHURN_SECONDS and CHURN_SEED choose the run.

A run of less than 200 s does not get to every kind of action.
"""

import os
from collections import Counter

import pytest
from support.churn import ALLOWANCES, LONGEST_SECONDS, Churn
from support.churn_judge import longest_waits, preemptions
from support.gpus import SHARDS, Lab, protected

SECONDS = int(os.environ.get("CHURN_SECONDS", "600"))
SEED = int(os.environ.get("CHURN_SEED", "1"))

INTERVAL, RESERVE, EXEMPT = 1, 10, 5
KILL_WAIT, MESSAGE_TIMEOUT, BACKFILL_INTERVAL, CREDENTIAL_SECONDS = 2, 10, 2, 10
CYCLE = INTERVAL + 1  # with the time that its commands take
# The bounds under "How long a job waits" in docs/protected-gpus.md.
START = 2 * CYCLE + EXEMPT + BACKFILL_INTERVAL + KILL_WAIT + MESSAGE_TIMEOUT
FIRST_IN_LINE = RESERVE + 2 * LONGEST_SECONDS + START

# The second is the exception under "Holding a running job".
ALLOWED = ("unprotected", "just held by its owner")
ACTIONS = {
    *("array", "shards", "long job", "job of 1 GPUs", "job of 2 GPUs", "job of 4 GPUs", "job of several nodes"),
    *("hold of an array", "hold of a running job", "release", "requeue", "cancel", "restart"),
}


@pytest.mark.usually_on("24.11", "newest")
def test_protected_gpus_keep_their_promises(start, tmp_path):
    timing = [
        f"KillWait={KILL_WAIT}",
        f"MessageTimeout={MESSAGE_TIMEOUT}",
        f"AuthInfo=cred_expire={CREDENTIAL_SECONDS}",
    ]
    lab = Lab(start(settings=[*SHARDS["settings"], *timing], gres=SHARDS["gres"]))
    policy = {**protected(users=ALLOWANCES, interval=INTERVAL, reserve_seconds=RESERVE), "qos": {}}
    cluster = lab.switch_on(policy)
    churn = Churn(lab, SEED)
    churn.run(SECONDS)

    log = cluster.read("/var/log/slurm/slurmctld.log")
    for name, text in {"slurmctld": log, "balancer": lab.log(), "samples": "\n".join(map(str, churn.samples))}.items():
        (tmp_path / f"{name}.log").write_text(text)
    preempted = list(preemptions(churn, log, CREDENTIAL_SECONDS + 2, CYCLE))
    verdicts = Counter(verdict for verdict, *__ in preempted)
    waits = longest_waits(churn, log, CREDENTIAL_SECONDS + 2, CYCLE, LONGEST_SECONDS)
    print(f"\nSlurm {cluster.version}, seed {SEED}, {SECONDS} s. The logs are in {tmp_path}.")
    print(f"Actions: {dict(churn.actions)}\nPreempted: {dict(verdicts)}")
    print("Longest waits:", ", ".join(f"{wait.seconds} s {kind} (job {wait.job})" for kind, wait in waits.items()))

    assert [entry for entry in preempted if entry[0] not in ALLOWED] == []
    assert waits["with room"].seconds <= START, waits
    assert waits["first in line"].seconds <= FIRST_IN_LINE, waits
    assert waits["beyond the allowance"].seconds <= START, waits
    assert "Traceback" not in lab.log()
    assert verdicts["unprotected"] >= SECONDS // 60
    assert ACTIONS - churn.actions.keys() == set()

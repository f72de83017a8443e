"""Months of made-up jobs, written into slurmdbd's own table, so that the real sacct prints them."""

import random
from typing import NamedTuple

_TRES_IDS = {"cpu": 1, "mem": 2, "node": 4, "billing": 5, "gres/gpu": 1001}
_COLUMNS = (
    "id_job,id_array_job,id_array_task,id_assoc,id_qos,id_user,id_group,account,`partition`,job_name,cpus_req,"
    "nodes_alloc,priority,state,timelimit,time_submit,time_eligible,time_start,time_end,tres_req,tres_alloc,"
    "submit_line,het_job_id,het_job_offset"
)
_NO_VALUE, _COMPLETED = 2**32 - 2, 3


class Made(NamedTuple):
    number: int
    task: int | None
    account: str
    user: str
    cpus: int
    gpus: int
    minutes: int
    submitted: int
    start: int
    end: int


def made_up(count, members, first, last, seed=0):
    """A few users submit most. Each has a dozen sorts of job, and about half of all are tasks of arrays."""
    rng, jobs = random.Random(seed), []
    weights = [1 / (10 + rank) for rank in range(len(members))]
    for account, user in rng.choices(members, weights, k=count):
        habit = random.Random(f"{user} {rng.randrange(12)}")
        size = habit.choice([1, 1, 2, 4, 8, 16]), habit.choice([0, 0, 1, 1, 2, 4])
        minutes, submitted = habit.choice([30, 60, 240, 720, 1440]), rng.randrange(first, last)
        number, tasks = len(jobs) + 1, [None] if rng.random() < 0.97 else range(rng.randint(5, 60))
        for task in tasks:
            start = min(submitted + int(rng.expovariate(1 / 1800)), last)
            end = min(start + 1 + int(60 * minutes * rng.random() ** 3), last)
            jobs.append(Made(number, task, account, user, *size, minutes, submitted, start, end))
        if len(jobs) >= count:
            break
    return jobs[:count]


def insert(cluster, jobs, command="sbatch job.sh"):
    ids = dict(row.rsplit("|", 1) for row in cluster.show("assoc format=Account,User,ID"))
    rows = []
    for raw_id, job in enumerate(jobs, 1):
        counts = {"cpu": job.cpus, "mem": 512 * job.cpus, "node": 1, "billing": job.cpus, "gres/gpu": job.gpus}
        tres = ",".join(f"{_TRES_IDS[name]}={count}" for name, count in counts.items() if count)
        array = (0, _NO_VALUE) if job.task is None else (job.number, job.task)
        whose = ids[f"{job.account}|{job.user}"], 1, 1000, 1000, job.account, "gpu", "job"
        times = job.minutes, job.submitted, job.submitted, job.start, job.end
        cells = raw_id, *array, *whose, job.cpus, 1, 1, _COMPLETED, *times, tres, tres, command, 0, _NO_VALUE
        rows.append(repr(cells))
    for first in range(0, len(rows), 50_000):
        parts = (rows[at : at + 5000] for at in range(first, min(first + 50_000, len(rows)), 5000))
        script = "".join(f"INSERT INTO phoebe_job_table ({_COLUMNS}) VALUES {','.join(part)};\n" for part in parts)
        cluster.run("mariadb --no-defaults --skip-ssl slurm_acct_db", stdin=f"SET sql_mode='';\n{script}")

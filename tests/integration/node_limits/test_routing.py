"""Routing is written twice: in job_submit.lua for new jobs, and in `Routing.move_of` for those that are pending.

The same random requests are submitted before and after node limits are switched on. The preview of the switch has what
`move_of` makes of the first jobs, and squeue has what job_submit.lua has made of the second.

The two differ by design in these ways, which `agree` allows for:

- A job that fits no node of one of its shared partitions. job_submit.lua leaves that partition out, or rejects the job.
  A pending job has been accepted, so it is left as it is.
- A list that is too long for Slurm. `move_of` names the shared partitions, and job_submit.lua chooses from their nodes.

And in these, so that no request here has them:

- job_submit.lua sees more of a request: --exclude, and --mem=0. It narrows a move accordingly, as the move is made.
- squeue shows the memory that a job gets by default, which Slurm adds only after job_submit.lua has run.
- job_submit.lua can add a hold to a job's own dependency. A move would replace that, so it adds none.
"""

import random
import re
from typing import NamedTuple

import pytest
from support.cluster import CLOUD
from support.node_limits import RUNNING, limited
from support.random_policy import SEEDS

REQUESTS = 200
MOST_LIST = 1024
USERS = {"alice": {}, "bob": {}, "carol": {}, "dave": {"partitions": ["left"]}}  # dave is exempt in `left`
# 25 of these nodes make a list of exactly MOST_LIST characters.
WIDE = [f"a-node-with-a-name-of-35-letters-{number:02}" for number in range(28)]
MEMBERS = {"left": ["n1", "n2", "n3"], "right": ["n3", "n4", "n5"], "far": ["n6", "n7"], "wide": WIDE}
ENTRIES = (["left", "right"], ["far"], ["wide"])  # partitions that share a node have one limit
UNLIMITED = "open"  # it has all of these nodes


class Request(NamedTuple):
    user: str
    partitions: list[str]
    options: str

    @property
    def command(self):
        return f"sbatch --parsable -H -D/tmp -o/dev/null -p {','.join(self.partitions)} {self.options} --wrap=true"


class Outcome(NamedTuple):
    partitions: set[str]
    after: set[str]  # the jobs for whose end it waits


def random_entry(rng, partitions):
    limit = {"gres/gpu": rng.choice([2, 3]), **rng.choice([{}, {"cpu": 8}, {"mem": "4G"}, {"cpu": 8, "mem": "4G"}])}
    return {
        "partitions": partitions,
        "max_tres_per_user": limit,
        "multi_node": rng.choice(["reject", "unlimited"]),
        "hold_back": partitions != ["far"] or rng.random() < 0.5,
        "accept": ["partition_associations", "multi_node_jobs"],
    }


def random_conf(rng, entries):
    """Each node has the GPUs and the memory for whatever is within its limit."""
    cpus = {node: rng.choice([2, 4, 8, 16]) for nodes in MEMBERS.values() for node in nodes}
    cpus.update(zip(rng.sample(WIDE, len(WIDE)), [1, 1, 2, 4, *[8, 16] * 12]))  # so that 28, 26, 25 or 24 of them fit
    lines = []
    for entry in entries:
        for node in sorted({node for name in entry["partitions"] for node in MEMBERS[name]}):
            gpus = entry["max_tres_per_user"]["gres/gpu"] * rng.choice([1, 2])
            size = f"CPUs={cpus[node]} RealMemory=65536 Gres=gpu:{gpus}"
            lines.append(f"NodeName={node} {size} Weight={rng.randint(1, 3)} State=CLOUD")
    partitions = {**MEMBERS, UNLIMITED: list(cpus)}
    return lines + [f"PartitionName={name} Nodes={','.join(nodes)}" for name, nodes in partitions.items()]


def start_old_jobs(cluster, rng):
    """Jobs that do not count, and so make holds. Slurm waits for their nodes to boot for as long as the test takes."""
    places = [("alice", "left", node) for node in MEMBERS["left"]]
    places += [("bob", "right", "n4"), ("bob", "right", "n4"), ("bob", "far", "n6"), ("bob", "wide", rng.choice(WIDE))]
    jobs = [
        cluster.submit(user, f"-p {partition} -w {node} -G1 --mem=1G -t {rng.randint(1, 20)}:00:00")
        for user, partition, node in places
    ]
    cluster.await_queue(jobs, "%i", "-t CONFIGURING")
    return jobs


def random_request(rng, old_jobs):
    partitions = rng.sample([*MEMBERS, UNLIMITED], rng.choice([1, 1, 1, 2, 3]))
    cpus, gpus = rng.choice([1, 1, 2, 4, 8, 9, 16]), rng.choice([1, 1, 2, 3, 4])
    options = [
        rng.choice([f"-c{cpus}", f"-N1 -n{cpus}"]),
        rng.choice(["", f"--gres=gpu:{gpus}", f"-N1 --gpus={gpus}", f"--gpus-per-node={gpus}"]),
        rng.choice(["--mem=1G", "--mem=1G", "--mem=4G", "--mem=4097M", "--mem-per-cpu=512M"]),
    ]
    nodes = MEMBERS.get(partitions[0], WIDE)
    if rng.random() < 0.2:
        options.append(f"-w {rng.choice(nodes)}")
    elif rng.random() < 0.1:
        options.append(f"-N{rng.choice([1, 2])} -w {','.join(rng.sample(nodes, 2))}")
    if rng.random() < 0.2:
        options.append("--exclusive")
    if rng.random() < 0.1:
        options.append("-N2")
    if rng.random() < 0.15:
        options.append(f"-d 'afterok:{old_jobs[0]}?afterok:{old_jobs[1]}'")  # neither can add a hold to this
    return Request(rng.choice(list(USERS)), partitions, " ".join(options))


def submit_all(cluster, requests):
    """The id of each request's job, or an empty one if it is rejected."""
    jobs = [""] * len(requests)
    for user in USERS:
        own = [index for index, request in enumerate(requests) if request.user == user]
        script = "".join(f"{requests[index].command} || echo\n" for index in own)
        for index, job in zip(own, cluster.run("sh", user=user, stdin=script).stdout.splitlines(), strict=True):
            jobs[index] = job
    return jobs


def outcome(partitions, dependency):
    after = {job for jobs in re.findall(r"afterany:([\d:]+)", dependency) for job in jobs.split(":")}
    return Outcome(set(partitions.split(",")), after)


def moves_in(preview):
    moves = {}
    for command in preview["commands"]:
        if match := re.fullmatch(r"scontrol update JobId=(\S+) Partition=(\S+)(.*)", command):
            moves.update(dict.fromkeys(match[1].split(","), outcome(match[2], match[3])))
    return moves


def routed_by_lua(cluster, requests):
    """For each request, None if it is rejected."""
    jobs = submit_all(cluster, requests)
    rows = [line.split() for line in cluster.queue("%i %P %E", "-t PENDING")]
    outcomes = {job: outcome(partitions, dependency) for job, partitions, dependency in rows}
    return [outcomes[job] if job else None for job in jobs]


def kind_of(move):
    if move is None:
        return "stays"
    if move.partitions & MEMBERS.keys():
        return "too long"
    if move.after:
        return "waits"
    return "longest" if length(move.partitions) == MOST_LIST else "moves"


def length(partitions):
    return len(",".join(partitions))


def agree(request, move, first, second):
    """`first` and `second` are what job_submit.lua has made of the request, when it was submitted twice in a row."""
    if kind_of(move) == "stays":
        shared = set(request.partitions) & MEMBERS.keys()
        routed = {name.partition("@")[0] for name in first.partitions if "@" in name} if first else set()
        return routed < shared or (not shared and first.partitions == {UNLIMITED})
    if kind_of(move) == "too long":  # each job gets the next part of the nodes
        return (
            move.partitions == set(request.partitions)
            and first is not None
            and length(first.partitions) <= MOST_LIST < length(first.partitions | second.partitions)
        )
    return move == first == second


@pytest.mark.one_version
@pytest.mark.parametrize("seed", SEEDS)
def test_a_pending_job_is_moved_to_where_a_new_one_is_sent(start, seed):
    rng = random.Random(seed)
    entries = [random_entry(rng, partitions) for partitions in ENTRIES]
    cluster = start(settings=[*random_conf(rng, entries), *CLOUD])
    unlimited = {"accounts": {"physics": {"users": USERS}}}
    with_limits = {**unlimited, "node_limits": entries}
    cluster.apply(unlimited)
    old_jobs = start_old_jobs(cluster, rng)

    requests = [random_request(rng, old_jobs) for _ in range(REQUESTS)]
    requests += [Request("carol", ["wide"], f"-c{cpus} --mem=1G") for cpus in (2, 4, 8)]
    pending = {job: request for job, request in zip(submit_all(cluster, requests), requests) if job}
    moves = moves_in(cluster.preview(with_limits))
    cluster.run(["scancel", *pending])
    cluster.apply(with_limits)
    sent = routed_by_lua(cluster, [request for request in pending.values() for _ in range(2)])

    differences = [
        f"{request.user}: {request.command}\n  move_of: {moves.get(job)}\n  job_submit.lua: {first}"
        for (job, request), first, second in zip(pending.items(), sent[::2], sent[1::2])
        if not agree(request, moves.get(job), first, second)
    ]
    assert not differences, "\n".join(differences)
    assert {kind_of(moves.get(job)) for job in pending} == {"stays", "moves", "waits", "longest", "too long"}


@pytest.mark.only_on("24.11", "newest")
@pytest.mark.usually_on("24.11")
def test_a_job_of_one_node_may_list_several_to_choose_from(cluster):
    cluster.apply(limited())
    for _ in range(3):
        cluster.submit("alice", "-N1 -w gpu[1-2] -G2")
    cluster.await_queue(["gpu@gpu1", "gpu@gpu2"], "%P", RUNNING)
    assert cluster.queue("%P", "-t PENDING") == ["gpu@gpu1,gpu@gpu2"]

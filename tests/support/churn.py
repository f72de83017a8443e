"""Users who keep a cluster with protected GPUs busy, and a record of what Slurm's own commands showed meanwhile."""

import random
import re
import time
from collections import Counter
from dataclasses import dataclass

from support.gpus import BALANCER

ALLOWANCES = {"alice": 4, "bob": 2, "carol": 2, "dave": 0}
LONGEST_SECONDS = 12  # of the jobs that can be protected. Those of dave, who has no allowance, run for minutes.
_STEP_SECONDS = 0.3
_RESTART_SECONDS = 50  # on average
_ROUND_SECONDS, _CALM_SECONDS, _STREAM_SECONDS = 200, 30, 80  # the rest of a round has all actions
_COLUMNS = "JobArrayID:|,JobID:|,UserName:|,State:|,PriorityLong:|,SubmitTime:|,StartTime:|,RestartCnt:|,Reason:"


@dataclass(frozen=True)
class Request:
    gpus: int  # on each node
    nodes: int = 1
    shards: int = 0
    throttle: int = 0
    node: str = ""


@dataclass(frozen=True)
class Job:
    id: str
    user: str
    state: str
    held: bool
    submitted: int  # a requeue sets this anew
    start: int
    requeued: bool
    request: Request
    gpus: frozenset  # those that it occupies, as (node, index)
    reason: str

    @property
    def array(self):
        return self.id.partition("_")[0]


@dataclass(frozen=True)
class Sample:
    time: float
    jobs: list
    reserved: frozenset


class Churn:
    def __init__(self, lab, seed):
        self._lab, self._cluster, self._rng = lab, lab.cluster, random.Random(seed)
        self._requests, self._gpus, self._releases = {}, {}, []
        self.samples, self.actions = [], Counter()
        self.outages = []  # from when to when no balancer ran

    def _actions_at(self, second):
        """With their weights. Some faults show only on a calm, full cluster, or under a steady stream of jobs."""
        second %= _ROUND_SECONDS
        if second < _CALM_SECONDS:
            return {self._fill: 6, self._submit_throttled_array: 2, self._hold_array: 1}
        if second < _CALM_SECONDS + _STREAM_SECONDS:
            return {self._submit_to_own_node: 6, self._submit_whole_node: 1}
        return {
            self._submit: 10,
            self._submit_array: 3,
            self._submit_shards: 3,
            self._fill: 4,
            self._hold_array: 2,
            self._hold_running: 1,
            self._requeue: 0.5,
            self._cancel: 0.5,
        }

    def run(self, seconds):
        began = time.time()
        restart = began + _RESTART_SECONDS
        while time.time() < began + seconds:
            self._sample()
            if time.time() > restart:
                self._restart()
                restart = time.time() + _RESTART_SECONDS * self._rng.uniform(0.5, 1.5)
            elif self._releases and min(self._releases)[0] < time.time():
                self._releases.sort()
                _, user, job = self._releases.pop(0)
                self._do("release", user, f"scontrol release {job}")
            else:
                actions = self._actions_at(time.time() - began)
                self._rng.choices(list(actions), list(actions.values()))[0]()
            time.sleep(_STEP_SECONDS)
        self._sample()

    # Watching

    def _sample(self):
        script = f"export SLURM_TIME_FORMAT=%s; squeue -hr -O '{_COLUMNS}'; echo --; scontrol -o show reservation"
        queue, reservations = self._cluster.run(script).stdout.split("--\n")
        now, jobs = time.time(), []
        for line in queue.splitlines():
            name, number, user, state, priority, submitted, start, restarts, reason = line.split("|")
            state = "RUNNING" if state == "CONFIGURING" else state
            gpus = self._gpus_of(name, number, start) if state == "RUNNING" else frozenset()
            if state == "RUNNING" and not gpus:  # it has ended since
                continue
            start = int(start) if state == "RUNNING" else 0
            request = self._requests[name.partition("_")[0]]
            jobs.append(
                Job(name, user, state, priority == "0", int(submitted), start, restarts != "0", request, gpus, reason)
            )
        reserved = frozenset(node for nodes in re.findall(r" Nodes=(\S+)", reservations) for node in _nodes(nodes))
        self.samples.append(Sample(now, jobs, reserved))

    def _gpus_of(self, name, number, start):
        if (number, start) not in self._gpus:
            shown = self._cluster.run(["scontrol", "-d", "show", "job", name], check=False).stdout
            lines = re.findall(r"^ +Nodes=(\S+) CPU_IDs=.* GRES=[^(]*\((.*)\)$", shown, re.M)
            self._gpus[number, start] = frozenset(
                (node, index) for nodes, detail in lines for node in _nodes(nodes) for index in _indexes(detail)
            )
        return self._gpus[number, start]

    # Acting

    def _jobs(self, state):
        return [job for job in self.samples[-1].jobs if job.state == state]

    def _do(self, action, user, command):
        """The job may have ended since the sample, so only what Slurm has accepted counts."""
        if self._cluster.run(command, user=user, check=False).returncode == 0:
            self.actions[action] += 1

    def _send(self, action, user, request, tasks=0):
        waiting = {job.array for job in self._jobs("PENDING") if job.user == user and not job.held}
        if len(waiting) >= {"alice": 1, "dave": 4}.get(user, 2):
            return
        options = f"-N{request.nodes} --gres=" + (
            f"shard:{request.shards}" if request.shards else f"gpu:{request.gpus}"
        )
        if request.node:
            options += f" -w {request.node}"
        if tasks:
            options += f" --array=1-{tasks}" + (f"%{request.throttle}" if request.throttle else "")
        seconds = self._rng.randint(100, 200) if user == "dave" else self._rng.randint(4, LONGEST_SECONDS)
        self._requests[self._cluster.submit(user, options, f"sleep {seconds}")] = request
        self.actions[action] += 1

    def _submit(self):
        user = self._rng.choice(["alice", "bob", "carol"])
        sizes = [Request(4), Request(4), Request(3), Request(2, nodes=2)] if user == "alice" else [Request(1)] * 2
        request = self._rng.choice([*sizes, Request(1), Request(2), Request(1, nodes=2)])
        self._send("job of several nodes" if request.nodes > 1 else f"job of {request.gpus} GPUs", user, request)

    def _submit_array(self):
        request = Request(1, throttle=self._rng.choice([0, 2]))
        self._send("array", self._rng.choice(["bob", "carol"]), request, tasks=self._rng.randint(3, 8))

    def _submit_throttled_array(self):
        if not any(job.user == "bob" for job in self.samples[-1].jobs):
            self._send("array", "bob", Request(1, throttle=2), tasks=6)

    def _submit_to_own_node(self):
        user, node = self._rng.choice([("bob", "gpu1"), ("carol", "gpu2")])
        self._send("job of 1 GPUs", user, Request(1, node=node))

    def _submit_whole_node(self):
        self._send("job of 4 GPUs", "alice", Request(4))

    def _submit_shards(self):
        request = Request(1, shards=self._rng.randint(1, 3))
        self._send("shards", self._rng.choice(["bob", "carol", "dave", "dave"]), request)

    def _fill(self):
        self._send("long job", "dave", Request(self._rng.choice([1, 1, 2])))

    def _hold(self, action, jobs, name_of):
        if jobs:
            job = self._rng.choice(jobs)
            self._do(action, job.user, f"scontrol hold {name_of(job)}")
            self._releases.append((time.time() + self._rng.uniform(2, 10), job.user, name_of(job)))

    def _hold_array(self):
        self._hold("hold of an array", [job for job in self._jobs("RUNNING") if "_" in job.id], lambda job: job.array)

    def _hold_running(self):
        self._hold("hold of a running job", self._jobs("RUNNING"), lambda job: job.id)

    def _requeue(self):
        if running := self._jobs("RUNNING"):
            job = self._rng.choice(running)
            self._do("requeue", job.user, f"scontrol requeue {job.id}")

    def _cancel(self):
        if daves := [job for job in self.samples[-1].jobs if job.user == "dave"]:
            self._do("cancel", "dave", f"scancel {self._rng.choice(daves).id}")

    def _restart(self):
        """As systemd does it, after a stop or a crash."""
        began = time.time()
        self._lab.stop_balancer(self._rng.choice(["TERM", "KILL"]))
        self._cluster.run([BALANCER, "protect"])
        self._lab.start_balancer()
        self.outages.append((began, time.time()))
        self.actions["restart"] += 1


def _nodes(expression):
    return ["gpu1", "gpu2"] if "[" in expression else [expression]


def _indexes(detail):
    """From IDX:0-1,3 or, for shards, from 0/4,2/4,0/4,0/4."""
    if not detail.startswith("IDX:"):
        return [index for index, part in enumerate(detail.split(",")) if not part.startswith("0/")]
    spans = [span.split("-") for span in detail.removeprefix("IDX:").split(",")]
    return [index for span in spans for index in range(int(span[0]), int(span[-1]) + 1)]

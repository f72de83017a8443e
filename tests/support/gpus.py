"""A cluster with protected GPUs."""

import re
import time

from slurm_sandbox.host import wait_for

BALANCER = "/usr/local/sbin/slurm-policy-balancer"
TOP = "4294963200"  # the priority of a protected job
VICTIM = "4294905856"
PREEMPTION = ["PreemptType=preempt/qos", "PreemptMode=REQUEUE"]
# For `start`: each of the eight GPUs has four shards.
SHARDS = {
    "settings": [
        *PREEMPTION,
        "GresTypes=gpu,shard",
        *(f"NodeName=gpu{n} Port=682{n} CPUs=16 RealMemory=65536 Gres=gpu:4,shard:16" for n in (1, 2)),
    ],
    "gres": "Name=gpu File=/dev/gpu[0-3]\nName=shard Count=16\n",
}


def protected(**settings):
    users = ["alice", "bob", "carol", "dave"]
    return {
        "qos": {"shared": {"preempt_exempt_time": "0:02"}},
        "accounts": {"lab": {"users": users, "qos": ["shared"], "default_qos": "shared"}},
        "protected_gpus": {"qos": "shared", "default": 2, "interval": 0.5, **settings},
    }


class Lab:
    def __init__(self, cluster):
        self.cluster = cluster

    def switch_on(self, policy=None, **settings):
        policy = policy or protected()
        self.cluster.apply({**policy, "protected_gpus": {**policy["protected_gpus"], **settings}})
        self.start_balancer()
        return self.cluster

    def start_balancer(self):
        self.cluster.run(f"setsid {BALANCER} </dev/null >>/tmp/balancer.log 2>&1 & echo $! >/tmp/balancer.pid")

    def stop_balancer(self, signal="TERM"):
        self.cluster.run(f"kill -{signal} $(cat /tmp/balancer.pid)")
        self.await_end_of_balancer()

    def await_end_of_balancer(self):
        self.cluster.wait("the balancer to end", "! grep -qs . /proc/$(cat /tmp/balancer.pid)/cmdline")

    def is_postponed(self, job):
        begins = self.cluster.run(f"SLURM_TIME_FORMAT=%s squeue -hr -j {job} -O EligibleTime").stdout.split()
        return all(begin.isdecimal() and int(begin) > time.time() for begin in begins)

    def await_postponed(self, job):
        wait_for(f"job {job} to be postponed", lambda: self.is_postponed(job))

    def await_scheduler(self):
        """Until Slurm's main scheduler has begun two more passes, and so has made a whole one."""
        passes = "$(sdiag | awk '/Total cycles/ {print $3; exit}')"
        before = int(self.cluster.run(f"echo {passes}").stdout)
        self.cluster.wait("the scheduler", f"[ {passes} -ge {before + 2} ]")

    def reserved(self):
        return re.findall(r" Nodes=(\S+)", self.cluster.run("scontrol -o show reservation").stdout)

    def log(self):
        return self.cluster.read("/tmp/balancer.log")

    def run(self, user, *requests):
        """Start jobs one after the other, and give their ids, or their tasks'."""
        ids = []
        for options in requests:
            job = self.cluster.submit(user, options)
            try:
                wait_for(
                    f"{options} to run", lambda job=job: set(self.cluster.queue("%T", f"-j {job}")) == {"RUNNING"}, 40
                )
            except Exception as error:
                error.args = (
                    *error.args,
                    self.cluster.queue("%i %u %T %R %Q"),
                    self.cluster.run("cat /tmp/bal*", check=False),
                )
                raise
            ids += sorted(self.cluster.queue("%i", f"-j {job}"))
        return ids

    def requeued(self):
        rows = self.cluster.run("squeue -hr -O JobArrayID,RestartCnt").stdout.splitlines()
        return sorted(job for job, restarts in map(str.split, rows) if restarts != "0")

    def seconds_to_start(self, user, options):
        began = time.monotonic()
        self.run(user, options)
        return time.monotonic() - began

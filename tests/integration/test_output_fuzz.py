"""What Slurm's commands really printed, damaged. A reader gives a value or a SlurmError."""

import random
import re

import pytest
from support.fuzz import ROUNDS, damaged

from plugins.module_utils._ledger.apply.history import read_runs
from plugins.module_utils._ledger.apply.restart import read_numbers
from plugins.module_utils._model.errors import SlurmError
from plugins.module_utils._plan.on_demand import interpreted
from plugins.module_utils._slurm import accounting, controller, nodes, queue
from plugins.module_utils._slurm.conf.partition_line import running_state
from plugins.module_utils._slurm.runner import Output, Runner

POLICY = {
    "qos": {"q": {"max_wall": "1-0", "grp_tres": {"mem": "4G"}, "usage_factor": 0.5, "description": "a|b"}},
    "accounts": {
        "a": {"qos_add": ["q"], "coordinators": ["alice"], "users": {"alice": {"max_jobs": 9}}},
        "b": {"parent": "a", "users": {"bob": {"partitions": ["gpu1"]}}},
    },
    "users": {"alice": {"wckeys": ["k"]}},
    "licenses": {"matlab": {"count": 2}, "vcs@flex": {"count": 5}},
    "reservations": {
        "r": {"start": "2090-01-01", "duration": "60", "repeat": "daily", "core_count": 2, "users": "root"}
    },
}
MARK = re.compile(r"~[0-9a-f]{12}~")


class Damaging(Runner):
    """Runs each command once in the sandbox, and now and then damages what that printed."""

    def __init__(self, cluster):
        self.cluster, self.outputs, self.seed = cluster, {}, None

    def attempt(self, command, env=None):
        argv = tuple(MARK.sub("~mark~", word) for word in command.argv)
        if argv not in self.outputs:
            self.outputs[argv] = self.cluster.run(["env", *map("=".join, (env or {}).items()), *argv], check=False)
        done, rng = self.outputs[argv], random.Random(f"{self.seed} {argv}")
        text = damaged(rng, done.stdout) if self.seed is not None and rng.random() < 0.4 else done.stdout
        return Output(done.returncode, text.replace("~mark~", "".join(MARK.findall(command.argv[-1])[:1])), done.stderr)


@pytest.mark.usually_on("24.11", "newest")
def test_damaged_output(cluster):
    cluster.apply(POLICY)
    cluster.finished("alice", "-G1", "true")
    cluster.await_job(cluster.submit("alice", "-N2 -G2 -t 5"), "RUNNING")
    cluster.submit("alice", "-H -a 1-3 -w gpu[1-2]")
    runner = Damaging(cluster)
    facts = controller.read_facts(runner)
    readers = {
        "facts": controller.read_facts,
        "accounting": lambda runner: accounting.read_accounting(runner, facts),
        "partitions": lambda runner: running_state(controller.read_partitions(runner), {}, facts),
        "kinds on demand": lambda runner: interpreted(accounting.read_on_demand(runner, facts), {}, 0),
        "usage": lambda runner: (queue.read_shares(runner), queue.read_qos_usage(runner), queue.read_spent(runner)),
        "jobs": queue.read_jobs,
        "placed": queue.read_placed,
        "nodes": nodes.read_nodes,
        "runs": read_runs,
        "numbers": read_numbers,
    }
    for name, read in readers.items():
        runner.seed = None
        whole, noticed = read(runner), 0
        assert whole, name
        for seed in range(2 * ROUNDS):
            runner.seed = seed
            try:
                noticed += read(runner) != whole
            except SlurmError:
                noticed += 1
        assert noticed, name

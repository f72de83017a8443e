"""What differs within one release of Slurm, by its source. The tests' daemons are of none of these point releases."""

from types import SimpleNamespace

import pytest

from plugins.module_utils._model.cluster import Facts, Job
from plugins.module_utils._plan.restarts import restart_warnings
from plugins.module_utils._time.moves import steps_for


def view_of(version, answer):
    facts = Facts("phoebe", tuple(map(int, version.split(".")[:2])), {"slurm_version": version})
    return SimpleNamespace(facts=facts, ask=lambda question: answer)


@pytest.mark.parametrize(
    ("version", "is_named"),
    {"24.11.7": False, "25.05.5": False, "25.05.6": True, "25.11.0": False, "25.11.4": True, "25.11.5": False}.items(),
)
def test_a_job_that_moves_to_an_allocation_keeps_its_time_limit(version, is_named):
    minutes = {"1": 60, "2_[1-3]": 5, "3": 60, "4": None, "5": 9}
    jobs = [Job(name, "7", "alice", "lab", ("gpu",), ("normal",), True, limit) for name, limit in minutes.items()]
    (step,) = steps_for(dict.fromkeys(["1", "2_[1-3]", "3", "4"], "grant"), view_of(version, jobs))
    with_limits = ["4 QOS=grant", "2_[1-3] QOS=grant TimeLimit=5", "1,3 QOS=grant TimeLimit=60"]
    updates = [" ".join(command.argv).removeprefix("scontrol update JobId=") for command in step.commands]
    assert updates == (with_limits if is_named else ["1,3,4,2_[1-3] QOS=grant"])


@pytest.mark.parametrize(("version", "warns"), [("25.11.7", True), ("26.05.3", True), ("26.05.5", False)])
def test_a_restart_moves_jobs_with_several_qos(version, warns):
    assert bool(restart_warnings(view_of(version, ["17"]))) == warns

"""What the installed programs share, as far as it needs no cluster."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.cluster import ROOT

from plugins.module_utils._features.installers import PROGRAMS
from plugins.module_utils._host.plan.launchers import hook_launcher
from plugins.module_utils._model.host import Interpreter
from plugins.module_utils._model.host_paths import LIBRARY, SETTINGS, STATE
from plugins.module_utils._model.notation import gres_counts, hosts, job_lists, not_among
from plugins.module_utils._programs.dispatch import HANDLERS
from plugins.module_utils._programs.queries import parse_allocation
from plugins.module_utils._programs.table import Table
from plugins.module_utils._slurm.conf.hooks import HOOKS

MARK = "%~abc~"


_IMPORT_ALL = """
import importlib, json, pkgutil, sys
sys.path.append(sys.argv[1])
import slurm_policy
for found in pkgutil.walk_packages(slurm_policy.__path__, "slurm_policy."):
    importlib.import_module(found.name)
for handler in sys.argv[2:]:
    module, __, function = handler.rpartition(".")
    assert callable(getattr(sys.modules[f"slurm_policy.{module}"], function))
"""


def install_programs(folder):
    """With their settings and notes in the same folder."""
    for path, text in PROGRAMS.sources.items():
        target = folder / Path(path).relative_to(LIBRARY)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(
            text.replace(LIBRARY, str(folder)).replace(SETTINGS, str(folder)).replace(STATE, f"{folder}/state")
        )


def test_every_program_is_shipped_and_works_without_the_collection(tmp_path):
    code = ROOT / "plugins/module_utils"
    programs = [*code.glob("_programs/*.py"), *code.glob("_features/*/programs/*.py")]
    shipped = [Path(path).name for path in PROGRAMS.sources if path.endswith(".py")]
    from_model = ["host_paths.py", "notation.py", "releases.py"]
    assert sorted(shipped) == sorted([*from_model, *(path.name for path in programs)])

    install_programs(tmp_path)
    handlers = json.loads(PROGRAMS.sources[HANDLERS])
    subprocess.run([sys.executable, "-IS", "-c", _IMPORT_ALL, tmp_path, *(handlers[key] for key in HOOKS)], check=True)


def test_lists_of_nodes_gres_and_jobs():
    assert hosts("a[08-10,2]x,r[1-2]n[1-2] b") == ["a08x", "a09x", "a10x", "a2x", "r1n1", "r1n2", "r2n1", "r2n2", "b"]
    assert hosts("(null)") == []
    assert gres_counts("gpu:a100:2(S:0,1),gpu:2080:1(IDX:3),local(CNT:10),bw:no_consume:2K,x:(null):3,one") == {
        "gpu": 3,
        "gpu:a100": 2,
        "gpu:2080": 1,
        "local": 10,
        "bw": 2048,
        "x": 3,
        "one": 1,
    }
    assert list(job_lists(["4_3", "7", "4_1", "4_2", "4_9"])) == ["7,4_[1-3,9]"]
    assert all(len(chunk) < 3100 for chunk in job_lists(f"4_{task}" for task in range(0, 10**4, 2)))


def test_a_table_holds_whatever_its_cells_do():
    table = Table(["A", "B"])
    mark = table.options[-1].rpartition(":")[2]
    assert table.rows(f"1{mark}x|\n2|y{mark}\n3{mark}{mark}\n") == [{"A": "1", "B": "x|\n2|y"}, {"A": "3", "B": ""}]


def shown_job(job, size, name="x", array=""):
    return (
        f"JobId={job} {array}JobName={name}\n   SubmitTime={MARK} EligibleTime={MARK}\n   LastSchedEval={MARK}\n"
        f"   JOB_GRES=local:{size}\n     Nodes=n[1-2] CPU_IDs=0 Mem=5 GRES=local(CNT:{size})\n"
        f"   MinCPUsNode=1\n   Comment={name}\n\n"
    )


def test_no_name_or_comment_raises_a_size():
    forged = "x\n" + shown_job(7, 99).replace(MARK, "%~guess~")
    task = "ArrayJobId=7 ArrayTaskId=3 "
    for name in ("x", forged):
        assert parse_allocation(shown_job(7, 2, name), "7", MARK).nodes["n2"]["local"] == 2
        assert parse_allocation(shown_job(8, 5, name) + shown_job(7, 2, name), "7", MARK).nodes["n2"]["local"] == 2
        assert parse_allocation(shown_job(7, 5, name, task) + shown_job(8, 2, name), "7", MARK) == (
            {node: {"local": 5, "mem": 5} for node in ("n1", "n2")},
            "7",
            "3",
        )


@pytest.fixture
def launch(tmp_path):
    """Runs a hook's launcher, with programs that find no settings."""
    install_programs(tmp_path)

    def run(key, scripts, site, *arguments, **env):
        for name, text in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/bash\n{text}\n")
            (tmp_path / name).chmod(0o755)
        text = hook_launcher(key, [f"{tmp_path}/{name}" for name in site], Interpreter(sys.executable, os.defpath))
        (tmp_path / key).write_text(text.replace(LIBRARY, str(tmp_path)))
        (tmp_path / key).chmod(0o755)
        env = {"SLURM_JOB_ID": "5", "SLURMD_NODENAME": "n1", **env}
        done = subprocess.run([tmp_path / key, *arguments], env=env, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout

    return run


def test_the_sites_hooks_keep_their_order_output_and_status(launch, tmp_path):
    scripts = {"s 1": "echo 1", "s 2": "echo 2; exit 3", "s 3": "echo 3", "it's": "echo quoted"}
    assert launch("Prolog", scripts, ["it's", "s *"]) == (3, "quoted\n3\n2\n")
    assert launch("PrologSlurmctld", scripts, ["s 2", "s 1"]) == (3, "2\n1\n")
    assert [launch("Epilog", scripts, site)[0] for site in ([], ["missing"], ["none*"])] == [0, 127, 127]
    env = {"PYTHONHOME": "/nowhere", "BASH_FUNC_f%%": "() { echo function; }"}
    assert launch("TaskProlog", {"t": "f; echo $PYTHONHOME $LC_CTYPE"}, ["t"], **env) == (0, "function\n/nowhere\n")


def test_a_fault_of_ours_loses_no_mail_and_drains_no_node(launch, tmp_path):
    ended = {"SLURM_JOB_MAIL_TYPE": "Ended", "SLURM_JOB_NODELIST": "n1"}
    (tmp_path / "slurm_policy/scratch/mailbox.py").write_text("raise RuntimeError")
    assert launch("MailProg", {"mail": 'printf "[%s]" "$@"'}, ["mail"], "-s", "a $b", "x", **ended) == (
        0,
        "[-s][a $b][x]",
    )
    assert launch("Epilog", {"own": "echo ran"}, ["own"]) == (0, "ran\n")


@pytest.mark.parametrize(
    ("lists", "left"),
    [
        (["gpu[10-12]"], ["gpu1", "gpu2", "cpu07"]),
        (["gpu[1-2],cpu[07]"], ["gpu11"]),
        (["gpu?", "c*"], ["gpu11"]),
        (["gpu[2-999999999999]", "cpu7"], ["gpu1", "cpu07"]),
        ([], ["gpu1", "gpu2", "gpu11", "cpu07"]),
    ],
)
def test_brackets_in_a_list_of_nodes_are_slurms_ranges(lists, left):
    assert not_among(["gpu1", "gpu2", "gpu11", "cpu07"], lists) == left

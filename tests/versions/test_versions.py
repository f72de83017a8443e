"""The main job on the oldest and the newest ansible-core and one between, and the host code on Python 3.9."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.cluster import ROOT
from support.gpus import PREEMPTION
from support.main_job import main_job
from support.playbooks import Site

NEWEST_PYTHON = os.environ.get("NEWEST_PYTHON", "3.13")
IMPORT_ALL = """
import importlib, pkgutil, module_utils
for found in pkgutil.walk_packages(module_utils.__path__, "module_utils."):
    try:
        importlib.import_module(found.name)
    except ModuleNotFoundError as error:
        assert error.name == "ansible", error
"""


def python(number):
    pyenv = sorted(Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob(f"versions/{number}.*/bin/python"))
    found = pyenv[-1] if pyenv else shutil.which(f"python{number}")
    assert found, f"Put python{number} on the PATH, or install it with pyenv."
    return found


def add_python(cluster, program):
    prefix = subprocess.check_output([program, "-c", "import sys; print(sys.base_prefix)"], text=True).strip()
    assert prefix != "/usr", "This Python is copied into the sandbox, so it needs a prefix of its own."
    left_out = [f"--exclude={name}" for name in ("site-packages", "test", "__pycache__", "*.a")]
    archive = subprocess.check_output(["tar", "-cC", prefix, *left_out, "."])
    cluster.run(
        "mkdir /opt/python; tar -xC /opt/python; echo /opt/python/lib >>/etc/ld.so.conf; ldconfig", stdin=archive
    )
    return "/opt/python/bin/python3"


@pytest.mark.parametrize(
    ("version", "core", "old_host"),
    [("22.05", "==2.16.*", True), ("24.11", "==2.16.*", False), ("22.05", "==2.18.*", False), ("24.11", "", False)],
)
def test_the_main_job(start, tmp_path, core, old_host):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable if core else python(NEWEST_PYTHON), "-m", "venv", venv], check=True)
    subprocess.run(
        [venv / "bin/pip", "-q", "install", f"ansible-core{core}", "-r", ROOT / "requirements.txt"], check=True
    )
    cluster = start(settings=PREEMPTION, separate_conf=True)
    host = add_python(cluster, python("3.9")) if old_host else "/usr/bin/python3"
    cluster.add_engine()
    cluster.run(["env", "PYTHONPATH=/engine", host, "-c", IMPORT_ALL])
    site = Site(tmp_path / "site", cluster.inventory.read_text().replace("/usr/bin/python3", host))
    site.env["PATH"] = f"{venv}/bin:{site.env['PATH']}"
    site.install(site.build())
    main_job(cluster, site)
    used = next(line for line in site.run(["ansible", "--version"]).splitlines() if "[core" in line)
    print(f"\nPassed: {used}, Slurm {cluster.version}, {cluster.run([host, '-V']).stdout.strip()} on the hosts")

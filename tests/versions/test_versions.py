"""The main job on the oldest and the newest ansible-core and one between, and the hosts' oldest Pythons."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.cluster import ROOT
from support.gpus import PREEMPTION
from support.main_job import main_job
from support.old_python import explanation, messages_by_module
from support.playbooks import Site
from support.unquoted_dates import WAYS, dates_are_read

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


def with_ansible(venv, core):
    subprocess.run([sys.executable if core else python(NEWEST_PYTHON), "-m", "venv", venv], check=True)
    subprocess.run(
        [venv / "bin/pip", "-q", "install", f"ansible-core{core}", "-r", ROOT / "requirements.txt"], check=True
    )
    return venv


def use_venv(site, venv):
    site.env["PATH"] = f"{venv}/bin:{site.env['PATH']}"


@pytest.mark.parametrize("core", ["==2.16.*", "==2.19.*", ""])
def test_a_python_that_is_too_old(tmp_path, core):
    """3.6 is RHEL 8's. Ansible is left to discover it, as it would there."""
    venv = with_ansible(tmp_path / "venv", core)
    for release, variable in (("3.6", "ansible_interpreter_python_fallback"), ("3.8", "ansible_python_interpreter")):
        old = str(python(release))
        site = Site(tmp_path / release, "ctl ansible_connection=local")
        use_venv(site, venv)
        (site.folder / "inventory/host_vars").mkdir()
        value = [old] if variable.endswith("fallback") else old
        (site.folder / "inventory/host_vars/ctl.json").write_text(json.dumps({variable: value}))
        messages = messages_by_module(site)
        assert messages == dict.fromkeys(messages, explanation(old, release))


@pytest.mark.parametrize(
    ("version", "core", "old_host"),
    [("22.05", "==2.16.*", True), ("24.11", "==2.16.*", False), ("22.05", "==2.18.*", False), ("24.11", "", False)],
)
def test_the_main_job(start, tmp_path, core, old_host):
    venv = with_ansible(tmp_path / "venv", core)
    cluster = start(settings=PREEMPTION, separate_conf=True)
    host = add_python(cluster, python("3.9")) if old_host else "/usr/bin/python3"
    cluster.add_engine()
    cluster.run(["env", "PYTHONPATH=/engine", host, "-c", IMPORT_ALL])
    site = Site(tmp_path / "site", cluster.inventory.read_text().replace("/usr/bin/python3", host))
    use_venv(site, venv)
    site.install(site.build())
    main_job(cluster, site)
    used = next(line for line in site.run(["ansible", "--version"]).splitlines() if "[core" in line)
    print(f"\nPassed: {used}, Slurm {cluster.version}, {cluster.run([host, '-V']).stdout.strip()} on the hosts")


@pytest.mark.parametrize("core", ["==2.16.*", "==2.17.*", "==2.18.*", "==2.19.*", ""])
def test_unquoted_dates(tmp_path, core):
    venv = with_ansible(tmp_path / "venv", core)
    for number, way in enumerate(WAYS):
        dates_are_read(tmp_path / str(number), way, lambda site: use_venv(site, venv))

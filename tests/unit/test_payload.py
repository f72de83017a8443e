"""How the modules of the first controller reach it."""

import re
import subprocess
import sys
import zipfile

import pytest
from ansible.executor import module_common
from support.cluster import ROOT
from support.playbooks import Site, failure

from plugins.plugin_utils.payload import IMPORTS_OF_ANSIBLE, packing_whole

# Imports the engine from a zip file, and prints each file that is compiled, and then a program's source.
IMPORTS = """
import inspect, sys
sys.path.insert(0, sys.argv[1])
import ansible_collections.hpc_policy.slurm.plugins.module_utils
sys.addaudithook(lambda event, given: event == "compile" and "module_utils" in str(given[1]) and print(given[1]))
from ansible_collections.hpc_policy.slurm.plugins.module_utils._run import engine
from ansible_collections.hpc_policy.slurm.plugins.module_utils._programs import dispatch
print("Source:", inspect.getsource(dispatch), sep="", end="")
"""


@pytest.mark.parametrize("pipelining", [True, False])
def test_the_engine_runs_though_ansible_has_not_searched_it(tmp_path, pipelining):
    host = f"ctl ansible_connection=local ansible_pipelining={pipelining} ansible_python_interpreter={sys.executable}"
    site = Site(tmp_path, host)
    (tmp_path / "info.yml").write_text(
        f"- {{hosts: ctl, gather_facts: false, tasks: [hpc_policy.slurm.policy_info: {{bin_dir: {tmp_path}}}]}}"
    )
    output = site.play("info.yml", "-vvvvv", fails=True)
    assert f"scontrol is not in {tmp_path}" in failure(output)
    assert set(re.findall(r"Including module_utils file (\w+)", output)) == {"ansible"}


def test_ansible_is_told_of_all_that_the_engine_imports_of_it():
    files = [*ROOT.glob("plugins/module_utils/**/*.py"), *ROOT.glob("plugins/modules/*.py")]
    lines = {line for file in files for line in re.findall(rb"^ *(?:from|import) ansible.*\n", file.read_bytes(), re.M)}
    assert lines == {IMPORTS_OF_ANSIBLE}


def test_each_file_is_compiled_once_and_keeps_its_source(tmp_path, monkeypatch):
    monkeypatch.setattr(module_common, "recursive_finder", lambda name, module_fqn, module_data, zf: None)
    with zipfile.ZipFile(tmp_path / "payload.zip", "w") as archive, packing_whole():
        module_common.recursive_finder("policy", "policy", b"", archive)
        for package in ("", "/hpc_policy", "/hpc_policy/slurm", "/hpc_policy/slurm/plugins"):
            archive.writestr(f"ansible_collections{package}/__init__.py", "")
    output = subprocess.check_output([sys.executable, "-IS", "-c", IMPORTS, archive.filename], text=True)
    compiled, _, source = output.partition("Source:")
    assert "/_run/engine.py\n" in compiled
    assert len(compiled.splitlines()) == len(set(compiled.splitlines()))
    assert source == (ROOT / "plugins/module_utils/_programs/dispatch.py").read_text()


def test_a_search_that_is_not_known_is_left_alone(monkeypatch):
    def search(module, archive):
        pass

    monkeypatch.setattr(module_common, "recursive_finder", search)
    with packing_whole():
        assert module_common.recursive_finder is search

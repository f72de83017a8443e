"""The checks that Ansible's own tools make of a collection. They refuse a link, so each gets the built one."""

import ast
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest
from slurm_sandbox.host import require
from support.cluster import ROOT
from support.playbooks import Site

# ansible-test downloads a script to put pip into each of its environments. This one needs only the package index.
GET_PIP = f"""
import subprocess, sys
packages = [word for word in sys.argv[1:] if not word.startswith("--")]
subprocess.run([{sys.executable!r}, "-m", "pip", "--python", sys.executable, "install", "-q", *packages], check=True)
"""


@pytest.fixture
def check(tmp_path):
    site = Site(tmp_path, "")
    copy = site.install(site.build())
    subprocess.run(["git", "init", "-q", copy], check=True)

    def run(*argv, **env):
        env = {**site.env, **env}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(argv, cwd=copy, env=env, text=True, check=False, **streams)
        assert done.returncode == 0, done.stdout[-20000:]
        return done.stdout

    return run


def home_for_ansible_test():
    """It drops pip's variables, so they become a file. Its environments stay here for the next run."""
    home = ROOT / ".build/ansible-test"
    listed = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    pairs = sorted(re.findall(r"^(global|:env:)\.([\w-]+)=(.*)", listed, re.M), reverse=True)
    settings = {name: " ".join(ast.literal_eval(value).split()) for _, name, value in pairs}
    files = {".config/pip/pip.conf": "".join(["[global]\n", *(f"{name} = {settings[name]}\n" for name in settings)])}
    tool = Path(importlib.util.find_spec("ansible_test").origin).with_name("_internal") / "python_requirements.py"
    for version in re.findall(r"pip='([0-9.]+)'", tool.read_text()):
        files[f".ansible/test/cache/get_pip_{version.replace('.', '_')}.py"] = GET_PIP
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    return str(home)


def test_ansible_test_sanity(check):
    require({"shellcheck": "shellcheck"})
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    output = check(
        "ansible-test", "sanity", "--local", "--color", "no", "--python", python, HOME=home_for_ansible_test()
    )
    assert {"validate-modules", "import", "pylint", "ansible-doc"} <= set(
        re.findall(r'Running sanity test "(.*?)"', output)
    )


def test_ansible_lint(check):
    output = check("ansible-lint", "--offline", "--nocolor", "--strict", "--profile", "production")
    assert "Profile 'production' was required, and it passed" in output


def test_antsibull_docs(check):
    output = check("antsibull-docs", "lint-collection-docs", "--plugin-docs", "--validate-collection-refs", "self", ".")
    assert "plugins/" not in output

"""A host whose Python is too old. A script plays that Python here; tests/versions has real ones."""

from support.old_python import explanation, messages_by_module
from support.playbooks import Site

PYTHON = """#!/bin/sh
[ "$1" != -V ] || exec echo Python {version}
cat >/dev/null
echo 'SyntaxError: future feature annotations is not defined' >&2
exit 1
"""


def site_with(tmp_path, version):
    python = tmp_path / "python"
    python.write_text(PYTHON.format(version=version))
    python.chmod(0o755)
    host = "ctl ansible_connection=local ansible_pipelining=true ansible_python_interpreter='{{ folder }}/python'"
    return Site(tmp_path / "site", f"{host} folder={tmp_path}"), python


def test_every_module_gives_the_cure(tmp_path):
    site, python = site_with(tmp_path, "3.6.8")
    messages = messages_by_module(site)
    assert messages == dict.fromkeys(messages, explanation(python, "3.6"))


def test_a_failure_under_a_newer_python_keeps_its_own_message(tmp_path):
    site, _ = site_with(tmp_path, "3.10.1")
    result = site.tasks("- {hpc_policy.slurm.scratch_quota: {path: /scratch}, register: result}")["result"]
    assert ("SyntaxError" in result["module_stderr"], "3.9" in result["msg"]) == (True, False)

"""The tutorial and the demo."""

import subprocess

import pytest
from support.cluster import ROOT
from support.examples import blocks
from support.playbooks import environment
from support.walk_through import Step, rehearse, steps_of

DEMO = ROOT / "docs/examples/phoebe/demo.sh"


@pytest.mark.one_version
def test_the_tutorial(version, tmp_path):
    steps = steps_of((ROOT / "docs/tutorial.md").read_text())
    assert len(steps) > 10
    hosts, settings = blocks("docs/tutorial.md", "ini")
    # Only the way to the hosts is the sandbox's own.
    on_your_own_cluster = f"""
        sed -n '/^.sandbox:children/,$p' inventory/hosts >way; printf %s '{hosts}' | cat - way >inventory/hosts
        printf %s '{settings}' >ansible.cfg
        env -u ANSIBLE_INVENTORY -u ANSIBLE_STDOUT_CALLBACK ansible-playbook hpc_policy.slurm.apply | tee said
        [ $(wc -l <said) -lt 10 ]
    """
    rehearse([*steps, Step(on_your_own_cluster, "phoebe: no changes (plan-0)")], version, tmp_path)


@pytest.mark.usually_on("newest")
def test_the_demo_tells_its_story_in_about_a_hundred_lines(version, tmp_path):
    done = subprocess.run(
        [ROOT / "tests/sandbox/rehearse", version, DEMO],
        env=environment(tmp_path),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, len(done.stdout.splitlines()) <= 120) == (0, True), done.stdout + done.stderr


def test_the_demos_script_refuses_to_run_outside_a_rehearsal(tmp_path):
    (tmp_path / "bash").symlink_to("/bin/bash")
    done = subprocess.run([DEMO], env={"PATH": str(tmp_path)}, capture_output=True, text=True, check=False)
    assert (done.returncode, "Run make demo" in done.stderr) == (1, True)

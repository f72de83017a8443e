"""The manual's walk-throughs, typed into the shell of `make rehearsal` as they are printed.

Each `sh` block must succeed unless the comment "fails" stands before it. Each line of a `text` block must be in the
output of the block before it; "..." stands for anything.
"""

import re
import shlex
import subprocess

import pytest
from support.cluster import ROOT
from support.playbooks import environment

BLOCK = re.compile(r"^(<!-- fails -->\n)?```(sh|text)\n(.*?)^```$", re.M | re.S)


@pytest.mark.parametrize("page", ["adopting", "change-window"])
@pytest.mark.one_version
def test_walk_through(version, tmp_path, page):
    blocks = BLOCK.findall((ROOT / f"docs/{page}.md").read_text())
    assert len(blocks) > 8
    typed = "".join(
        f"bash -ec {shlex.quote(text)} </dev/null >{tmp_path}/{n}.out 2>&1; echo $? >{tmp_path}/{n}.status\n"
        for n, (_, language, text) in enumerate(blocks)
        if language == "sh"
    )
    env = {**environment(tmp_path), "SLURM_SANDBOX_STATE": str(tmp_path / "sandboxes")}
    subprocess.run([ROOT / "tests/sandbox/rehearse", version], input=typed, text=True, env=env, check=True, timeout=900)
    assert not list((tmp_path / "sandboxes").iterdir())

    output = ""
    for n, (fails, language, text) in enumerate(blocks):
        if language == "sh":
            output = (tmp_path / f"{n}.out").read_text()
            assert bool(int((tmp_path / f"{n}.status").read_text())) == bool(fails), f"{text}\n{output[-3000:]}"
            continue
        for line in filter(str.strip, text.splitlines()):
            assert re.search(".*".join(map(re.escape, line.strip().split("..."))), output), f"{line}\n{output[-3000:]}"


def test_the_demos_script_refuses_to_run_outside_a_rehearsal(tmp_path):
    (tmp_path / "bash").symlink_to("/bin/bash")
    done = subprocess.run(
        [ROOT / "docs/examples/phoebe/demo.sh"],
        env={"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, "Run make demo" in done.stderr) == (1, True)

"""The slurm-sandbox command."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from slurm_sandbox.roots import cached_root
from support.cluster import ROOT

COMMAND = ROOT / "tests/sandbox/slurm-sandbox"


def test_a_root_of_ones_own(version):
    name = ["--name", f"command-{version}"]
    try:
        subprocess.run([COMMAND, "up", *name, "--root", cached_root(version)], check=True)
        nodes = subprocess.check_output(
            [COMMAND, "exec", *name, "--user", "alice", "sinfo", "-hNp", "gpu", "-o%N %G %t %v"], text=True
        )
    finally:
        subprocess.run([COMMAND, "down", *name], check=True)
    assert [line.startswith(f"gpu{n} gpu:4 idle {version}") for n, line in enumerate(nodes.splitlines(), 1)] == [
        True
    ] * 2
    assert name[1] not in subprocess.check_output([COMMAND, "list"], text=True)


def test_it_needs_root():
    with tempfile.TemporaryDirectory() as folder:  # the checkout may be in root's home
        Path(folder).chmod(0o755)
        copy = shutil.copytree(COMMAND.parent, Path(folder) / "sandbox") / COMMAND.name
        done = subprocess.run(
            [copy, "up"], cwd=folder, env={"PATH": "/usr/bin:/bin"}, user=65534, capture_output=True, check=False
        )
    assert (done.returncode, b"needs root" in done.stderr) == (1, True)

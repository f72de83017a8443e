"""The slurm-sandbox command."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml
from slurm_sandbox.cluster import state_dir
from slurm_sandbox.roots import cached_root, release_of
from support.cluster import RESTART, ROOT
from support.examples import blocks

COMMAND = ROOT / "tests/sandbox/slurm-sandbox"

# Makes $1/root of the cached root $2, without what a cached one has ready, and runs the other arguments.
BARE_ROOT = """mount -t tmpfs bare "$1"; cd "$1"; mkdir upper work root
mount -t overlay -o "lowerdir=$2,upperdir=upper,workdir=work" bare root
rm -r root/var/lib/sandbox-db root/home/alice; chroot root userdel alice
shift 2; exec "$@"
"""


@pytest.mark.usually_on("24.11", "newest")
def test_a_root_of_ones_own(version, tmp_path):
    release = release_of(cached_root(version))
    name = ["--name", f"command-{version}"]
    try:
        bare = ["unshare", "--mount", "sh", "-ec", BARE_ROOT, "bare", tmp_path, cached_root(version)]
        subprocess.run([*bare, COMMAND, "up", *name, "--root", tmp_path / "root"], check=True)
        nodes = subprocess.check_output(
            [COMMAND, "exec", *name, "--user", "alice", "sinfo", "-hNp", "gpu", "-o%N %G %t %v"], text=True
        )
    finally:
        subprocess.run([COMMAND, "down", *name], check=True)
    assert [line.startswith(f"gpu{n} gpu:4 idle {release}") for n, line in enumerate(nodes.splitlines(), 1)] == [
        True
    ] * 2
    assert name[1] not in subprocess.check_output([COMMAND, "list"], text=True)


@pytest.mark.usually_on("24.11", "newest")
@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("NoSuchKey=1", ["Slurm cannot read slurm.conf", "unrecognized key: NoSuchKey"]),
        (
            "PartitionName=more Nodes=gpu1 QOS=missing",
            ["slurmctld did not start", "fatal: Partition more has an invalid"],
        ),
    ],
    ids=["unparsed", "fatal"],
)
def test_a_bad_line_fails_with_slurms_own_error(version, line, said):
    name = f"bad-{os.getpid()}"
    up = [COMMAND, "up", "--name", name, "--slurm", version, "--set", line]
    try:
        done = subprocess.run(up, capture_output=True, text=True, check=False)
        assert not (state_dir() / name).exists()
    finally:
        subprocess.run([COMMAND, "down", "--name", name], check=True)
    assert done.returncode == 1
    assert [words for words in said if words not in done.stderr] == [], done.stderr
    assert "in vain" not in done.stderr


def test_the_manual_has_the_restart_commands_that_the_tests_use():
    (block,) = blocks("docs/sandbox.md", "yaml")
    assert yaml.safe_load(block) == {f"slurm_policy_{name}": value for name, value in RESTART.items()}


@pytest.mark.parametrize("option", ["--ssh", "--systemd"])
def test_a_guest_refuses_what_it_lacks(option):
    done = subprocess.run(
        [COMMAND, "up", "--name", f"refused{option}", "--xfs", option], capture_output=True, check=False
    )
    assert (done.returncode, b"a guest has neither real SSH nor systemd" in done.stderr) == (1, True)


def test_it_needs_root():
    with tempfile.TemporaryDirectory() as folder:  # the checkout may be in root's home
        Path(folder).chmod(0o755)
        copy = shutil.copytree(COMMAND.parent, Path(folder) / "sandbox") / COMMAND.name
        done = subprocess.run(
            [copy, "up"], cwd=folder, env={"PATH": "/usr/bin:/bin"}, user=65534, capture_output=True, check=False
        )
    assert (done.returncode, b"needs root" in done.stderr) == (1, True)

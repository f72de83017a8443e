"""What confines the XFS guest. A shell stands in for its kernel, so no guest is booted here."""

import os
import subprocess
from pathlib import Path

import pytest
from slurm_sandbox.guest import Guest
from slurm_sandbox.host import wait_for


@pytest.fixture
def guest():
    guest = Guest(f"confined-{os.getpid()}")
    guest.folder.mkdir(parents=True)
    yield guest
    guest.down()


def output_of(guest, script):
    guest.start_confined(["sh", "-c", script], tmpfs_mb=4)
    wait_for("the script to end", lambda: not guest.running())
    return guest.logs()


def test_it_sees_no_process_and_no_network_of_this_machine(guest):
    kinds = ("pid", "mnt", "net", "ipc", "uts")
    links = " ".join(f"/proc/self/ns/{kind}" for kind in kinds)
    processes, *namespaces = output_of(guest, f"echo /proc/[0-9]*; readlink {links}").splitlines()
    assert processes.split()[0] == "/proc/1"
    assert len(processes.split()) == 2  # the first process, and the script
    assert [namespace.partition(":")[0] for namespace in namespaces] == list(kinds)
    assert not {os.readlink(link) for link in links.split()} & set(namespaces)


def test_it_can_write_to_its_own_folder_alone(guest, tmp_path):
    (tmp_path / "file").write_text("readable\n")
    script = f"cat {tmp_path}/file; echo changed >{tmp_path}/file; touch own; cat /proc/self/mounts >mounts"
    output = output_of(guest, script)
    assert output.startswith("readable\n")
    assert "Read-only file system" in output
    assert ((tmp_path / "file").read_text(), (guest.folder / "own").exists()) == ("readable\n", True)
    mounts = [line.split() for line in (guest.folder / "mounts").read_text().splitlines()]
    writable = [point for _, point, _, options, *_ in mounts if "rw" in options.split(",")]
    assert writable == [str(guest.folder), f"{guest.folder}/memory"]
    with_devices = [point for _, point, _, options, *_ in mounts if "nodev" not in options.split(",")]
    assert set(with_devices) <= {"/dev/null", "/dev/zero", "/dev/urandom", "/proc"}
    (tmp_path / "file").write_text("this machine's own mounts are as they were")


def test_it_cannot_mount(guest):
    output = output_of(guest, "mkdir point; mount -n -t tmpfs more point || echo refused; grep CapBnd /proc/1/status")
    assert output.split()[-3:] == ["refused", "CapBnd:", f"{1 << 1:016x}"]  # CAP_DAC_OVERRIDE


def test_its_priority_is_not_raised_and_cannot_be(guest):
    own = os.nice(0)
    assert output_of(guest, "nice; nice -n -1 nice 2>/dev/null").split() == [str(own), str(own)]


def test_its_tmpfs_is_bounded(guest):
    output = output_of(guest, "head -c 5M /dev/zero >$TMPDIR/file; stat -fc %T $TMPDIR; stat -c %s $TMPDIR/file")
    assert "No space left on device" in output
    assert output.split()[-2:] == ["tmpfs", str(4 * 1024**2)]


def test_down_signals_the_first_process_alone_and_that_ends_all(guest, monkeypatch):
    """A helper that has left the process group holds a lock, as those of the kernel do on its disks."""
    lock = guest.folder / "lock"
    guest.start_confined(["sh", "-c", "setsid flock lock sh -c 'touch held; sleep 600' & sleep 600"])
    wait_for("the helper", (guest.folder / "held").exists)
    first = int((guest.folder / "ctl.stat").read_text().split()[0])
    assert f"NSpid:\t{first}\t1\n" in Path(f"/proc/{first}/status").read_text()
    signalled, kill = [], os.kill

    def noting_kill(pid, number):
        signalled.append(pid)
        kill(pid, number)

    monkeypatch.setattr(os, "kill", noting_kill)
    monkeypatch.delattr(os, "killpg")
    with lock.open() as file:
        assert subprocess.run(["flock", "-n", "0"], stdin=file, check=False).returncode == 1
        guest.down()
        assert subprocess.run(["flock", "-n", "0"], stdin=file, check=False).returncode == 0
    assert signalled == [first]

"""Walking and removing a job's directory."""

import os
import time

from plugins.module_utils._features.scratch.programs import tree


def test_removal_follows_no_link_and_takes_any_depth(tmp_path):
    (tmp_path / "keep").mkdir()
    (tmp_path / "keep/file").write_text("precious")
    (tmp_path / "job").mkdir()
    (tmp_path / "job/link").symlink_to(tmp_path / "keep")
    os.mkfifo(tmp_path / "job/pipe")
    folder = os.open(tmp_path / "job", os.O_RDONLY)
    for _ in range(3000):
        os.mkdir("d", dir_fd=folder)
        above, folder = folder, os.open("d", os.O_RDONLY, dir_fd=folder)
        os.close(above)
    os.close(folder)
    tree.remove(str(tmp_path / "job"), 0)
    assert (tmp_path / "job").exists()
    tree.remove(str(tmp_path / "job"), 600)
    assert [path.name for path in tmp_path.rglob("*")] == ["keep", "file"]


def test_a_directory_that_is_moved_away_does_not_lead_the_walk_out(tmp_path):
    for name in ("job/a/file", "job/b/file", "other/a", "other/b"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    walk = tree.walk(str(tmp_path / "job"), time.monotonic() + 600)
    os.rename(os.readlink(f"/proc/self/fd/{next(walk).parent}"), tmp_path / "other/moved")
    assert list(walk) == []

"""Pruning the state directory removes only what a run has written."""

from plugins.module_utils._host.store import Store
from plugins.module_utils._ledger.apply.backups import Backups


def test_old_backups_go_and_the_sites_own_files_stay(tmp_path):
    backups = tmp_path / "usage-backups"
    ours = [f"202601{day:02}T000000.000000Z" for day in range(1, 23)]
    for name in [*ours, "0-before-the-upgrade"]:
        (backups / name).mkdir(parents=True)
        for file in ("assoc_usage", "qos_usage", "slurm_policy_usage", "journal.json"):
            (backups / name / file).touch()
    (backups / ours[1] / "notes.txt").touch()
    Backups(Store(str(tmp_path), "phoebe"), str(tmp_path)).drop_old()
    held = {folder.name: len(list(folder.iterdir())) for folder in backups.iterdir()}
    assert held == {"0-before-the-upgrade": 4, ours[1]: 1, **dict.fromkeys(ours[2:], 4)}


def test_old_snapshots_go_and_the_sites_own_files_stay(tmp_path):
    theirs = tmp_path / "snapshots/2025-01-01T00:00Z.json"
    theirs.parent.mkdir()
    theirs.touch()
    newest = [Store(str(tmp_path), "phoebe").snapshot({}, keep=1) for _ in range(2)][-1]
    assert sorted(map(str, theirs.parent.iterdir())) == sorted([str(theirs), newest])

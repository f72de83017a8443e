"""Removing a job's directory in slices of time. The clock moves on by a second each time that it is read."""

import itertools
from types import SimpleNamespace

import pytest

from plugins.module_utils._features.scratch.programs import tree

DEPTH = 40


@pytest.fixture
def top(tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    tmp_path.joinpath("job", *["d"] * DEPTH).mkdir(parents=True)
    return tmp_path / "job"


def test_a_tree_that_is_deeper_than_one_slice_shrinks_with_each(top):
    left = DEPTH
    while top.exists():
        tree.remove(str(top), 10, seconds_to_descend=60)
        before, left = left, len(list(top.rglob("d"))) if top.exists() else -1
        assert before - 10 < left < before


def test_without_time_to_descend_it_keeps_to_its_slice(top):
    tree.remove(str(top), 10)
    assert len(list(top.rglob("d"))) == DEPTH

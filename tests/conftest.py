import os

import pytest
from slurm_sandbox import VERSIONS
from support.cluster import Cluster
from support.playbooks import Site


def pytest_generate_tests(metafunc):
    """A test that is about Ansible, files or the kernel runs on one version, unless VERSIONS names those to use."""
    chosen = any("version" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if "version" in metafunc.fixturenames and not chosen:
        usual = VERSIONS[-1:] if metafunc.definition.get_closest_marker("one_version") else VERSIONS
        metafunc.parametrize("version", os.environ.get("VERSIONS", "").split() or usual)


def pytest_collection_modifyitems(items):
    """The longest test starts first, so that the others do not have to wait for it at the end."""
    items.sort(key=lambda item: item.path.name != "test_scratch.py")


@pytest.fixture
def start(version):
    """Starts fresh clusters, and removes them after the test."""
    started = []

    def start_one(**options):
        started.append(Cluster(f"test-{os.getpid()}-{len(started)}"))
        return started[-1].start_up(version, **options)

    yield start_one
    for cluster in started:
        cluster.down()


@pytest.fixture
def cluster(start):
    return start()


@pytest.fixture
def site(cluster, tmp_path):
    return Site(tmp_path, cluster.inventory.read_text())

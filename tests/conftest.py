import os

import pytest
from slurm_sandbox import STABLE, VERSIONS
from support.cluster import Cluster
from support.playbooks import Site

USUAL = "24.11"
CHOSEN = os.environ.get("VERSIONS", "").split() or STABLE
LONGEST = (
    "test_a_term_in_minutes.py",
    "test_scratch.py",
    "test_checks.py",
    "test_upgrade.py",
    "test_backup_controller.py",
)
_LAST_WORDS = "tail -n 30 /var/log/slurm/slurm*d.log; ps -L -o pid,stat,wchan:24,comm -p $(pgrep -d, ^slurm)"


def pytest_generate_tests(metafunc):
    """A test runs on every version of Slurm, unless a marker narrows that. pyproject.toml explains the markers."""
    test = metafunc.definition
    has_own = any("version" in mark.args[0] for mark in test.iter_markers("parametrize"))
    if "version" not in metafunc.fixturenames or has_own:
        return
    versions = VERSIONS
    if only_on := test.get_closest_marker("only_on"):
        versions = only_on.args
    if (usually_on := test.get_closest_marker("usually_on")) and not os.environ.get("EVERY_VERSION"):
        versions = usually_on.args
    if test.get_closest_marker("one_version") and not os.environ.get("EVERY_VERSION"):
        versions = [USUAL]
    metafunc.parametrize("version", versions)


def pytest_collection_modifyitems(config, items):
    """Keep the tests of the chosen versions. The longest start first, so that none runs alone at the end."""

    def is_chosen(item):
        if item.get_closest_marker("long") and not os.environ.get("EVERY_VERSION"):
            return False
        version = item.callspec.params.get("version") if hasattr(item, "callspec") else None
        return version is None or version in CHOSEN

    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    places = {name: place for place, name in enumerate(LONGEST)}
    items[:] = sorted(filter(is_chosen, items), key=lambda item: places.get(item.path.name, len(places)))


@pytest.fixture
def start(version, request):
    """Starts fresh clusters, and removes them after the test. A test that fails gets their logs."""
    started, failures = [], request.session.testsfailed

    def start_one(**options):
        started.append(Cluster(f"test-{os.getpid()}-{len(started)}"))
        return started[-1].start_up(version, **options)

    yield start_one
    for cluster in started:
        if request.session.testsfailed > failures and cluster.running():
            print(cluster.run(_LAST_WORDS, check=False).stdout)
        cluster.down()


@pytest.fixture
def cluster(start):
    return start()


@pytest.fixture
def site(cluster, tmp_path):
    return Site(tmp_path, cluster.inventory.read_text())

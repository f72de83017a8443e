"""Each way to install the collection, away from the checkout."""

import pytest
from support.checkout import repository
from support.gpus import PREEMPTION
from support.main_job import main_job
from support.playbooks import Site


@pytest.mark.parametrize(("version", "source"), [("newest", "git"), ("24.11", "tarball")])
def test_the_main_job_and_every_role(start, tmp_path, source):
    cluster = start(settings=PREEMPTION, separate_conf=source == "git", configless=source == "tarball")
    site = Site(tmp_path / "site", cluster.inventory.read_text())
    installed = site.install(site.build() if source == "tarball" else f"git+file://{repository(tmp_path / 'source')}")
    assert (installed.is_symlink(), (installed / "tests/unit").exists()) == (False, False)
    main_job(cluster, site)

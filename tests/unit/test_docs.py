import json
import re
import tarfile

import pytest
import yaml
from support.cluster import ROOT
from support.examples import PAGES
from support.playbooks import Site

from docs.generate import pages
from plugins.module_utils._kinds.registry import FIELDS
from plugins.plugin_utils.schema import sections, settings


def test_the_generated_pages_are_current():
    assert {page: (ROOT / "docs" / page).read_text() for page in pages()} == pages(), "run `make docs`"


@pytest.mark.parametrize(
    "page",
    [*PAGES, *sorted(ROOT.glob("docs/recipes/*.md")), ROOT / "CHANGELOG.md"],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_built_collection_installs_and_documents_every_module(tmp_path):
    site = Site(tmp_path, "")
    archive = site.build()
    assert archive.stat().st_size < 2_000_000
    with tarfile.open(archive) as built:
        assert not [name for name in built.getnames() if name.startswith((".venv", ".git/", "tests/unit"))]
    installed = site.install(archive)
    needs = yaml.safe_load((installed / "meta/execution-environment.yml").read_text())["dependencies"]["python"]
    assert "jsonschema" in (installed / needs).read_text()
    roles = site.run(["ansible-doc", "-t", "role", "hpc_policy.slurm.policy", "hpc_policy.slurm.ledger"])
    assert [name for name in (*sections(False), *settings()) if f"slurm_policy_{name}" not in roles] == []
    names = [f"hpc_policy.slurm.{path.stem}" for path in ROOT.glob("plugins/modules/*.py")]
    output = site.run(["ansible-doc", "--json", *names])
    docs = json.loads(output[output.index("{\n") :])
    assert sorted(docs) == sorted(names)
    assert all(
        doc["examples"] and doc["return"] and all(option["description"] for option in doc["doc"]["options"].values())
        for doc in docs.values()
    )
    assert set(docs["hpc_policy.slurm.qos"]["doc"]["options"]) > set(FIELDS["qos"])

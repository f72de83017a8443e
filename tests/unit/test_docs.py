import json
import re
import tarfile

import pytest
from support.cluster import ROOT
from support.playbooks import Site

from docs.generate import pages
from plugins.module_utils._model.fields import FIELDS


def test_the_generated_pages_are_current():
    assert {page: (ROOT / "docs" / page).read_text() for page in pages()} == pages(), "run `make docs`"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_built_collection_installs_and_documents_every_module(tmp_path):
    site = Site(tmp_path, "")
    site.run(["ansible-galaxy", "collection", "build", str(ROOT)])
    (archive,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(archive) as built:
        assert not [name for name in built.getnames() if name.startswith((".venv", ".git/", "tests/unit"))]
    site.env["ANSIBLE_COLLECTIONS_PATH"] = str(tmp_path / "installed")
    site.run(["ansible-galaxy", "collection", "install", "--offline", str(archive)])
    names = [f"hpc_policy.slurm.{path.stem}" for path in ROOT.glob("plugins/modules/*.py")]
    output = site.run(["ansible-doc", "--json", *names])
    docs = json.loads(output[output.index("{\n") :])
    assert sorted(docs) == sorted(names)
    assert all(
        doc["examples"] and doc["return"] and all(option["description"] for option in doc["doc"]["options"].values())
        for doc in docs.values()
    )
    assert set(docs["hpc_policy.slurm.qos"]["doc"]["options"]) > set(FIELDS["qos"])

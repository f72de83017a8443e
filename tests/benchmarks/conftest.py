import pytest
from support.cluster import Cluster


@pytest.fixture(autouse=True)
def modules_are_compiled_as_at_a_site(monkeypatch):
    monkeypatch.setattr(Cluster, "keeps_bytecode", False)

"""unix_groups."""

import pytest

POLICY = {
    "accounts": {
        "physics": {"unix_groups": ["physics"], "users": {"carol": {"max_jobs": 1}, "dave": {"state": "absent"}}}
    }
}


@pytest.mark.one_version
def test_members_follow_the_group(cluster):
    cluster.run("groupadd physics; usermod -g physics alice; for u in bob carol dave; do usermod -aG physics $u; done")
    cluster.converge(POLICY)
    assert sorted(cluster.show("assoc account=physics format=User,MaxJobs")) == ["alice|", "bob|", "carol|1", "|"]
    cluster.run("gpasswd -d bob physics")
    cluster.converge(POLICY)
    assert sorted(cluster.show("assoc account=physics format=User")) == ["", "alice", "carol"]
    cluster.run("groupmod -n renamed physics")
    assert "cannot resolve the group physics" in cluster.refused(POLICY)

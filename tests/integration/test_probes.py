"""Probes, and whether real jobs do what the probes said."""

import pytest

POLICY = {
    "qos": {
        "strict": {"max_tres_per_user": {"gres/gpu": 3}, "flags": ["DenyOnLimit"]},
        "lax": {"max_tres_per_user": {"gres/gpu": 1}},
    },
    "accounts": {"physics": {"qos": ["strict", "lax"], "default_qos": "strict", "users": ["alice"]}},
    "partitions": {"gpu1": {"deny_qos": ["strict"]}},
}


def test_each_outcome(start):
    cluster = start(settings=["EnforcePartLimits=NO"])
    probes = [
        {"user": "alice", "gres": "gpu:3", "cpus": 2, "mem": "1G", "time": "1:00:00", "expect": "accepted"},
        {"user": "alice", "gres": "gpu:4", "expect": "rejected", "reason": "qosmaxgresperuser"},
        {"user": "bob", "expect": "rejected", "reason": "Invalid account"},
        {"user": "alice", "account": "physics", "qos": "lax", "gres": "gpu:2", "expect": "never_starts"},
        {"user": "alice", "partition": "gpu1", "expect": "never_starts"},
    ]
    assert [probe["passed"] for probe in cluster.apply({**POLICY, "probes": probes})["probes"]] == [True] * 5
    assert cluster.run("squeue -h -t all; sacct -anX").stdout == ""
    cluster.await_job(cluster.submit("alice", "-q lax --gres gpu:2"), "QOSMaxGRESPerUser", "%r")
    denied = cluster.submit("alice", "-p gpu1")
    cluster.wait("the reason", f"squeue -h -j {denied} -o %r | grep -qi 'not.permitted\\|QOSNotAllowed'")


@pytest.mark.one_version
def test_the_probes_of_a_resumed_run_go_by_its_last_read_back(cluster):
    probe = {"user": "alice", "qos": "lax", "gres": "gpu:2", "expect": "never_starts"}
    policy, request = {**POLICY, "partitions": {}, "probes": [probe]}, {"slice_seconds": 0.001}
    result = cluster.apply(policy, request=request)
    while "paused" in result:
        result = cluster.apply(policy, request={**request, "resume": result["paused"]}, **cluster.spy())
    assert (result["probes"][0]["passed"], sum("OnlyDefaults" in argv for argv in cluster.spied())) == (True, 1)


@pytest.mark.one_version
def test_a_wrong_outcome_fails_the_run_and_quotes_slurm(cluster):
    cluster.apply(POLICY)
    probes = [
        {"user": "alice", "gres": "gpu:4", "expect": "accepted"},
        {"user": "alice", "gres": "gpu:4", "expect": "rejected", "reason": "AssocMaxJobs"},
        {"user": "alice", "expect": "rejected"},
    ]
    message = cluster.attempt({**POLICY, "probes": probes})["msg"]
    assert "3 probes failed" in message
    assert (message.count("QOSMaxGRESPerUser"), message.count("to start at")) == (2, 1)


@pytest.mark.usually_on("24.11", "newest")
def test_a_probe_that_cannot_run_is_not_a_rejection(cluster):
    assert "no Unix login" in cluster.refused({"probes": [{"user": "ghost", "expect": "rejected"}]})
    result = cluster.attempt(
        {
            "probes": [
                {"user": "alice", "partition": "gpu", "gres": "gpu", "time": "0", "qos": "-x y", "expect": "rejected"}
            ]
        }
    )
    assert result["probes"][0]["passed"]
    hook = '[ "$name" != sbatch ] || set -- --no-such-option'
    assert (
        "did not reach"
        in cluster.attempt({"probes": [{"user": "alice", "expect": "rejected"}]}, **cluster.spy(hook))["msg"]
    )

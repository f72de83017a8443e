"""Policy that would do nothing, judged by the settings that a real slurmctld reports."""

import pytest
from support.cluster import CONF, notices

POLICY = {
    "qos": {
        "q": {"priority": 5, "preempt": ["normal"], "max_wall": "1:00:00", "flags": ["DenyOnLimit"]},
        "p": {"grp_jobs": 1},
    },
    "accounts": {"physics": {"qos": ["q"], "fairshare": 5, "users": {"alice": {"priority": 3}}}},
    "partitions": {"gpu": {"deny_qos": ["q"]}},
}
RIGHT = ["PreemptType=preempt/qos", "PreemptMode=requeue", "PriorityWeightAssoc=10"]
WRONG = [
    "AccountingStorageEnforce=associations",
    "EnforcePartLimits=NO",
    "PriorityWeightQOS=0",
    "PriorityWeightFairshare=0",
]


def test_settings_that_make_policy_idle(start):
    said = notices(start(settings=WRONG).preview(POLICY))
    for cause in (
        "has `limits`",
        "has `qos`",
        "EnforcePartLimits=NO",
        "preempt/qos",
        "WeightQOS",
        "WeightFairShare",
        "WeightAssoc",
    ):
        assert said.count(cause) == 1, cause


@pytest.mark.one_version
def test_policy_that_defeats_itself(start):
    cluster = start(settings=RIGHT)
    assert notices(cluster.preview(POLICY)) == ""
    cluster.sacctmgr("add qos q")  # a run would refuse to write both keys
    cluster.reconfigure(cluster.read(CONF).replace("Default=YES", "Default=YES AllowQos=q DenyQos=q"))
    policy = {
        "qos": {"q": {"max_tres_per_job": {"cpu": 8}}, "p": {"max_tres_per_job": {"cpu": 2}, "flags": ["DenyOnLimit"]}},
        "accounts": {"physics": {"users": {"alcie": {}, "bob": {"partitions": ["gpu_imt"]}}}},
        "partitions": {"gpu": {"deny_qos": ["q"], "allow_qos": ["q"]}, "gpu1": {"qos": "p"}},
    }
    said = notices(cluster.converge(policy)).splitlines()
    causes = ["DenyOnLimit", "of its QOS p replaces", "no Unix login", "Did you mean gpu_int?", "ignores the DenyQos"]
    assert [cause in line for cause, line in zip(causes, said)] == [True] * len(said) == [True] * 5

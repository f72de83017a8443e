"""What is known to stop slurmctld is refused before anything changes."""

import pytest
from support.cluster import CONF, RESTART
from support.reconfigure import DENY, LIMITS, LUA, is_up

CHARGE = [{"id": "c", "account": "root", "charge": {"raw_usage": 100}, "reason": "test"}]


def test_an_edit_by_hand_that_would_stop_slurmctld_is_not_loaded(cluster):
    """Neither by a reconfigure, nor by the restart that the ledger needs."""
    original, process = cluster.read(CONF), cluster.pid()
    for line, message in (
        ("PartitionName=gpu Nodes=gpu1", "both define partition gpu"),
        ("PartitionName=new Nodes=gpu1 QOS=missing", "the missing QOS missing"),
        ("PartitionName=new Nodes=gpu[1-3]", "puts gpu3 into partition new without a NodeName line"),
        ("JobSubmitPlugins=ours", "has no job_submit_ours.so"),
        ("PartitionName=new Nodes=gpu1 DenyQos=", "slurm"),
    ):
        cluster.write(CONF, f"{original}{line}\n")
        for result in (cluster.attempt(DENY, check=True), cluster.attempt(DENY), cluster.settle(CHARGE)):
            assert (result["failed"], result["changed"], message in result["msg"]) == (True, False, True), result
        assert cluster.read(CONF) == f"{original}{line}\n"
    cluster.write(
        CONF, f"{original}NodeSet=all2 Nodes=gpu2\nPartitionName=new Nodes=all2,gpu1\nPartitionName=b Nodes=ALL\n"
    )
    assert (cluster.show("qos format=Name"), is_up(cluster), cluster.pid()) == (["normal"], True, process)
    cluster.converge(DENY)
    assert cluster.partition("new")["Nodes"] == "gpu[1-2]"


@pytest.mark.usually_on("24.11", "newest")
def test_a_missing_qos_in_a_list_is_refused_where_it_is_fatal(cluster):
    cluster.write(CONF, cluster.read(CONF) + "PartitionName=new Nodes=gpu1 AllowQos=missing\n")
    result = cluster.attempt(DENY)
    cluster.stop("slurmctld")
    cluster.run(RESTART["start_command"])
    cluster.wait("the start", "grep -q fatal: /tmp/again.out || grep -q 'Running as primary' /tmp/again.out")
    is_fatal = "fatal:" in cluster.read("/tmp/again.out")
    assert result["failed"] == is_fatal == (cluster.version >= "25.11")


def test_nodes_that_slurmctld_has_not_loaded(start):
    hidden = "NodeName=later CPUs=1 State=FUTURE NodeAddr=127.0.1.9"
    cluster = start(settings=[hidden])
    original = cluster.read(CONF)
    added = original + "NodeName=gpu3 NodeAddr=127.0.1.4 CPUs=1\n"
    if cluster.version < "23.11":
        for conf, edit in (
            (original.replace(hidden, ""), "drops later"),
            (original + "MaxNodeCount=9\n", "changes MaxNodeCount"),
            (added, "adds gpu3"),
        ):
            cluster.write(CONF, conf)
            assert f"which {edit}. Before Slurm 23.11, a reconfigure would stop slurmctld" in cluster.refused(DENY)
        cluster.restart()
    cluster.write(CONF, added + "MaxArraySize=77\n")
    cluster.converge(DENY)
    assert "NodeName=gpu3" in cluster.run("scontrol show node gpu3").stdout


@pytest.mark.one_version
def test_node_limits_need_the_lua_plugin(cluster):
    cluster.run(f"rm {LUA}")
    said = cluster.refused(LIMITS)
    assert ("has no job_submit_lua.so" in said, "a Slurm that was built with Lua" in said) == (True, True)
    assert cluster.installed() == []


@pytest.mark.only_on("24.11", "newest")
def test_partitions_never_share_a_relative_qos(cluster):
    def policy(flags, *partitions):
        qos = {"flags": flags, "grp_tres": {"cpu": 50}}
        return {"qos": {"half": qos}, "partitions": {name: {"qos": "half"} for name in partitions}}

    refusal = "QOS half has the flag Relative, and is the QOS of the partitions gpu1, gpu2."
    assert f"partitions.gpu1.qos: {refusal}" in cluster.refused(policy(["Relative"], "gpu1", "gpu2"))
    cluster.converge(shared := policy([], "gpu1", "gpu2"))
    assert refusal in cluster.refused(policy(["Relative"], "gpu1", "gpu2"))  # though slurm.conf would not change

    # Nor between two steps of a run.
    hook = f"""[ $(grep -c QOS=half {CONF}) != 2 ] || /usr/bin/sacctmgr -nP show qos half format=Flags >>/tmp/flags"""
    cluster.apply(policy(["Relative"], "gpu1"), **cluster.spy(hook))
    assert cluster.show("qos half format=Flags") == ["Relative"]
    assert set(cluster.read("/tmp/flags").splitlines()) == {""}
    cluster.restart()
    cluster.converge(shared)
    cluster.restart()


@pytest.mark.usually_on("newest")
def test_the_trial_file_has_the_certificates_beside_it(cluster):
    """With TLSType=tls/s2n, every command opens ca_cert.pem in the folder that SLURM_CONF names."""
    cluster.write("/etc/slurm/ca_cert.pem", "certificate\n")
    hook = '[ "$2" != hostnames ] || { cat "${SLURM_CONF%/*}/ca_cert.pem" && grep -o DenyQos=q $SLURM_CONF; }'
    cluster.preview(DENY, **cluster.spy(f"{hook} >/tmp/seen"))
    assert cluster.read("/tmp/seen") == "certificate\nDenyQos=q\n"
    assert cluster.run("ls /tmp | grep slurm-policy", check=False).stdout == ""


@pytest.mark.only_on("22.05")
def test_a_qos_that_slurmctld_has_not_heard_of_never_reaches_slurm_conf(start):
    """Here slurmctld does not listen on the address that slurmdbd has for it, as behind a firewall."""
    cluster = start(settings=["CommunicationParameters=NoCtldInAddrAny", "AccountingStorageHost=localhost"])
    original, policy = cluster.read(CONF), {"qos": {"q": {}}, "partitions": {"gpu1": {"qos": "q"}}}
    assert "slurmdbd has not told slurmctld of QOS q" in cluster.attempt(policy, reconfigure_timeout=1)["msg"]
    assert cluster.read(CONF) == original
    cluster.restart()
    cluster.converge(policy)
    assert cluster.partition("gpu1")["QoS"] == "q"

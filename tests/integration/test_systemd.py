"""Slurm as most sites run it: from its own units, which from 23.11 on write no PID file."""

import pytest
from support.cluster import CONF, SYSTEMD, notices
from support.gpus import PREEMPTION, TOP, Lab, protected
from support.playbooks import Site

SERVICE = "slurm-policy-balancer"
CHARGE = {"id": "c", "account": "lab", "charge": {"raw_usage": 100}, "reason": "test"}


def unit(cluster, name, *properties):
    return [cluster.run(["systemctl", "show", "--value", "-p", one, name]).stdout.strip() for one in properties]


def test_the_ledger_needs_no_commands_of_the_sites(start):
    cluster = start(systemd=True)
    cluster.sacctmgr("add account lab")
    cluster.converge({"partitions": {"gpu1": {"deny_qos": ["normal"]}}})  # from 23.11 on, this replaces the process
    earlier = unit(cluster, "slurmctld", "InvocationID")
    assert cluster.settled([CHARGE], **SYSTEMD)["ledger"]["restarted"]
    assert (round(cluster.usage()["lab"]), unit(cluster, "slurmctld", "ActiveState")) == (100, ["active"])
    assert unit(cluster, "slurmctld", "InvocationID") != earlier

    assert "slurmctld is DOWN" in cluster.settle([], stop_command=None, start_command="false")["msg"]
    assert unit(cluster, "slurmctld", "ActiveState") == ["inactive"]
    cluster.settled([], **SYSTEMD)
    assert (round(cluster.usage()["lab"]), unit(cluster, "slurmctld", "ActiveState")) == (0, ["active"])


@pytest.mark.one_version
def test_another_clusters_slurmctld_on_the_host_is_not_taken_for_this_ones(start, version):
    cluster = start(systemd=True)
    own = "s/^ClusterName=.*/ClusterName=other/; s,spool/slurmctld,spool/other,; s/slurmctld[.]/other./"
    cluster.run(f"install -d -o slurm /var/spool/other; sed '{own}' {CONF} >/etc/slurm/other.conf")
    cluster.run("echo SlurmctldPort=6900 >>/etc/slurm/other.conf; sed -i s/Port=682/Port=692/ /etc/slurm/other.conf")
    cluster.sacctmgr("add cluster other", "add account lab cluster=phoebe")
    daemon = "slurmctld -D" if version == "22.05" else "-p Type=notify slurmctld --systemd"
    cluster.run(f"systemd-run -u other --uid slurm {daemon} -f /etc/slurm/other.conf")
    cluster.wait("the other cluster", "SLURM_CONF=/etc/slurm/other.conf scontrol ping | grep -q UP")
    cluster.settled([CHARGE], **SYSTEMD)
    assert (round(cluster.usage()["lab"]), unit(cluster, "other", "ActiveState")) == (100, ["active"])


@pytest.mark.usually_on("newest")
def test_the_balancers_unit(start):
    lab = Lab(start(settings=PREEMPTION, systemd=True))
    cluster = lab.cluster
    cluster.apply(off := {**protected(), "protected_gpus": None})
    before = cluster.policy()
    assert "does not run systemd" not in notices(cluster.converge(protected()))
    assert unit(cluster, SERVICE, "ActiveState", "UnitFileState") == ["active", "enabled"]
    jobs = lab.run("alice", *["-G2"] * 4)
    lab.run("bob", "-G2")
    assert lab.requeued() == jobs[3:]
    cluster.wait("its log", f"journalctl -u {SERVICE} | grep -q 'job {jobs[3]} of alice: to band victim'")

    # A victim that a crash leaves behind is lifted, and the service comes back.
    cluster.run(f"systemctl kill -s STOP {SERVICE}; scontrol update JobId={jobs[0]} Priority=2000")
    cluster.run(f"systemctl kill --kill-who=main -s KILL {SERVICE}")
    cluster.wait("the stop hook", f"systemctl show -p SubState {SERVICE} | grep -q auto-restart")
    assert cluster.queue("%Q", "-t RUNNING") == [TOP] * 4
    cluster.wait("the service", f"systemctl is-active {SERVICE}")

    cluster.run(f"systemctl disable --now {SERVICE}")
    assert [change["name"] for change in cluster.converge(protected())["changes"]] == [f"{SERVICE}.service"]
    assert unit(cluster, SERVICE, "ActiveState", "UnitFileState") == ["active", "enabled"]

    cluster.converge(off)
    assert (cluster.policy(), cluster.installed()) == (before, [])
    assert unit(cluster, SERVICE, "LoadState", "ActiveState") == ["not-found", "inactive"]
    assert [priority for priority in cluster.queue("%Q") if int(priority) > 10**6] == []


@pytest.mark.one_version
@pytest.mark.only_on("24.11", "newest")
def test_a_node_that_catches_up_has_its_slurmd_load_the_hooks(start, tmp_path):
    cluster = start(settings=PREEMPTION, separate_conf=True, systemd=True)
    cluster.run("pkill -f 'slurmd -D -N gpu[1]'; while [ -e /run/slurm/slurmd-gpu1.pid ]; do sleep 0.05; done")
    cluster.run("NOTIFY_SOCKET=/run/systemd/notify setsid slurmd --systemd -N gpu1 >/dev/null 2>&1 &", host="gpu1")
    cluster.apply(protected())
    process = "pgrep -of 'slurmd.* --systemd -N gpu[1]'"
    cluster.wait("gpu1", f"srun -D/ -w gpu1 true && [ $({process.replace('-of', '-cf')}) = 1 ]")
    earlier, site = cluster.run(process).stdout.strip(), Site(tmp_path, cluster.inventory.read_text())
    site.declare_policy(protected())
    assert site.apply()[1]["commands"] == []
    assert cluster.read(CONF, "gpu1") == cluster.read(CONF)
    cluster.wait("slurmd to start anew", f'new=$({process}) && [ "$new" != {earlier} ]')
    cluster.wait("both nodes", "timeout 10 srun -D/ -N2 true")
    # Each has had one from the controller's reconfigure, and one as it caught up.
    assert cluster.run("grep -hc 'Caught SIGHUP' /var/log/slurm/slurmd-gpu[12].log").stdout == "2\n2\n"

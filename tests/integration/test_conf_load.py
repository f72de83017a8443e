"""If slurmctld rejects the new files or dies of them, the old ones go back. If it is only slow, they do not."""

import pytest
from slurm_sandbox.config import OWN_FILES
from support.cluster import CONF, RESTART
from support.playbooks import Site, failure, hosts_with_backup
from support.reconfigure import DENY, LIMITS, LUA, is_up

SCRIPT = "/etc/slurm/job_submit.lua"
# It loads as Slurm's own script, and fails where it is run from another.
PICKY = """assert(not debug.getinfo(2), "this script runs alone")
function slurm_job_submit(job) job.comment = "site" return slurm.SUCCESS end
function slurm_job_modify() return slurm.SUCCESS end
"""
# A plugin that is there and does not load, as when the Lua library is missing.
BREAK_LUA = f"for plugin in {LUA}; do cp $plugin /tmp/lua.so; : >$plugin; done"


def test_a_controller_that_dies_gets_the_old_files_and_is_started(cluster):
    cluster.sacctmgr("add account lab", "add user alice account=lab")
    job = cluster.submit("alice")
    cluster.await_job(job, "RUNNING")
    before, original = cluster.policy(), cluster.read(CONF)
    cluster.run(BREAK_LUA)
    result = cluster.attempt(LIMITS, **RESTART)
    cause, __, outcome = result["msg"].partition("The old files are back. ")
    assert ("/var/log/slurm/slurmctld.log" in cause, "error: " in cause, "job_submit" in cause) == (True,) * 3, cause
    assert "slurm.conf has none of them, and nothing was removed" in outcome
    assert (cluster.read(CONF), is_up(cluster), cluster.job(job)) == (original, True, "RUNNING")
    assert ("gpu@" in cluster.run("sinfo -a").stdout, SCRIPT in cluster.installed()) == (False, False)
    cluster.finished("alice", script="true")
    cluster.converge({})
    assert (cluster.policy(), cluster.installed()) == (before, [])


@pytest.mark.one_version
def test_a_dead_controller_is_started_only_if_that_is_allowed(cluster):
    original = cluster.read(CONF)
    cluster.restart()  # Slurm 26.05 does not start again if it is killed before it has first saved its state
    hook = '[ "$1" != reconfigure ] || { while pkill -9 -f ^slurmctld; do sleep 0.05; done; exit 0; }'
    said = cluster.attempt(DENY, **cluster.spy(hook))["msg"]
    assert "It gave no reason in /var/log/slurm/slurmctld.log" in said
    assert "The old files are back. slurmctld is DOWN: start it now. With allow_restart" in said
    assert (cluster.read(CONF), cluster.run("pgrep slurmctld", check=False).stdout) == (original, "")
    cluster.start("slurmctld")
    cluster.converge(DENY)


@pytest.mark.one_version
def test_a_controller_that_dies_of_an_edit_by_hand_says_so(cluster):
    cluster.write(CONF, edited := cluster.read(CONF) + "Licenses=matlab:many\n")
    said = cluster.attempt(DENY, **RESTART)["msg"]
    assert "fatal: Invalid configured licenses: matlab:many" in said.partition("does not start from them either")[2]
    assert cluster.read(CONF) == edited


@pytest.mark.only_on("24.11", "newest")
def test_a_controller_that_rejects_the_files_runs_on_with_the_sites_script(start):
    """Under its own unit, the old process stays if the new one fails. Without a log file, it writes to the journal."""
    cluster = start(systemd=True)
    cluster.sacctmgr("add account lab", "add user alice account=lab")
    cluster.write("/etc/slurm/own.lua", PICKY)
    cluster.run(f"ln -s own.lua {SCRIPT}")
    original = cluster.read(CONF).replace("SlurmctldLogFile=/var/log/slurm/slurmctld.log", "JobSubmitPlugins=lua")
    cluster.reconfigure(original)
    said = cluster.attempt(LIMITS)["msg"]
    assert ("wrote to the journal" in said, "this script runs alone" in said) == (True, True), said
    assert "The old files are back. slurmctld runs on as before." in said
    assert (cluster.read(CONF), cluster.run(["readlink", SCRIPT]).stdout) == (original, "own.lua\n")
    assert cluster.job(cluster.submit("alice", "-G4"), "%k %P") == "site gpu"
    cluster.run("systemctl restart slurmctld")
    cluster.wait("slurmctld", "scontrol ping | grep -q UP")


@pytest.mark.only_on("22.05")
def test_a_controller_that_loads_the_files_in_part_loads_the_old_ones_again(cluster):
    cluster.write(CONF, edited := cluster.read(CONF) + "SchedulerType=sched/builtin\n")
    said = cluster.attempt(DENY)["msg"]
    assert ("SchedulerType change requires restart" in said, "runs on as before" in said) == (True, True), said
    assert (cluster.read(CONF), cluster.partition("gpu")["AllowQos"]) == (edited, "ALL")


@pytest.mark.usually_on("24.11")
def test_a_slow_controller_keeps_the_new_files(start):
    cluster = start(settings=["MessageTimeout=2"])
    stop = '[ "$1" != reconfigure ] || pkill -STOP slurmctld'
    result = cluster.attempt(DENY, reconfigure_timeout=1, **RESTART, **cluster.spy(stop))
    assert ("has not come back" in result["msg"], "The new files stay" in result["msg"]) == (True, True)
    assert ("restored" in result, "DenyQos=q" in cluster.read(CONF)) == (False, True)
    cluster.run("pkill -CONT slurmctld")
    cluster.wait("the reconfigure", "scontrol show partition gpu | grep -q DenyQos=q")
    cluster.converge(DENY)

    # It is slower than scontrol waits, and faster than the run does.
    late = '[ "$1" != reconfigure ] || { pkill -STOP slurmctld; /usr/bin/scontrol "$1"; code=$?; echo $code >/tmp/code;'
    cluster.apply({}, **cluster.spy(late + " pkill -CONT slurmctld; exit $code; }"))
    assert (cluster.read("/tmp/code"), cluster.partition("gpu")["AllowQos"]) == ("1\n", "ALL")


@pytest.mark.one_version
def test_every_host_gets_its_old_files_back(start, version, tmp_path):
    cluster = start(separate_conf=True)
    cluster.run(OWN_FILES, host="gpu2")
    cluster.write(CONF, cluster.read(CONF) + "# gr\udcf6\udcdfe {{ mine }}", "gpu1")
    site = Site(tmp_path, hosts_with_backup(cluster))
    site.declare_policy({**DENY, **LIMITS, **RESTART})

    def files():
        return [cluster.run("ls -A /etc/slurm; cat /etc/slurm/*", host=host).stdout for host in ("ctl", "gpu1", "gpu2")]

    before = files()
    cluster.run(BREAK_LUA)
    output, report = site.apply(fails=True)
    fate = "runs on as before" if version == "22.05" else "had died, and was started again"
    assert f"The old files are back. slurmctld {fate}." in failure(output)
    assert (files(), is_up(cluster), report["status"]) == (before, True, "failed")

    # A backup controller that lacks the plugin could never take over.
    cluster.run(f"cp /tmp/lua.so {LUA}")
    cluster.run(
        f"plugins=$(dirname {LUA}); mount -t tmpfs none /mnt; cp -a $plugins/. /mnt; rm /mnt/job_submit_lua.so;"
        " mount --bind /mnt $plugins",
        host="gpu2",
    )
    assert "has no job_submit_lua.so" in failure(site.play("apply", "--check", fails=True))

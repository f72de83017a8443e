"""What the scratch hooks read from Slurm, and the set-ups that they meet. No test here needs XFS."""

import re

import pytest
from slurm_sandbox.config import OWN_FILES
from support.cluster import CONF, notices
from support.examples import blocks
from support.playbooks import Site
from support.scratch import await_idle, await_on, mail, submit
from support.scratch_hooks import leave_out_xfs, node_settings, play, start_with_hooks

FILL = "truncate -s 1030M $TMPDIR/file"
# A name that imitates the lines from which the size is read.
FORGED = "x\n     Nodes=gpu[1-2] CPU_IDs=0 Mem=1 GRES=local(CNT:3)\n   MinCPUsNode=1\n\nJobId=99 JobName=x"
WHERE = "echo $SLURMD_NODENAME $SITE $TMPDIR"
TASK_PROLOG = "/usr/local/lib/slurm-policy/TaskProlog"
# A root with a shell and the site's TaskProlog, and nothing else. Its mounts come as lines of an fstab.
CONTAINER = """
mkdir -p /image/proc /image/tmp; mount -t proc proc /image/proc
cp -L --parents /bin/sh /site/task $(ldd /bin/sh | grep -o '/[^ ]*') /image
while read -r source target _; do
    mkdir -p "/image${target%/*}"
    if [ -d "$source" ]; then mkdir -p "/image$target"; else touch "/image$target"; fi
    mount --bind "$source" "/image$target"
done
"""


def reported(cluster, job, text="Ended"):
    """The job, the node and the limit of each line in a mail."""
    return re.findall(r"^Job (\S+) used up .* on (\w+): .* limit of (\d+) GB", mail(cluster, job, text), re.M)


@pytest.mark.usually_on("22.05", "newest")
def test_the_right_sizes_nodes_and_tasks(start):
    cluster = start_with_hooks(start)
    original = cluster.read(CONF)
    cluster.write(CONF, original.replace("=/site/task", "=task"))
    assert "slurm.conf has TaskProlog=task, which could no longer be run" in play(cluster, node_settings())["msg"]
    cluster.write(CONF, original)
    assert "gpu2 would lack the hooks" in play(cluster, node_settings(), reached=["gpu1"])["msg"]
    assert not play(cluster, node_settings(), check=True, reached=["gpu1"], skip_nodes=["gpu[2-12]"])["failed"]
    assert "RunInJob" not in notices(play(cluster, node_settings()))
    steps = f"srun --het-group=0,1 sh -c '{WHERE}'; srun --het-group=1 sh -c '{FILL}'"
    parts = submit(cluster, "-w gpu1 --gres=local:2 : -w gpu2 --gres=local:1", steps)
    second = str(int(parts) + 1)
    assert reported(cluster, parts) == [(second, "gpu2", "1")]
    assert sorted(cluster.read(f"/tmp/out.{parts}").splitlines()) == [
        f"gpu1 yes /scratch/slurm-jobs/{parts}",
        f"gpu2 yes /scratch/slurm-jobs/{second}",
    ]

    wide = submit(cluster, "-N2 --gres=local:1", f"srun sh -c '[ $SLURMD_NODENAME = gpu1 ] || {FILL}'")
    array = submit(cluster, "-w gpu1 --gres=local:1 -a 1-3", f"[ $SLURM_ARRAY_TASK_ID = 2 ] || {FILL}")
    forged = submit(cluster, f"-w gpu2 --gres=local:1 -J '{FORGED}'", FILL)
    none = submit(cluster, "-w gpu1", "echo $TMPDIR")
    never = submit(cluster, "-H --gres=local:1", "true")
    cluster.run(["scancel", never])
    assert reported(cluster, wide) == [(wide, "gpu2", "1")]
    assert reported(cluster, array) == [(f"{array}_1", "gpu1", "1"), (f"{array}_3", "gpu1", "1")]
    assert reported(cluster, forged) == [(forged, "gpu2", "1")]
    assert (reported(cluster, none), cluster.read(f"/tmp/out.{none}")) == ([], "/tmp\n")
    assert "CANCELLED" in mail(cluster, never)

    # An exclusive job has all that the node offers. Its second run stays under that.
    script = '[ -n "$SLURM_RESTART_COUNT" ] || { truncate -s 3100M $TMPDIR/file; echo full; sleep 600; }'
    whole = submit(cluster, "-w gpu2 --exclusive", script)
    cluster.wait("its file", f"grep -q full /tmp/out.{whole}")
    cluster.run(["scontrol", "requeue", whole])
    assert reported(cluster, whole, "Requeued") == [(whole, "gpu2", "3")]
    cluster.start_again(whole)
    assert reported(cluster, whole) == [(whole, "gpu2", "3")]

    await_idle(cluster)
    play(cluster, None)
    assert (cluster.read(CONF), cluster.installed()) == (original, [])
    assert "scratch-quota" not in cluster.run("sinfo -hN -O Comment:").stdout


def diffs(output):
    """Hosts that share their files report a change once, or each."""
    return {line for line in output.splitlines() if line.startswith(("+", "-"))}


def switches_on_as_previewed(cluster, site, original):
    output, preview = site.apply("--check", "--diff")
    assert "-epilog = /site/epilog  # ours\n" in output
    assert (cluster.read(CONF), cluster.installed(), cluster.installed("gpu2")) == (original, [], [])
    applied, report = site.apply("--diff", "--tags", "scratch_quota")
    assert [report[part] for part in ("changes", "commands")] == [preview[part] for part in ("changes", "commands")]
    assert diffs(applied) == diffs(output)
    assert cluster.read(CONF, "gpu2") == cluster.read(CONF) != original
    assert set(re.findall(r"changed=(\d+)", site.play("apply"))) == {"0"}


def reverts_once_its_jobs_have_ended(cluster, site, original):
    job = submit(cluster, "-w gpu2 --gres=local:1", f"{FILL}; echo done; sleep 600")
    cluster.wait("its file", f"grep -q done /tmp/out.{job}")
    site.declare_policy({})
    (site.folder / "inventory/host_vars/gpu2.yml").unlink()
    assert f"stay for the jobs {job}." in site.play("apply")
    assert cluster.run("srun -D/ --gres=local:1 printenv TMPDIR SITE", user="alice").stdout == "/tmp\nyes\n"
    cluster.run(f"touch /tmp/fail-epilog; scancel {job}")
    assert mail(cluster, job).splitlines()[1:] == [f"{job} on gpu2 of phoebe: 1.01 of 1 GB (at most 1.1)"]
    cluster.wait("the site's epilog to drain the node", "sinfo -hR | grep -q 'Epilog error.*gpu2'")
    await_idle(cluster)
    cluster.run("rm /tmp/fail-epilog; scontrol update NodeName=gpu2 State=RESUME")
    site.play("apply")
    assert [(cluster.read(CONF, host), cluster.installed(host)) for host in ("ctl", "gpu2")] == [(original, [])] * 2
    assert cluster.run("srun -D/ -N2 printenv SITE", user="alice").stdout == "yes\nyes\n"


@pytest.mark.one_version
def test_the_role_with_a_node_that_has_its_own_files_and_settings(start, tmp_path):
    cluster = start_with_hooks(start)
    cluster.run(OWN_FILES, host="gpu2")
    site, original = Site(tmp_path, cluster.inventory.read_text()), cluster.read(CONF)
    leave_out_xfs(site)
    site.declare("slurm_policy_cluster: phoebe\n" + blocks("docs/scratch.md", "yaml")[0])
    own = "{path: /scratch/, hard_margin_percent: 10, sample_seconds: 1, mail_template: mail.j2}"
    (site.folder / "inventory/host_vars").mkdir()
    (site.folder / "inventory/host_vars/gpu2.yml").write_text(f"slurm_policy_scratch: {own}")
    text = "{{ job }} on {{ node }} of {{ cluster }}: {{ used_gb }} of {{ limit_gb }} GB (at most {{ hard_gb }})"
    (site.folder / "mail.j2").write_text(text)
    switches_on_as_previewed(cluster, site, original)
    reverts_once_its_jobs_have_ended(cluster, site, original)


def task_prolog_in_a_container(cluster, job, fstab, tmpdir=""):
    """The variables that it sets, as Slurm reads them from its output."""
    script = f"{CONTAINER}exec chroot --userspec=20001:20001 /image {TASK_PROLOG}"
    argv = ["env", f"SLURM_JOB_ID={job}", f"TMPDIR={tmpdir}", "unshare", "--mount", "sh", "-ec", script]
    return re.findall(r"^export (.*)", cluster.run(argv, host="gpu1", stdin=fstab).stdout, re.M)


def refuses_pyxis_until_containers_have_the_hook(cluster):
    original = cluster.read(CONF)
    cluster.write("/etc/slurm/plugstack.conf", "include plugstack.conf.d/*\n")
    cluster.write("/etc/slurm/plugstack.conf.d/pyxis.conf", "optional /usr/local/lib/slurm/spank_pyxis.so\n")
    (fstab,) = blocks("docs/scratch.md", "fstab")
    for check in (True, False):
        said = play(cluster, node_settings(), check, hosts=["gpu1"])["msg"]  # gpu2 would run the hook too
        assert "on gpu1, gpu2, pyxis runs the TaskProlog inside each container" in said
        assert fstab.splitlines()[0] in said
    assert (cluster.read(CONF), cluster.installed()) == (original, [])
    cluster.write("/etc/enroot/mounts.d/slurm-policy.fstab", fstab)
    result = play(cluster, node_settings())
    assert (result["failed"], "pyxis" in notices(result)) == (False, False)
    return result, fstab


@pytest.mark.only_on("24.11", "newest")
@pytest.mark.usually_on("newest")
def test_beside_pyxis_and_run_in_job(start):
    cluster = start_with_hooks(start, "PrologFlags=RunInJob")
    result, fstab = refuses_pyxis_until_containers_have_the_hook(cluster)
    assert "With PrologFlags=RunInJob, Slurm kills a node's background clean-up" in notices(result)

    job = submit(cluster, "-w gpu1 --gres=local:1", f"{FILL}; mkdir $TMPDIR/busy; {WHERE}; sleep 600")
    directory = f"/scratch/slurm-jobs/{job}"
    cluster.wait("its output", f"grep -qx 'gpu1 yes {directory}' /tmp/out.{job}")
    assert task_prolog_in_a_container(cluster, job, fstab) == ["SITE=yes", f"TMPDIR={directory}"]
    hook_alone = fstab.splitlines(True)[0]
    assert task_prolog_in_a_container(cluster, job, hook_alone, directory) == ["SITE=yes", "TMPDIR=/tmp"]
    assert task_prolog_in_a_container(cluster, "999", fstab, "/own") == ["SITE=yes"]

    # A mount keeps the epilog from finishing. The sandbox has no cgroups, so pkill does what Slurm would do with them.
    cluster.run(f"mount -t tmpfs busy {directory}/busy; scancel {job}", host="gpu1")
    assert reported(cluster, job) == [(job, "gpu1", "1")]
    cluster.await_job(job, "CANCELLED")
    cluster.wait("the clean-up to die", "! pkill -9 -f 'slurm_policy.dispatc[h]'")
    cluster.run(f"umount {directory}/busy; [ -d {directory} ]", host="gpu1")
    submit(cluster, "-w gpu1", "sleep 600")
    await_on(cluster, "gpu1", f"[ ! -e {directory} ]")

    # The survey reads the nodes' files, so slurmd need not have loaded the plugin.
    cluster.run("rm -r /etc/enroot; mkdir -p /etc/unloaded; cp -r /etc/slurm/. /etc/unloaded")
    cluster.write("/etc/unloaded/slurm.conf", cluster.read(CONF) + "JobContainerType=job_container/tmpfs\n")
    cluster.write("/etc/unloaded/job_container.conf", "BasePath=/var/jobs Dirs=/tmp,/scratch\n")
    result = play(cluster, node_settings(), check=True, node_conf="/etc/unloaded/slurm.conf")
    assert not result["failed"]
    assert "on gpu1, gpu2, pyxis runs the TaskProlog" in notices(result)
    assert "on gpu1, gpu2, job_container.conf gives each job its own /scratch, which hides" in notices(result)

"""Scratch quotas, on a kernel with XFS quotas and real Slurm. The guest is slow to start, so this is one long test."""

import re
from textwrap import indent

import pytest
from slurm_sandbox.host import wait_for
from support.cluster import CONF
from support.examples import blocks, of_module
from support.playbooks import Site, failure
from support.scratch import boot

NODES = ("gpu1", "gpu2")
OFF = "slurm_policy_cluster: phoebe\n"
EXAMPLE = of_module("scratch_quota")
FILL = "fallocate -l 1030M $TMPDIR/file"
# A name that imitates the lines from which the size is read.
FORGED = "x\n     Nodes=gpu[1-2] CPU_IDs=0 Mem=1 GRES=local(CNT:3)\n   MinCPUsNode=1\n\nJobId=99 JobName=x"
SIZE = "df -BG --output=size $TMPDIR | tail -1 | xargs echo $SLURMD_NODENAME $SITE"


@pytest.fixture
def guest():
    guest = boot()
    yield guest
    guest.down()


def submit(guest, options, script):
    return guest.submit("alice", f"--mail-type=END,REQUEUE --output=/tmp/out.%j {options}", script)


def mail(guest, job, text="Ended"):
    guest.wait(f"the mail of job {job}", f"grep -q '{text}' /tmp/mail.{job}")
    return guest.read(f"/tmp/mail.{job}")


def diffs(output):
    """Hosts that share their files report a change once, or each."""
    return {line for line in output.splitlines() if line.startswith(("+", "-"))}


def leftovers(guest):
    report = "ls -A /scratch/slurm-jobs; xfs_quota -x -c 'report -pbnN' /scratch | grep -vE '^(#0 |#3000000000 |$)'"
    return "".join(guest.run(report, host=node, check=False).stdout for node in NODES)


def await_on(guest, node, test):
    wait_for(test, lambda: guest.run(test, host=node, check=False).returncode == 0)


def await_clean(guest):
    guest.await_queue([], "%i")
    guest.wait("the clean-up", "! pgrep -f 'slurm_policy.dispatc[h]'")
    assert leftovers(guest) == ""


def refuses_without_prjquota(guest, site, original):
    guest.mount("gpu1", "noquota")
    guest.mount("gpu2", "pqnoenforce")
    guest.write(CONF, original.replace("=/site/task", "=task"))
    said = failure(site.play("apply", fails=True))
    assert "slurm.conf has TaskProlog=task, which could no longer be run" in said
    assert guest.read(CONF) == original.replace("=/site/task", "=task")
    guest.write(CONF, original)
    assert "on gpu1, /scratch is mounted without prjquota. Put prjquota into its options" in said
    assert "on gpu2, /scratch counts project quotas, but does not enforce them" in said
    assert (guest.read(CONF), guest.installed(), guest.installed("gpu2")) == (original, [], [])
    assert guest.run("srun -D/ printenv SITE", user="alice").stdout == "yes\n"


def switches_on_as_previewed(guest, site, original):
    for node in NODES:
        guest.mount(node, "prjquota")
        guest.run("xfs_quota -x -c 'limit -p bhard=7m 3000000000' /scratch", host=node)  # a project of the site's
    assert "gpu2 would lack the hooks" in failure(site.play("apply", "--limit", "ctl,gpu1", fails=True))
    skipped = ("--limit", "ctl,gpu1", "-e", '{"slurm_policy_skip_nodes": ["gpu[2-12]"]}')
    assert "+Prolog=/usr/local/lib/slurm-policy/Prolog" in site.play("apply", "--check", "--diff", *skipped)
    guest.run("scontrol update NodeName=gpu1 Comment='fan is \"loud\"'")
    output, preview = site.apply("--check", "--diff")
    assert "the GRES local offers 3 GB, but /scratch holds 2.9" in output
    assert "-epilog = /site/epilog  # ours\n" in output
    assert (guest.read(CONF), guest.installed(), guest.installed("gpu2")) == (original, [], [])
    applied, report = site.apply("--diff", "--tags", "scratch_quota")
    assert [report[part] for part in ("changes", "commands")] == [preview[part] for part in ("changes", "commands")]
    assert diffs(applied) == diffs(output)
    assert guest.read(CONF, "gpu2") == guest.read(CONF) != original
    assert re.findall(r"changed=(\d+)", site.play("apply")) == ["0"] * 4


def stops_a_job_at_the_hard_limit(guest):
    fill = "fallocate -l 1000M $TMPDIR/first; dd if=/dev/zero of=$TMPDIR/rest bs=1M"
    write = f"{fill}; du -cm $TMPDIR | tail -1; stat -fc %T $TMPDIR; df -Pk /scratch"
    full, under = submit(guest, "-w gpu1 --gres=local:1", write), submit(guest, f"--gres=local:1 -J '{FORGED}'", SIZE)
    assert mail(guest, full).splitlines() == [
        mail(guest, full).partition(", Scratch")[0] + ", Scratch quota used up (1.05 of 1 GB on gpu1)",
        f"Job {full} used up its scratch quota on gpu1: it held 1.05 GB, with a limit of 1 GB. Next time, ask for "
        "more, as in --gres=local:2.",
    ]
    output = guest.read(f"/tmp/out.{full}")
    assert "No space left on device" in output
    assert re.search(r"^107[56]\ttotal\nxfs\n", output, re.M), output
    assert int(output.split()[-3]) > 1500 * 1024  # the disk itself is far from full
    assert re.fullmatch(r"Slurm Job_id=.* Ended, Run time \S+, COMPLETED, ExitCode 0\n", mail(guest, under), re.S)
    assert guest.read(f"/tmp/out.{under}") == "gpu1 yes 1G\n"
    assert guest.run("sinfo -hN -n gpu1 -p gpu -O Comment:").stdout.startswith('fan is "loud" [scratch-quota ')
    log = [line for line in guest.read("/tmp/site.log").splitlines() if line.endswith(f" {full} gpu1")]
    assert log == [f"prolog 2 {full} gpu1", f"prolog 1 {full} gpu1", f"epilog {full} gpu1"]


def reports_the_right_nodes_and_tasks(guest):
    wide = submit(guest, "-N2 --gres=local:1", f"srun sh -c '[ $SLURMD_NODENAME = gpu1 ] || {FILL}'")
    assert mail(guest, wide).splitlines()[1:] == [f"{wide} on gpu2 of phoebe: 1.01 of 1 GB (at most 1.1)"]
    array = submit(guest, "-w gpu1 --gres=local:1 -a 1-3", f"[ $SLURM_ARRAY_TASK_ID = 2 ] || {FILL}")
    assert re.findall(r"^Job (\S+) used", mail(guest, array), re.M) == [f"{array}_1", f"{array}_3"]
    steps = f"srun --het-group=0,1 sh -c '{SIZE}'; srun --het-group=1 sh -c '{FILL}'"
    parts = submit(guest, "-w gpu1 --gres=local:2 : -w gpu2 --gres=local:1", steps)
    assert mail(guest, parts).splitlines()[1].startswith(f"{int(parts) + 1} on gpu2")
    assert sorted(guest.read(f"/tmp/out.{parts}").splitlines()) == ["gpu1 yes 2G", "gpu2 yes 1G"]
    whole, none = (
        submit(guest, "-w gpu2 --exclusive", "echo $TMPDIR; sleep 600"),
        submit(guest, "-w gpu1", "echo $TMPDIR"),
    )
    guest.wait("its output", f"grep -q slurm-jobs /tmp/out.{whole}")
    assert f" {3 * 1024**2} " in guest.run("xfs_quota -x -c 'report -pbnN' /scratch", host="gpu2").stdout
    never = submit(guest, "-H --gres=local:1", "true")
    guest.run(["scancel", never, whole])
    assert ("CANCELLED" in mail(guest, never), mail(guest, none).count("\n")) == (True, 1)
    assert guest.read(f"/tmp/out.{none}") == "/tmp\n"


def notes_a_peak_and_tells_runs_apart(guest):
    job = submit(guest, "-w gpu2 --gres=local:1", f'[ -n "$SLURM_RESTART_COUNT" ] || {{ {FILL}; sleep 600; }}; {SIZE}')
    await_on(guest, "gpu2", f"grep -q 'peak.: 10' /var/lib/slurm-policy/scratch/gpu2/{job}.*json")
    guest.run(f"rm /scratch/slurm-jobs/{job}/file", host="gpu2")
    guest.run(["scontrol", "requeue", job])
    assert f"{job} on gpu2" in mail(guest, job, "Requeued")
    return job


def cleans_up_what_users_and_crashes_leave(guest):
    guest.run("mkdir -p /scratch/keep; echo precious >/scratch/keep/file", host="gpu1")
    # What a crash leaves on a node that has lost its records too.
    crash = "mkdir /scratch/slurm-jobs/777; xfs_quota -xc 'project -s -p /scratch/slurm-jobs/777 3000000005' -c"
    guest.run(f"{crash} 'limit -p bhard=1g 3000000005' /scratch; touch /scratch/slurm-jobs/777/file", host="gpu1")
    deep = "import os\nfor _ in range(1200): os.mkdir('d'); os.chdir('d')"
    script = (
        f'cd $TMPDIR; ln -s /scratch/keep link; mkdir -p shut/in mount; chmod 0 shut; python3 -c "{deep}"; echo done'
    )
    job = submit(guest, "-w gpu1 --gres=local:1", f"{script}; sleep 600")
    guest.wait("its tree", f"grep -q done /tmp/out.{job}")
    guest.run(f"mount --bind /scratch/keep /scratch/slurm-jobs/{job}/mount; scancel {job}", host="gpu1")
    mail(guest, job)
    guest.await_job(job, "CANCELLED")
    await_on(guest, "gpu1", f"! find /scratch/slurm-jobs -mindepth 2 -maxdepth 2 | grep -v {job}/mount")
    guest.run(f"umount /scratch/slurm-jobs/{job}/mount", host="gpu1")
    assert guest.read("/scratch/keep/file", "gpu1") == "precious\n"


def reverts_once_its_jobs_have_ended(guest, site, original):
    job = submit(guest, "-w gpu1 --gres=local:1", f"{FILL}; echo done; sleep 600")
    guest.wait("its file", f"grep -q done /tmp/out.{job}")
    site.declare(OFF)
    (site.folder / "inventory/host_vars/gpu2.yml").unlink()
    assert f"stay for the jobs {job}." in site.play("apply")
    assert guest.run("srun -D/ --gres=local:1 printenv TMPDIR SITE", user="alice").stdout == "/tmp\nyes\n"
    guest.run(f"touch /tmp/fail-epilog; scancel {job}")
    assert "used up its scratch quota" in mail(guest, job)
    guest.wait("the site's epilog to drain the node", "sinfo -hR | grep -q 'Epilog error.*gpu1'")
    await_clean(guest)
    guest.run("rm /tmp/fail-epilog; scontrol update NodeName=gpu1 State=RESUME")
    site.play("apply")
    assert [(guest.read(CONF, host), guest.installed(host)) for host in ("ctl", "gpu2")] == [(original, [])] * 2
    assert guest.run("sinfo -hN -p gpu -O Comment:").stdout.replace("(null)", "").split() == ["fan", "is", '"loud"']
    assert guest.run("srun -D/ -N2 printenv SITE", user="alice").stdout == "yes\nyes\n"
    assert " 7168 " in guest.run("xfs_quota -x -c 'report -pbnN' /scratch", host="gpu1").stdout


def installs_on_an_images_host(guest, site):
    (site.folder / "image.yml").write_text(f"- hosts: gpu2\n  gather_facts: false\n  tasks:{indent(EXAMPLE, '    ')}")
    assert "changed=1" in site.play("image.yml")
    assert '"default_gb": 10' in guest.read("/etc/slurm-policy/nodes/DEFAULT.json", "gpu2")


def test_from_a_request_to_a_line_in_the_mail(guest, tmp_path):
    site, original = Site(tmp_path / "site", guest.inventory.read_text()), guest.read(CONF)
    site.declare(OFF + blocks("docs/scratch.md", "yaml")[0].replace("}", ", sample_seconds: 2}"))
    own = "{path: /scratch/, hard_margin_percent: 10, sample_seconds: 2, mail_template: mail.j2}"
    (site.folder / "inventory/host_vars").mkdir()
    (site.folder / "inventory/host_vars/gpu2.yml").write_text(f"slurm_policy_scratch: {own}")
    text = "{{ job }} on {{ node }} of {{ cluster }}: {{ used_gb }} of {{ limit_gb }} GB (at most {{ hard_gb }})"
    (site.folder / "mail.j2").write_text(text)

    refuses_without_prjquota(guest, site, original)
    switches_on_as_previewed(guest, site, original)
    stops_a_job_at_the_hard_limit(guest)
    await_clean(guest)
    reports_the_right_nodes_and_tasks(guest)
    requeued = notes_a_peak_and_tells_runs_apart(guest)
    guest.wait("its old directory to go", f"! squeue -h -j {requeued} -t COMPLETING | grep -q .")
    guest.wait("gpu1's janitor to end", "! pgrep -f 'slurm_policy.dispatc[h]'")
    cleans_up_what_users_and_crashes_leave(guest)
    guest.run(f"scontrol update JobId={requeued} StartTime=now")
    assert mail(guest, requeued).count(" on gpu2 of phoebe") == 1
    assert guest.read(f"/tmp/out.{requeued}") == "gpu2 yes 1G\n"
    await_clean(guest)
    reverts_once_its_jobs_have_ended(guest, site, original)
    installs_on_an_images_host(guest, site)

"""Scratch quotas, on a kernel with XFS quotas and real Slurm.

The guest is slow, so this is one long test, and what needs no XFS is in test_scratch_hooks.py.
"""

import os
import re
from pathlib import Path
from textwrap import indent

import pytest
from support.cluster import CONF
from support.examples import blocks, of_module
from support.playbooks import Site, failure
from support.scratch import await_idle, await_on, boot, mail, submit

NODES = ("gpu1", "gpu2")
OFF = "slurm_policy_cluster: phoebe\n"
EXAMPLE = of_module("scratch_quota")
FILL = "fallocate -l 1030M $TMPDIR/file"
SIZE = "df -BG --output=size $TMPDIR | tail -1 | xargs echo $SLURMD_NODENAME $SITE"


@pytest.fixture
def guest():
    guest = boot()
    yield guest
    guest.down()


def diffs(output):
    """Hosts that share their files report a change once, or each."""
    return {line for line in output.splitlines() if line.startswith(("+", "-"))}


def leftovers(guest):
    report = "ls -A /scratch/slurm-jobs; xfs_quota -x -c 'report -pbnN' /scratch | grep -vE '^(#0 |#3000000000 |$)'"
    return "".join(guest.run(report, host=node, check=False).stdout for node in NODES)


def await_clean(guest):
    await_idle(guest)
    assert leftovers(guest) == ""


def runs_confined(guest):
    """test_confinement.py has the details."""
    first = (guest.folder / "ctl.stat").read_text().split()[0]
    (kernel,) = Path(f"/proc/{first}/task/{first}/children").read_text().split()
    assert os.readlink(f"/proc/{kernel}/exe").endswith("/linux.uml")
    assert os.readlink(f"/proc/{kernel}/ns/pid") != os.readlink("/proc/self/ns/pid")
    assert os.getpriority(os.PRIO_PROCESS, int(kernel)) == os.nice(0)
    assert f"{guest.folder}/memory/" in Path(f"/proc/{kernel}/maps").read_text()
    assert os.statvfs(f"/proc/{kernel}/root/usr").f_flag & os.ST_RDONLY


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
    full, under = submit(guest, "-w gpu1 --gres=local:1", write), submit(guest, "-w gpu1 --gres=local:1", SIZE)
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


def notes_a_peak_and_tells_runs_apart(guest):
    job = submit(guest, "-w gpu2 --gres=local:1", f'[ -n "$SLURM_RESTART_COUNT" ] || {{ {FILL}; sleep 600; }}; {SIZE}')
    await_on(guest, "gpu2", f"grep -q 'peak.: 10' /var/lib/slurm-policy/scratch/gpu2/{job}.*json")
    guest.run(f"rm /scratch/slurm-jobs/{job}/file", host="gpu2")
    guest.run(["scontrol", "requeue", job])
    assert f"{job} on gpu2 of phoebe: 1.01 of 1 GB (at most 1.1)" in mail(guest, job, "Requeued").splitlines()
    return job


def cleans_up_what_users_and_crashes_leave(guest):
    guest.run("mkdir -p /scratch/keep; echo precious >/scratch/keep/file", host="gpu1")
    # What a crash leaves on a node that has lost its records too.
    crash = "mkdir /scratch/slurm-jobs/777; xfs_quota -xc 'project -s -p /scratch/slurm-jobs/777 3000000005' -c"
    guest.run(f"{crash} 'limit -p bhard=1g 3000000005' /scratch; touch /scratch/slurm-jobs/777/file", host="gpu1")
    guest.run("mkdir /scratch/slurm-jobs/778; echo own >/scratch/slurm-jobs/778/file", host="gpu1")  # the site's
    deep = "import os\nfor _ in range(1200): os.mkdir('d'); os.chdir('d')"
    script = (
        f'cd $TMPDIR; ln -s /scratch/keep link; mkdir -p shut/in mount; chmod 0 shut; python3 -c "{deep}"; echo done'
    )
    job = submit(guest, "-w gpu1 --gres=local:1", f"{script}; sleep 600")
    guest.wait("its tree", f"grep -q done /tmp/out.{job}")
    guest.run(f"mount --bind /scratch/keep /scratch/slurm-jobs/{job}/mount; scancel {job}", host="gpu1")
    mail(guest, job)
    guest.wait("its epilog", f"squeue -h -t all -j {job} -o %T | grep -qx CANCELLED")
    await_on(guest, "gpu1", f"! find /scratch/slurm-jobs -mindepth 2 -maxdepth 2 | grep -vE '/({job}/mount|778/file)$'")
    guest.run(f"umount /scratch/slurm-jobs/{job}/mount", host="gpu1")
    assert guest.read("/scratch/keep/file", "gpu1") == "precious\n"
    assert guest.run("cat /scratch/slurm-jobs/778/file; rm -r /scratch/slurm-jobs/778", host="gpu1").stdout == "own\n"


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

    runs_confined(guest)
    refuses_without_prjquota(guest, site, original)
    switches_on_as_previewed(guest, site, original)
    stops_a_job_at_the_hard_limit(guest)
    await_clean(guest)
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

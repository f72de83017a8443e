"""Scratch quotas, on a kernel with XFS quotas and real Slurm.

The guest is slow, so this is one long test, and what needs no XFS is in test_scratch_hooks.py.
"""

import re
from textwrap import indent

import pytest
from support.cluster import CONF, notices
from support.examples import of_module
from support.playbooks import Site
from support.scratch import await_idle, await_on, mail, running_guest, submit
from support.scratch_hooks import NODES, node_settings, play

SETTINGS = node_settings(sample_seconds=2)
EXAMPLE = of_module("scratch_quota")
FILL = "fallocate -l 1030M $TMPDIR/file"
SIZE = "df -BG --output=size $TMPDIR | tail -1 | xargs echo $SLURMD_NODENAME $SITE"


@pytest.fixture
def guest(version):
    with running_guest(version) as guest:
        yield guest


def leftovers(guest):
    report = "ls -A /scratch/slurm-jobs; xfs_quota -x -c 'report -pbnN' /scratch | grep -vE '^(#0 |#3000000000 |$)'"
    return "".join(guest.run(report, host=node, check=False).stdout for node in NODES)


def await_clean(guest):
    await_idle(guest)
    assert leftovers(guest) == ""


def refuses_without_prjquota(guest, original):
    guest.mount("gpu1", "noquota")
    guest.mount("gpu2", "pqnoenforce")
    said = play(guest, SETTINGS)["msg"]
    assert "on gpu1, /scratch is mounted without prjquota. Put prjquota into its options" in said
    assert "on gpu2, /scratch counts project quotas, but does not enforce them" in said
    assert (guest.read(CONF), guest.installed()) == (original, [])


def switches_on(guest):
    for node in NODES:
        guest.mount(node, "prjquota")
        guest.run("xfs_quota -x -c 'limit -p bhard=7m 3000000000' /scratch", host=node)  # a project of the site's
    guest.run("scontrol update NodeName=gpu1 Comment='fan is \"loud\"'")
    assert "the GRES local offers 3 GB, but /scratch holds 2.9" in notices(play(guest, SETTINGS))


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
    guest.run(["scontrol", "requeuehold", job])  # or it starts again after two minutes, whatever the test is at
    assert "on gpu2: it held 1.01 GB, with a limit of 1 GB" in mail(guest, job, "Requeued")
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


def reverts(guest, original):
    assert not play(guest, None)["failed"]
    assert (guest.read(CONF), guest.installed()) == (original, [])
    assert guest.run("ls -A /scratch", host="gpu2").stdout == ""
    assert guest.run("sinfo -hN -p gpu -O Comment:").stdout.replace("(null)", "").split() == ["fan", "is", '"loud"']
    assert " 7168 " in guest.run("xfs_quota -x -c 'report -pbnN' /scratch", host="gpu1").stdout


def installs_on_an_images_host(guest, site):
    (site.folder / "image.yml").write_text(f"- hosts: gpu2\n  gather_facts: false\n  tasks:{indent(EXAMPLE, '    ')}")
    assert "changed=1" in site.play("image.yml")
    assert '"default_gb": 10' in guest.read("/etc/slurm-policy/nodes/DEFAULT.json", "gpu2")


@pytest.mark.one_version
def test_from_a_request_to_a_line_in_the_mail(guest, tmp_path):
    original = guest.read(CONF)
    guest.run("umount --lazy /etc /usr/local /var/lib", host="gpu2")  # it shares the controller's, as gpu1 does
    refuses_without_prjquota(guest, original)
    switches_on(guest)
    stops_a_job_at_the_hard_limit(guest)
    await_clean(guest)
    requeued = notes_a_peak_and_tells_runs_apart(guest)
    guest.wait("its old directory to go", f"! squeue -h -j {requeued} -t COMPLETING | grep -q .")
    guest.wait("gpu1's janitor to end", "! pgrep -f 'slurm_policy.dispatc[h]'")
    cleans_up_what_users_and_crashes_leave(guest)
    guest.run(f"scontrol release {requeued}; scontrol update JobId={requeued} StartTime=now")
    assert mail(guest, requeued).count(" quota on gpu2:") == 1
    assert guest.read(f"/tmp/out.{requeued}") == "gpu2 yes 1G\n"
    await_clean(guest)
    reverts(guest, original)
    installs_on_an_images_host(guest, Site(tmp_path, guest.inventory.read_text()))

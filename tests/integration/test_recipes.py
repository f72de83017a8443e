"""Each recipe as it is printed, but for its year, which must be this side of the clock."""

from datetime import date

import pytest
from support.checkout import FIRST_RELEASE, repository
from support.cluster import ROOT
from support.walk_through import Step, rehearse, steps_of

RECIPES = sorted(path.stem for path in ROOT.glob("docs/recipes/*.md") if path.stem != "README")
NEXT_YEAR = str(date.today().year + 1)

STATE = """(
    sacctmgr -nP show qos format=Name,Flags,MaxWall,MaxTRESPU,GrpTRESMins
    sacctmgr -nP show assoc format=Account,User,Partition,Share,QOS,DefaultQOS,MaxJobs,MaxSubmit,GrpSubmit,GrpTRES
    sacctmgr -nP show user format=User,DefaultAccount
    sacctmgr -nP show account withcoord format=Account,Coordinators
    scontrol show reservation
    sudo sh -c 'cat /etc/slurm/slurm.conf; ls /etc/slurm'
) | sort"""
NOTE_STATE = f"{STATE} >$SAVED/state"
SUBMIT = "sbatch --chdir=/tmp --wrap='sleep 900'"

EVENTS = {
    "bob's job starts": f"sudo -u bob {SUBMIT}; await 'squeue -ht R | grep -q .'",
    "all jobs end": "scancel -u bob; await '! (squeue -h; sacct -nXa -s R,PD) | grep -q .'",
    "gpu2 leaves the shared partitions": f"""
        sudo sed -i '/^PartitionName/s/gpu.1-2./gpu1/' /etc/slurm/slurm.conf; scontrol reconfigure
        await '[ $(sinfo -hp gpu -o %N) = gpu1 ]'; {NOTE_STATE}""",
    "a node fails under a job of alice": f"""
        sudo -u alice {SUBMIT} --no-requeue --nodelist=gpu1 --cpus-per-task=16
        await 'sacct -nXa -o ElapsedRaw | grep -qE "[2-9]|[0-9]{{2}}"'
        scontrol update NodeName=gpu1 State=DOWN Reason=test
        await 'sacct -nXa -o State | grep -q NODE_FAIL'; await 'sshare -hPo RawUsage -A physics | grep -qvx 0'""",
    "alice holds two GPUs and asks for a third": f"""
        sudo -u alice {SUBMIT} --gres=gpu:2; await 'squeue -ht R | grep -q .'
        sudo -u alice {SUBMIT} --gres=gpu:1; await 'squeue -ho %r | grep -q QOSMaxGRESPerUser'""",
    "job 2 starts": "await '[ $(squeue -hj 2 -o %T) = RUNNING ]'",
    # slurmdbd notes only the second of a change, and one by root in a run's last second counts as part of that run.
    "somebody raises the shares of physics by hand": """
        ended=$(date +%s); await '[ $(date +%s) -gt $((ended + 1)) ]'
        sacctmgr -i modify account physics set Fairshare=500""",
    "rhea gets an inventory": """
        mkdir rhea; cp "$($SANDBOX up --name rhea --cluster rhea --slurm $VERSION)" rhea/hosts""",
    "rhea has the Lee lab": """
        [ "$($SANDBOX exec --name rhea sacctmgr -nP show assoc user=carol format=Cluster,Account)" = 'rhea|lee' ]""",
    # The database and StateSaveLocation go into a sandbox with the newest release, whose daemons convert them.
    "Slurm is upgraded": """
        sudo pkill -x 'slurmctld(-wlm)?'; await '! sudo pgrep ^slurmctld'
        sudo mariadb-dump --add-drop-database --databases slurm_acct_db >$SAVED/database.sql
        sudo tar -C /var/spool -c slurmctld >$SAVED/state.tar
        before=$(sinfo --version)
        $SANDBOX down --name $REHEARSAL; $SANDBOX up --name $REHEARSAL --slurm newest --systemd
        sudo systemctl stop slurmctld slurmdbd
        sudo mariadb <$SAVED/database.sql
        sudo sh -c 'cd /var/spool; rm -r slurmctld; tar -x' <$SAVED/state.tar
        sudo systemctl start slurmdbd; await 'sacctmgr show cluster'
        sudo systemctl start slurmctld; await 'scontrol ping'
        [ "$(sinfo --version)" != "$before" ]""",
    "the cluster is managed with 0.1.0": f"""
        echo 'collections: [{{name: "file://{ROOT}", type: git, version: "{FIRST_RELEASE}"}}]' >requirements.yml
        git add . && git commit -m "Pin the collection"
        ansible-galaxy collection install --force --requirements-file requirements.yml
        sudo rm -r /var/spool/slurmctld/slurm-policy
        ANSIBLE_STDOUT_CALLBACK=default ansible-playbook hpc_policy.slurm.apply""",
}


def page(name):
    return (ROOT / f"docs/recipes/{name}.md").read_text().replace("2027", NEXT_YEAR)


@pytest.mark.usually_on("newest")
@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_and_its_undoing(version, tmp_path, name, monkeypatch):
    assert f"({name}.md)" in page("README")
    text, start = page(name), steps_of(page("README"))
    monkeypatch.setenv("VERSION", version)
    if name == "upgrade-slurm":
        version = "24.11"  # the oldest here from which the newest can upgrade
    if name == "upgrade-collection":
        source = repository(tmp_path / "source")
        text = text.replace("https://git.example.org/hpc/hpc_policy.slurm.git", f"file://{source}")
        text = text.replace("COMMIT", "HEAD")
    recipe = steps_of(text, EVENTS)
    if name == "change-window":  # it brings its own starting policy
        start, recipe = recipe[:1], recipe[1:]
    assert len([step for step in recipe if step.says]) > 0
    steps = [*start, Step(NOTE_STATE), *recipe, Step(f"{STATE} | diff $SAVED/state -")]
    rehearse(steps, version, tmp_path, "--systemd" if name == "restore" else "")

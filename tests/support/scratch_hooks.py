"""Scratch quotas on an ordinary sandbox, whose kernel lacks XFS quotas. Slurm and the hooks are real.

In a copy of the programs, the calls that need XFS are replaced: a project uses what its files claim to
hold, and no limit is enforced. test_scratch.py has the real XFS.
"""

import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from slurm_sandbox.config import with_local_gres

from plugins.module_utils._features.scratch.programs.mail_text import usual_text
from plugins.module_utils._features.scratch.settings import VARIABLE

from .cluster import CONF
from .scratch import SITE_LINES, add_site_hooks

NODES = ("gpu1", "gpu2")
WITHOUT_XFS = """
def mount_of(path):
    return Mount("/", "xfs", ["prjquota"])

def confine(*arguments):
    pass

def quotas(mount, *first):
    import glob
    try:
        from .directories import noted_directories
    except ImportError:  # the first release
        from .records import records as noted_directories
    sizes = {one.project: map(os.path.getsize, glob.glob(f"{one.directory}/file")) for one in noted_directories()}
    return {project: Quota(sum(found) // 1024) for project, found in sizes.items()}
"""
_CALL = """
import json, sys
from module_utils._model.errors import PolicyError
options, check_mode = json.load(sys.stdin)
try:
    from module_utils._features.installers import PROGRAMS
except ImportError:  # the first release
    from module_utils._model.settings import Settings
    from module_utils._run.hosts import scratch_by_hand
    del options["state"]
    work = lambda: scratch_by_hand(options, Settings.of({}), check_mode)
else:
    from module_utils._features.scratch.install.by_hand import by_hand
    from module_utils._host.this_host import ThisHost
    from module_utils._run.look import look
    from module_utils._run.hosts import follow
    from module_utils._slurm.runner import Runner
    module = follow if "stage" in options else by_hand
    here = ThisHost(Runner(None, 600), PROGRAMS)
    work = lambda: look(options) if "order" in options else module(options, here, check_mode)
try:
    print(json.dumps(work()))
except PolicyError as error:
    print(json.dumps({"failed": True, "msg": str(error)}))
"""


def start_with_hooks(start, *settings):
    """A cluster with the site's hooks, where each node has its own /scratch."""
    cluster = start(settings=[*with_local_gres(3), "MailProg=/site/mail", *SITE_LINES.splitlines(), *settings])
    cluster.add_engine()
    cluster.run(
        "cat >>/engine/module_utils/_features/scratch/programs/xfs.py; mkdir -m 755 /scratch", stdin=WITHOUT_XFS
    )
    for node in NODES:
        cluster.run("mount -t tmpfs -o mode=755,size=4g scratch /scratch", host=node)
    add_site_hooks(cluster)
    cluster.sacctmgr("add account physics", "add user alice account=physics")
    return cluster


def leave_out_xfs(site):
    """The same for runs of Ansible: the site's link goes to a copy of the release that it uses."""
    copy = Path(tempfile.mkdtemp(prefix=".without-xfs-", dir=site.folder))
    for name in ("plugins", "roles", "playbooks", "meta"):
        shutil.copytree(site.checkout / name, copy / name)
    shutil.copy(site.checkout / "galaxy.yml", copy)
    (program,) = copy.rglob("xfs.py")
    program.write_text(program.read_text() + WITHOUT_XFS)
    site.use(copy)


@dataclass(frozen=True)
class Modules:
    """Runs host_look, host_files or scratch_quota on a host, without Ansible."""

    cluster: object
    check: bool = False
    engine: str = "/engine"
    conf: str = CONF

    def run(self, host, options):
        python = ["env", f"PYTHONPATH={self.engine}", f"SLURM_CONF={self.conf}", "python3", "-c", _CALL]
        return json.loads(self.cluster.run(python, host=host, stdin=json.dumps([options, self.check])).stdout)


def by_hand(cluster, settings, **options):
    """The module scratch_quota on gpu1. None takes the files away."""
    given = {"state": "present", **settings} if settings else {"state": "absent"}
    return Modules(cluster, **options).run("gpu1", given)


def node_settings(**given):
    return VARIABLE.with_defaults({"path": "/scratch", "sample_seconds": 1, **given})


def play(cluster, settings, check=False, **more):
    """The role's steps without Ansible. None switches scratch quotas off. Gives the result of the plan.

    `more` has settings of the run. It may also have the nodes' `node_conf`, those that are `reached`, and the `hosts`
    that have the variable.
    """
    modules = Modules(cluster, check, conf=more.pop("node_conf", CONF))
    reached, hosts = more.pop("reached", NODES), more.pop("hosts", NODES)
    groups = [{"hosts": hosts, "settings": {**settings, "text": usual_text("local")}}] if settings else []

    def engine(**request):
        request.update(check_mode=check, parts=["scratch_quota"])
        return cluster.engine(
            {"policy": {"scratch_groups": groups}, "settings": {"cluster": "phoebe", **more}, "request": request}
        )

    def follow(stage, source, **more):
        results = {
            node: modules.run(node, {"stage": stage, "source": source, "host": node, "backup": False, **more})
            for node in reached
        }
        assert not [result for result in results.values() if result.get("failed")]
        return results

    surveys = follow("survey", engine()["survey"])
    result = engine(survey={node: found["survey"] for node, found in surveys.items()})
    if result["failed"] or check:
        return result
    installed = follow("install", result["hosts"]["files"], conf=result["hosts"]["conf"])
    if "paused" in result:
        resumed = engine(resume=result["paused"])
        assert not resumed["failed"], resumed["msg"]
    if any(found["removes"] for found in installed.values()):
        follow("remove", result["hosts"]["files"])
    return result

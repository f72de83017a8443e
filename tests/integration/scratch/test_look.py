"""From one look at a node, the control node tells the same as the module that would install the node's files."""

import pytest
from slurm_sandbox.config import OWN_FILES
from support.cluster import CONF
from support.scratch_hooks import Modules, node_settings, play, start_with_hooks

from plugins.module_utils._features.scratch.programs.mail_text import usual_text
from plugins.module_utils._host.plan.visit import Visit
from plugins.module_utils._preview.host_work import host_work

LIBRARY = "/usr/local/lib/slurm-policy"
SETTINGS = "/etc/slurm-policy/nodes/gpu2.json"
HAND_EDITS = [
    f"echo >>{LIBRARY}/Prolog",
    f"chmod 644 {LIBRARY}/Epilog",
    f"rm {LIBRARY}/TaskProlog",
    f"echo >>{LIBRARY}/slurm_policy/scratch/janitor.py",
    f"rm {LIBRARY}/slurm_policy/dispatch.py",
    f"touch {LIBRARY}/slurm_policy/scratch/records.py",  # of the first release
    f"sed -i s/local/other/ {SETTINGS}",
    f"echo damaged >{SETTINGS}",
    f"rm -r {LIBRARY}",
]


def verdicts(cluster, settings):
    """Whether gpu2 has work: by the look, and by the module."""
    modules = Modules(cluster, check=True)
    groups = [{"hosts": ["gpu1", "gpu2"], "settings": {**settings, "text": usual_text("local")}}] if settings else []

    def preview(**request):
        request.update(check_mode=True, parts=["scratch_quota"], play={"hosts": ["ctl", "gpu2"]})
        given = {"cluster": "phoebe", "skip_nodes": ["gpu1"]}
        return cluster.engine({"policy": {"scratch_groups": groups}, "settings": given, "request": request})

    result = preview()
    look = modules.run("gpu2", {"order": result["hosts"]["look"], "host": "gpu2"})
    if "survey" in result:
        result = preview(survey={"gpu2": look["survey"]})
    visit = Visit(**result["hosts"])
    options = {"stage": "install", "source": visit.files, "conf": visit.conf, "host": "gpu2", "backup": False}
    return host_work(visit, {"gpu2": look["look"]}, []).hosts == ["gpu2"], modules.run("gpu2", options)["changed"]


@pytest.mark.one_version
def test_every_hand_edit_is_seen_and_a_node_that_missed_the_removal_has_work(start):
    cluster = start_with_hooks(start)
    cluster.run(OWN_FILES, host="gpu2")
    settings = node_settings()
    assert verdicts(cluster, settings) == (True, True)
    play(cluster, settings)
    cluster.run(f"tar -cPf /tmp/right.tar {LIBRARY} {SETTINGS}", host="gpu2")
    for edit in HAND_EDITS:
        cluster.run(edit, host="gpu2")
        assert verdicts(cluster, settings) == (True, True), edit
        cluster.run(f"rm -rf {LIBRARY}; tar -xPf /tmp/right.tar", host="gpu2")
    cluster.write("/etc/slurm-policy/nodes/inventory.json", '{"format": 3, "rack": 7}', "gpu2")  # the site's own
    assert verdicts(cluster, settings) == (False, False)
    assert verdicts(cluster, node_settings(sample_seconds=5)) == (True, True)

    play(cluster, None, reached=["gpu1"])
    cluster.write(CONF, cluster.read(CONF), "gpu2")
    assert verdicts(cluster, None) == (True, True)
    cluster.run(f"rm -r {LIBRARY} {SETTINGS}", host="gpu2")
    assert verdicts(cluster, None) == (False, False)

"""The commands of the example pipelines, in the order of a change's life."""

import re
import shutil
import sys

import pytest
import yaml
from support.checkout import repository
from support.cluster import ROOT
from support.examples import blocks

EXAMPLES = ROOT / "docs/examples/pipelines"


def pipeline_of(system):
    return yaml.safe_load((EXAMPLES / f"{system}.yml").read_text())


def commands(system, job):
    pipeline = pipeline_of(system)
    if system == "gitlab":
        return "\n".join([*pipeline["default"]["before_script"], *pipeline[job]["script"]])
    return "\n".join(step["run"] for step in pipeline["jobs"][job]["steps"] if "run" in step)


@pytest.mark.parametrize(("version", "system"), [("newest", "gitlab"), ("24.11", "github")])
def test_a_change_from_the_push_to_the_nightly_check(cluster, site, tmp_path_factory, system):
    folder, source = site.folder, repository(tmp_path_factory.mktemp("source") / "slurm")
    shutil.rmtree(folder / ".collections")
    shutil.copytree(EXAMPLES / "ci", folder / "ci")
    (folder / ".venv").symlink_to(sys.prefix)
    pinned = blocks("docs/pipelines.md", "yaml")[0].replace("COMMIT", "HEAD")
    (folder / "requirements.yml").write_text(re.sub(r'https://[^"]*', f"file://{source}", pinned))
    site.env.update(GITHUB_OUTPUT="output", GITHUB_STEP_SUMMARY="summary", NUMBER="7")
    site.env.update(pipeline_of(system)["env" if system == "github" else "variables"])

    def job(name, fails=False):
        return site.run(["bash", "-ec", f'gh() {{ cp "$5" "comment-$3"; }}\n{commands(system, name)}'], fails)

    site.declare("slurm_policy_cluster: phoebe\nslurm_policy_qos: {q: {priority: 1}}")
    job("validate")
    job("plan")
    assert "| QOS q |" in (folder / ("comment-7" if system == "github" else "report/plan.md")).read_text()
    if system == "github":
        site.env["PLAN_ID"] = (folder / "output").read_text().strip().removeprefix("id=")
    cluster.sacctmgr("add qos q")
    assert "not the reviewed plan-" in job("apply", fails=True)
    cluster.sacctmgr("delete qos q")
    assert job("apply").endswith("The plan is applied.\n")
    assert cluster.show("qos q format=Priority") == ["1"]
    cluster.sacctmgr("modify qos q set Priority=2")
    assert "Changed by hand" in job("drift", fails=True)

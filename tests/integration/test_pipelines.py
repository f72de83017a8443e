"""The commands of the example pipelines, in the order of a change's life."""

import re
import shutil
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from slurm_sandbox.host import require
from support.checkout import released, repository
from support.cluster import ROOT
from support.examples import blocks

EXAMPLES = "docs/examples/pipelines"
SERVICES = 'gh() { cp "$5" "comment-$3"; }'  # stands in for the program that talks to GitHub


class Registry(BaseHTTPRequestHandler):
    """Stands in for GitLab's package registry, which sends a download on to its object storage."""

    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        self.server.stored = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(201)

    def do_GET(self):
        if self.path == "/storage":
            self.answer(200, self.server.stored)
        else:
            self.answer(302)

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Location", "/storage")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def registry():
    require({"curl": "curl"})
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/view.json"
        server.shutdown()


class Pipeline:
    def __init__(self, site, system, examples, source):
        self.site, self.system, folder = site, system, site.folder
        self.jobs = yaml.safe_load((examples / f"{system}.yml").read_text())
        shutil.rmtree(folder / ".collections")
        shutil.copytree(examples / "ci", folder / "ci")
        (folder / ".venv").symlink_to(sys.prefix)
        pinned = blocks("docs/pipelines.md", "yaml")[0].replace("COMMIT", "HEAD")
        (folder / "requirements.yml").write_text(re.sub(r'https://[^"]*', f"file://{repository(source)}", pinned))
        site.env.update(GITHUB_OUTPUT="output", GITHUB_STEP_SUMMARY="summary", NUMBER="7")
        site.env.update(self.jobs["env" if system == "github" else "variables"])

    def run(self, name, fails=False, part="script"):
        if self.system == "gitlab":
            lines = [*self.jobs["default"]["before_script"], *self.jobs[name][part]]
        else:
            lines = [step["run"] for step in self.jobs["jobs"][name]["steps"] if "run" in step]
        return self.site.run(["bash", "-ec", "\n".join([SERVICES, *lines])], fails)

    def plan(self):
        """What the merge request shows."""
        self.run("plan")
        folder = self.site.folder
        if self.system == "gitlab":
            kept = self.jobs["plan"]["artifacts"]["paths"]
            assert [path for path in kept if not (folder / path).is_file()] == []
        if self.system == "github":
            self.site.env["PLAN_ID"] = (folder / "output").read_text().split()[-1].removeprefix("id=")
        return (folder / ("comment-7" if self.system == "github" else "report/plan.md")).read_text()

    def capture_after_apply(self):
        return self.run("capture") if self.system == "github" else self.run("apply", part="after_script")


@contextmanager
def out_of_reach(site):
    hosts = site.folder / "inventory/hosts"
    text = hosts.read_text()
    hosts.write_text("[slurm_controller]\nctl ansible_ssh_executable=/bin/false\n")
    yield
    hosts.write_text(text)


@pytest.mark.parametrize(("version", "system"), [("newest", "gitlab"), ("24.11", "github")])
def test_a_change_from_the_push_to_the_nightly_check(cluster, site, tmp_path_factory, system, registry):
    pipeline = Pipeline(site, system, ROOT / EXAMPLES, tmp_path_factory.mktemp("source") / "slurm")
    site.env.update(VIEW_URL=registry, no_proxy="127.0.0.1")
    site.declare("slurm_policy_cluster: phoebe")
    pipeline.run("capture")
    site.declare("slurm_policy_cluster: phoebe\nslurm_policy_qos: {q: {priority: 1}}")
    with out_of_reach(site):
        pipeline.run("validate")
        assert "| QOS q |" in pipeline.plan()
    cluster.sacctmgr("add qos q")
    assert "not the reviewed plan-" in pipeline.run("apply", fails=True)
    cluster.sacctmgr("delete qos q")
    assert pipeline.run("apply").endswith("The plan is applied.\n")
    assert cluster.show("qos q format=Priority") == ["1"]
    pipeline.capture_after_apply()
    with out_of_reach(site):
        assert "no changes" in pipeline.plan()
    cluster.sacctmgr("modify qos q set Priority=2")
    for job in ("due", "drift"):
        assert "Changed by hand" in pipeline.run(job, fails=True)
    assert cluster.show("qos q format=Priority") == ["2"]


@pytest.mark.parametrize(("version", "system"), [("newest", "github"), ("24.11", "gitlab")])
def test_a_pipeline_that_was_copied_from_the_first_release(cluster, site, tmp_path_factory, system):
    folder = tmp_path_factory.mktemp("source")
    pipeline = Pipeline(site, system, released(folder / "old") / EXAMPLES, folder / "slurm")
    site.declare("slurm_policy_cluster: phoebe\nslurm_policy_qos: {q: {priority: 1}}")
    assert "| QOS q |" in pipeline.plan()
    pipeline.run("apply")
    assert cluster.show("qos q format=Priority") == ["1"]

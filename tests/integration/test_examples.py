"""The examples that are not part of a walk-through, on real Slurm."""

import pytest
import yaml
from support.checkout import repository
from support.cluster import CONF, RESTART, ROOT
from support.examples import PAGES, blocks, of_module
from support.gpus import PREEMPTION
from support.playbooks import Site

pytestmark = pytest.mark.one_version


def variables(page):
    found = [yaml.safe_load(text) for text in blocks(page, "yaml") if "slurm_policy_" in text]
    return {name.removeprefix("slurm_policy_"): value for block in found for name, value in block.items()}


def with_the_ledgers_jobs(start):
    cluster = start(settings=["FirstJobId=1234"])
    cluster.sacctmgr("add account physics", "add user alice,bob account=physics")
    for first, options in ((1234, ""), (1240, ""), (1301, "-a 7")):
        cluster.write(CONF, f"{cluster.read(CONF)}FirstJobId={first}\n")
        cluster.restart()
        assert cluster.finished("alice", options, "sleep 1") == str(first)
    return cluster


def test_the_readme(cluster, site):
    repository(site.folder / "hpc_policy.slurm")
    (site.folder / ".collections/ansible_collections/hpc_policy/slurm").unlink()
    cluster.sacctmgr("add account physics", "add user alice,bob account=physics")
    cluster.submit("bob", "--gres=gpu:4 --begin=now+1day")
    site.declare(blocks("README.md", "yaml")[0])
    use, install = blocks("README.md", "sh")[:2]
    site.run(["sh", "-ec", install])
    site.env["ANSIBLE_STDOUT_CALLBACK"] = "hpc_policy.slurm.brief"
    assert site.run(["sh", "-ec", use]).startswith(blocks("README.md", "text")[0])
    assert cluster.show("qos normal format=MaxTRESPU") == ["gres/gpu=3"]


def test_each_pages_variables(start):
    cluster = start(settings=PREEMPTION)
    cluster.run("groupadd physics")
    cluster.sacctmgr("add account lee,cs101")
    before = cluster.everything()
    elsewhere = ("ledger.md", "scratch.md", "dates.md", "allocations.md", "people.md", "what-if.md", "tutorial.md")
    policies = [variables(page) for page in PAGES if page.name not in elsewhere and variables(page)]
    assert len(policies) == 10
    for policy in policies:
        cluster.converge(policy)
        cluster.converge({})
        assert cluster.everything() == before


def test_the_ledgers_page_and_module(start, tmp_path):
    cluster = with_the_ledgers_jobs(start)
    site = Site(tmp_path, cluster.inventory.read_text())
    results = site.tasks(of_module("usage_ledger") + "  register: result\n", "--check")
    assert [entry["status"] for entry in results["result"]["ledger"]["entries"]] == ["to_apply"] * 2
    (site.folder / "more.csv").write_text(blocks("docs/ledger.md", "csv")[0])
    site.declare("".join(blocks("docs/ledger.md", "yaml")), "ledger.yml")
    site.declare_policy({**RESTART, "accounts": {"physics": {"grp_tres_mins": {"gres/gpu": 1000}}}})
    site.declare("slurm_policy_ledger_files: [more.csv]", "z.yml")
    assert len(site.apply()[1]["ledger"]["entries"]) == 6
    assert cluster.own("GrpTRESMins", "physics") == "gres/gpu=7000"


def test_the_modules(cluster, site):
    cluster.sacctmgr("add qos long,legacy,gpu1_max3,gpu2_max3", "add account science,lee,cs101")
    site.declare("slurm_policy_cluster: phoebe\nslurm_policy_qos: {q: }")
    names = (
        "qos",
        "account",
        "association",
        "partition_qos",
        "partition",
        "license",
        "reservation",
        "policy",
        "policy_info",
    )
    tasks = [task for name in names for task in yaml.safe_load(of_module(name))]
    for task in tasks:
        task.get("hpc_policy.slurm.reservation", {}).pop("until", None)  # so that the example is never over
    results = site.tasks(yaml.safe_dump([{**task, "register": f"r{n}"} for n, task in enumerate(tasks)]))
    assert [result.get("msg") or result["changed"] for result in results.values()] == [*[True] * 11, False, True]
    assert cluster.own("QOS", "physics", "alice", "gpu1") == "gpu1_max3"


def test_the_sandboxs_page(tmp_path):
    site = Site(tmp_path, "")
    site.env["SLURM_SANDBOX_STATE"] = str(tmp_path / "sandboxes")
    for name in ("docs", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    try:
        assert site.run(["sh", "-ec", blocks("docs/sandbox.md", "sh")[0]]).split()[-1] in ("gpu1", "gpu2")
        assert site.run(["tests/sandbox/slurm-sandbox", "list"]) == ""
    finally:
        site.run(["tests/sandbox/slurm-sandbox", "down"])


def test_beside_a_role_that_templates_slurm_conf(cluster, site):
    head, keyword, rest = cluster.read(CONF).partition("PartitionName")
    (site.folder / "slurm.conf.j2").write_text(f"{head}Include policy.conf\n")
    (site.folder / "policy.conf.j2").write_text(keyword + rest)
    tasks = [*yaml.safe_load(blocks("docs/partitions.md", "yaml")[1]), {"template": f"src=slurm.conf.j2 dest={CONF}"}]
    plays = [{"hosts": "ctl", "tasks": tasks}, *yaml.safe_load(blocks("roles/policy/README.md", "yaml")[0])]
    (site.folder / "site.yml").write_text(yaml.safe_dump(plays))
    site.env["ANSIBLE_GATHERING"] = "explicit"
    site.declare_policy({"partitions": {"gpu1": {"deny_qos": ["normal"]}}})
    site.play("site.yml")
    assert ("changed: [" in site.play("site.yml"), cluster.partition("gpu1")["DenyQos"]) == (False, "normal")

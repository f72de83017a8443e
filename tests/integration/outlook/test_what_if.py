"""docs/what-if.md as it is printed, live and from a view."""

import json
import re
import time

import pytest
from support.cluster import ROOT
from support.examples import assert_says, blocks
from support.past_jobs import insert, made_up
from support.playbooks import unwrapped

PAGE = "docs/what-if.md"
VIEW = ("-e", "slurm_policy_view=view.json", "-e", "slurm_policy_report_dir=report")


@pytest.mark.usually_on("newest")
def test_the_page_of_the_manual(cluster, site):
    cluster.sacctmgr("add account physics,chem", "add user alice,bob account=physics", "add user carol account=chem")
    usage = {"alice": ("physics", 9000), "carol": ("chem", 5000)}
    entries = [
        {"id": user, "user": user, "account": account, "charge": {"raw_usage": raw}, "reason": "test"}
        for user, (account, raw) in usage.items()
    ]
    cluster.settled(entries, owner="other")
    now, members = int(time.time()), [("physics", "alice"), ("physics", "bob"), ("chem", "carol")]
    insert(cluster, made_up(600, members, now - 20 * 86400, now - 60))
    site.env["ANSIBLE_STDOUT_CALLBACK"] = "hpc_policy.slurm.brief"
    site.declare(f"slurm_policy_cluster: phoebe\n{blocks(PAGE, 'yaml')[0]}")

    output = site.run(["sh", "-ec", blocks(PAGE, "sh")[0]])
    assert_says(output, blocks(PAGE, "text")[0])
    assert "phoebe: reading past jobs: 100% done, 600 so far" in output
    live = site.report()
    assert live["replay"]["jobs"] == 600
    for name in ("plan.md", "plan.html"):
        assert "This is no scheduler" in (site.folder / "report" / name).read_text()

    site.play("capture", *VIEW)
    assert "past_runs" not in json.loads((site.folder / "view.json").read_text())
    site.declare(re.search(r"^    (slurm_policy_replay_since.*)", (ROOT / PAGE).read_text(), re.M)[1], "replay.yml")
    assert "The view has no jobs for a replay" in unwrapped(site.play("plan", *VIEW, fails=True))
    assert (site.report()["plan_id"], site.report()["replay"]) == (live["plan_id"], None)
    site.play("capture", *VIEW)
    site.play("plan", *VIEW)
    offline = site.report()
    for report in (live, offline):
        del report["replay"]["until"]
    assert [offline[part] for part in ("fairshare", "replay")] == [live[part] for part in ("fairshare", "replay")]
    site.declare("slurm_policy_replay_since: 03/04/2026", "replay.yml")
    assert "replay.yml:1: slurm_policy_replay_since: '03/04/2026' can be" in unwrapped(
        site.play("validate", fails=True)
    )

    site.declare("slurm_policy_replay_since: 2026-03-04", "replay.yml")
    applied = site.apply("-e", f"slurm_policy_plan_id={live['plan_id']}")[1]
    assert (applied["status"], applied["replay"], applied["fairshare"]) == ("applied", None, live["fairshare"])

"""At 20,000 associations: the size of a view, and plan and explain beside a live preview."""

import statistics
import time

import pytest
from support.playbooks import Site
from support.scale import accounts, declare

pytestmark = pytest.mark.one_version

VIEW = ("-e", "slurm_policy_view=view.json")
RUNS = {
    "preview": ("apply", "--check"),
    "plan": ("plan", *VIEW),
    "explain": ("explain", *VIEW, "-e", "slurm_policy_explain_user=u7"),
}


def test_planning_without_the_cluster(start, tmp_path):
    cluster = start(quickack=False)
    site, declared = Site(tmp_path, cluster.inventory.read_text(), timeout=3600), accounts(20000)
    declare(site, declared)
    site.play("apply")
    site.play("capture", *VIEW)
    for body in list(declared.values())[:25]:
        body["max_submit_jobs"] = 7
    declare(site, declared)
    times = {name: [] for name in RUNS}
    for _ in range(3):
        for name, words in RUNS.items():
            began = time.monotonic()
            site.play(*words)
            times[name].append(time.monotonic() - began)
    preview, plan, explain = map(statistics.median, times.values())
    megabytes = (tmp_path / "view.json").stat().st_size / 1e6
    print(f"\nThe view has {megabytes:.1f} MB; preview {preview:.1f} s, plan {plan:.1f} s, explain {explain:.1f} s")
    assert megabytes < 10
    assert explain <= plan <= preview

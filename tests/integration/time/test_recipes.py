"""The manual's recipes as they are printed, but for their year, which must be this side of the clock."""

from datetime import date

import pytest
import yaml
from support.cluster import RESTART, as_variables
from support.examples import assert_says, blocks

BRIEF = {"ANSIBLE_STDOUT_CALLBACK": "hpc_policy.slurm.brief"}
NEXT_YEAR = str(date.today().year + 1)


def recipe(page, language, number=0):
    return blocks(f"docs/{page}.md", language)[number].replace("2027", NEXT_YEAR)


@pytest.mark.one_version
def test_the_four_tickets(cluster, site):
    cluster.sacctmgr("add qos scavenger", "add account physics,lee", "add user alice,bob account=physics")
    cluster.submit("bob")
    (site.folder / "rosters").mkdir()
    (site.folder / "rosters/cs101.csv").write_text(recipe("people", "csv"))
    site.env.update(BRIEF)
    site.declare("slurm_policy_cluster: phoebe")
    for number, page in ((0, "dates"), (1, "dates"), (0, "allocations"), (0, "people")):
        site.declare(recipe(page, "yaml", number), f"{page}{number}.yml")

    view = ("-e", "slurm_policy_view=view.json")
    site.play("capture", *view)
    output = site.play("plan", *view, "-e", f"slurm_policy_as_of={NEXT_YEAR}-01-01")
    for page in ("dates", "people"):
        assert_says(output, recipe(page, "text"))
    site.declare(recipe("allocations", "yaml").replace(f"from: {NEXT_YEAR}", "from: 2020"), "allocations0.yml")
    site.play("apply")
    explained = site.play("explain", "-e", "slurm_policy_explain_account=lee")
    assert_says(explained.replace("2020", NEXT_YEAR), recipe("allocations", "text"))
    assert site.run(["sh", "-ec", recipe("dates", "sh")]).endswith("Nothing was changed.\n")
    assert "association dave in cs101" in site.run(["sh", "-ec", recipe("dates", "sh", 1)])


@pytest.mark.usually_on("newest")
def test_a_new_name_and_a_roster(cluster, site):
    cluster.sacctmgr("add account chem", "add user bob account=chem")
    cluster.settled([{"id": "c", "user": "bob", "account": "chem", "charge": {"raw_usage": 5000}, "reason": "test"}])
    before, entries = cluster.policy(), {"ledger_closed_before": "2090-01-01", "acknowledge": ["no_login"]}
    site.declare(yaml.safe_dump(as_variables({**RESTART, **entries})))
    site.declare(recipe("people", "yaml", 1), "names.yml")

    def usage_of(user):
        return int(cluster.run(f"sshare -anP -u {user} -o user,rawusage | grep {user}").stdout.split("|")[1])

    preview = site.apply("--check")[1]
    assert ([row["after"] > 4900 for row in preview["ledger"]["usage"]], preview["ledger"]["restarts"]) == (
        [False, True],
        True,
    )
    site.apply("-e", f"slurm_policy_plan_id={preview['plan_id']}")
    assert (cluster.own("Share", "chemistry", "robert"), usage_of("robert") > 4900) == ("1", True)

    (site.folder / "rosters").mkdir()
    (site.folder / "rosters/cs101.csv").write_text(recipe("people", "csv"))
    site.declare(recipe("people", "yaml", 2), "names.yml")
    site.apply()
    assert sorted(cluster.show("assoc account=cs101 format=User")) == ["", "alice", "dave"]
    assert (set(before) <= set(cluster.policy()), usage_of("bob") > 4900) == (True, True)

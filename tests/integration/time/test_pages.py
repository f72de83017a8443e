"""The examples of the pages on dates, allocations and people as they are printed, but for their year."""

from datetime import date

import pytest
import yaml
from support.cluster import RESTART, as_variables
from support.examples import assert_says, blocks

BRIEF = {"ANSIBLE_STDOUT_CALLBACK": "hpc_policy.slurm.brief"}
NEXT_YEAR = str(date.today().year + 1)


def example(page, language, number=0):
    return blocks(f"docs/{page}.md", language)[number].replace("2027", NEXT_YEAR)


@pytest.mark.one_version
def test_an_entry_and_an_allocation(cluster, site):
    cluster.sacctmgr("add qos scavenger", "add account lee")
    site.env.update(BRIEF)
    site.declare("slurm_policy_cluster: phoebe")
    for page in ("dates", "allocations"):
        site.declare(example(page, "yaml"), f"{page}.yml")
    site.play("apply")
    assert site.run(["sh", "-ec", example("dates", "sh")]).endswith("Nothing was changed.\n")
    later = site.run(["sh", "-ec", example("dates", "sh", 1)])
    assert_says(later, f"account physics: max_jobs: 10 -> 50\naccount lee: ... [lee-{NEXT_YEAR}a, scavenger]")


@pytest.mark.usually_on("newest")
def test_a_new_name_and_a_roster(cluster, site):
    cluster.sacctmgr("add account chem", "add user bob account=chem")
    cluster.settled([{"id": "c", "user": "bob", "account": "chem", "charge": {"raw_usage": 5000}, "reason": "test"}])
    before, entries = cluster.policy(), {"ledger_closed_before": "2090-01-01", "acknowledge": ["no_login"]}
    site.declare(yaml.safe_dump(as_variables({**RESTART, **entries})))
    site.declare(example("people", "yaml"), "names.yml")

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
    (site.folder / "rosters/cs101.csv").write_text(example("people", "csv"))
    site.declare(example("people", "yaml", 1), "names.yml")
    site.apply()
    assert sorted(cluster.show("assoc account=cs101 format=User")) == ["", "alice", "dave"]
    assert (set(before) <= set(cluster.policy()), usage_of("bob") > 4900) == (True, True)

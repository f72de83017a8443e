"""The journal and the cluster: the ledger notices when they no longer belong together, and goes on from there."""

import pytest
from support.cluster import STATE, notices
from support.examples import blocks
from support.ledger import (
    SAVED,
    add_physics,
    add_released_engine,
    charge,
    grant,
    in_an_hour,
    raw_usage,
    refund,
    settle_with,
    statuses,
)

from plugins.plugin_utils.drift import as_drift

MARIADB = "--no-defaults --skip-ssl slurm_acct_db"


@pytest.fixture
def cluster(start):
    return add_physics(start(), "alice,bob")


def follow_the_manual(cluster, words):
    """Run the block of docs/ledger.md that has these words. Here, no systemd stops and starts slurmctld."""
    (block,) = [text for text in blocks("docs/ledger.md", "sh") if words in text]
    cluster.run(["sh", "-ec", f"systemctl() {{ :; }}\n{block}"])


def with_slurmctld_stopped(cluster, command):
    cluster.stop("slurmctld")
    cluster.run(command)
    cluster.start("slurmctld")


def refusal(cluster, entries, **settings):
    before = cluster.pid(), raw_usage(cluster, "alice", "bob")
    preview, result = cluster.settle(entries, check=True, **settings), cluster.settle(entries, **settings)
    assert (result["failed"], result["changed"], result["msg"]) == (True, False, preview["msg"])
    assert (cluster.pid(), raw_usage(cluster, "alice", "bob")) == before
    return result["msg"]


@pytest.mark.one_version
def test_a_journal_that_is_older_than_the_usage_or_gone(cluster):
    old, new = charge("old", 40), charge("new")
    cluster.settled([old])
    cluster.run(f"cp -a {STATE} /tmp/yesterday")
    cluster.settled([old, new])
    cluster.run(f"rm -r {STATE}; cp -a /tmp/yesterday {STATE}")
    assert "which the journal lacks: new." in refusal(cluster, [old, new])
    assert "which the journal lacks: new." in cluster.refused({"ledger": [old, new]})
    follow_the_manual(cluster, "# the copy is right")
    assert statuses(cluster.settled([old, new])) == {"old": "applied", "new": "applied"}

    good = cluster.read(f"{STATE}/journal.json")
    for text, message in [(good[:-9], "is damaged"), (good.replace('"format": 2', '"format": 3'), "from a newer")]:
        cluster.write(f"{STATE}/journal.json", text)
        assert message in refusal(cluster, [old, new])
    cluster.run(f"rm -r {STATE}")
    assert "would be applied again" in refusal(cluster, [old, new])
    assert "would be applied again" in refusal(cluster, [old, new], state_dir="/var/lib/elsewhere")
    follow_the_manual(cluster, "# the copy is right")
    assert statuses(cluster.settled([new])) == {"old": "reversed", "new": "applied"}
    assert raw_usage(cluster, "alice") == [100]


@pytest.mark.one_version
def test_usage_that_is_older_than_the_journal_or_made_anew(cluster):
    old, new = charge("old", 40), charge("new")
    cluster.settled([old])
    with_slurmctld_stopped(cluster, f"mkdir /tmp/yesterday; cp -p {SAVED}/*_usage /tmp/yesterday")
    cluster.settled([old, new])
    with_slurmctld_stopped(cluster, f"cp -p /tmp/yesterday/* {SAVED}")
    assert "which the usage lacks: new." in refusal(cluster, [old, new])
    follow_the_manual(cluster, "# the copy is right")
    assert statuses(cluster.settled([old, new])) == {"old": "applied", "new": "newly_applied"}
    assert raw_usage(cluster, "alice") == [140]

    with_slurmctld_stopped(cluster, f"find {SAVED} -maxdepth 1 -type f -delete")
    assert "slurm_policy_usage is missing, though the journal has applied new, old." in refusal(cluster, [old, new])
    follow_the_manual(cluster, "# the journal is right")
    assert (cluster.settled([old, new])["changed"], raw_usage(cluster, "alice")) == (False, [0])
    cluster.settled([])
    assert raw_usage(cluster, "alice") == [0]


@pytest.mark.one_version
def test_a_restored_database_loses_entries_and_gives_their_ids_to_others(cluster):
    kept = charge("kept", 40)
    cluster.settled([kept])
    cluster.run(f"mariadb-dump {MARIADB} >/tmp/yesterday.sql")
    cluster.sacctmgr("add user carol account=physics", "add user dave account=physics")
    ids = cluster.own("ID", "physics", "carol"), cluster.own("ID", "physics", "dave")
    entries = [kept, charge("carol", 500, user="carol"), charge("dave", 700, user="dave")]
    cluster.settled(entries)
    cluster.stop("slurmctld")
    cluster.stop("slurmdbd")
    cluster.run(f"mariadb {MARIADB} </tmp/yesterday.sql")
    cluster.start("slurmdbd")
    cluster.start("slurmctld")
    cluster.sacctmgr("add user carol account=physics", "add user erin account=physics", "add user dave account=physics")
    assert (cluster.own("ID", "physics", "carol"), cluster.own("ID", "physics", "erin")) == ids
    cluster.wait("the associations", "sshare -a | grep -q dave")

    preview = cluster.preview({"ledger": entries})
    assert statuses(preview) == {"kept": "applied", "carol": "lost", "dave": "lost"}
    assert "Ledger entry carol is lost" in notices(preview)
    drift = as_drift(preview)
    assert (drift["failed"], drift["drift"]["lost"]) == (True, ["ledger entry carol", "ledger entry dave"])

    # It stays lost when new usage hides the gap, and nothing is taken for it.
    more = [charge("again", 600, user="carol"), charge("erin", 900, user="erin")]
    cluster.settled([*entries, *more])
    assert statuses(cluster.settled([*entries, *more]))["carol"] == "lost"
    resets = {"ledger_resets": [{"at": in_an_hour(cluster), "user": "dave"}]}
    assert statuses(cluster.settled([*entries, *more], resets, check=True))["dave"] == "applied"
    cluster.settled([kept, *more])
    assert raw_usage(cluster, "alice", "carol", "dave", "erin") == [40, 600, 0, 900]
    assert "failed" not in as_drift(cluster.preview({"ledger": [kept, *more]}))


def test_a_booking_follows_its_association(cluster):
    entries = [charge("a", 50000), charge("b", 300, user="bob")]
    cluster.settled(entries)
    cluster.sacctmgr("modify user alice set NewName=carol", "add user alice account=physics", "delete user bob")
    cluster.wait("slurmctld to hear of it", "sshare -a | grep -q carol && ! sshare -a | grep -q bob")
    for user in ("alice", "carol"):
        result = cluster.settled([charge("a", 50000, user=user), entries[1]])
        assert (result["changed"], statuses(result)) == (False, {"a": "applied", "b": "applied"})
        assert result["ledger"]["entries"][0]["for"] == "association carol in physics"
    cluster.settled([charge("corrected", 48000, user="carol")])
    usage = cluster.usage()
    assert (usage["carol"], usage["alice"], usage["physics"]) == pytest.approx((48000, 0, 48000), abs=5)


@pytest.mark.one_version
def test_a_journal_of_the_first_release_goes_on(cluster):
    job, released = cluster.finished("bob", "-c 8"), add_released_engine(cluster)
    first, entries = [charge("a", 40)], [charge("a", 40), charge("b"), refund(job)]
    for ledger in (first, entries):
        assert settle_with(cluster, released, [], ledger)["changed"]
    assert '"format": 1' in cluster.read(f"{STATE}/journal.json")
    cluster.run(f"cp {STATE}/journal.json /tmp/format-1.json")
    cluster.sacctmgr("modify user alice set NewName=carol")

    pid = cluster.pid()
    for check in (True, False, False):
        result = cluster.settled([*entries[:2], refund(job, user="bob")], check=check)
        assert (result["changed"], statuses(result)) == (False, dict.fromkeys("abr", "applied"))
    assert [entry["user"] for entry in result["ledger"]["entries"]] == ["carol", "carol", "bob"]
    assert (cluster.pid(), raw_usage(cluster, "carol", "bob")) == (pid, [140, 0])

    # A backup that the first release made can still be restored.
    cluster.stop("slurmctld")
    follow_the_manual(cluster, "usage-backups")
    cluster.start("slurmctld")
    assert statuses(cluster.settled([*first, refund(job)])) == {"a": "applied", "r": "newly_applied"}
    assert raw_usage(cluster, "carol", "bob") == [40, 0]
    cluster.run(f"cp /tmp/format-1.json {STATE}/journal.json")
    assert "which the usage lacks: b" in cluster.settle(entries)["msg"]


@pytest.mark.one_version
def test_state_save_location_on_nfs_with_root_squash(cluster):
    """Root is nobody special there. Without these capabilities, it is the same here."""
    cluster.add_engine()
    cluster.run(f"chown slurm: {SAVED}; chmod 700 {SAVED}")
    squashed = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-chown,-fowner"]
    assert cluster.run([*squashed, "ls", SAVED], check=False).returncode

    for check in (True, False):
        result = settle_with(
            cluster, "/engine", squashed, [charge()], check=check, internal={"prefix": "slurm_policy_"}
        )
        message = result["msg"]
        assert "root_squash. Nothing was changed. Set slurm_policy_state_dir to" in message
    for entries, usage in [([charge()], 100), ([charge()], 100), ([charge("d", 30)], 30)]:
        result = settle_with(cluster, "/engine", squashed, entries, state_dir="/var/lib/slurm-policy-state")
        assert (result.get("msg"), raw_usage(cluster, "alice")) == (None, [usage])
    assert cluster.run(f"stat -c %U {SAVED}/*_usage").stdout.split() == ["slurm"] * 3


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("/^SLURM_VERSION/s/=.*/= 99.11.0/", "Slurm 99.11 is newer than"),
        ("/^PriorityFlags/s/=.*/= MAX_TRES,HALF_PRICE/", "PriorityFlags has HALF_PRICE,"),
    ],
    ids=["release", "flag"],
)
@pytest.mark.one_version
def test_a_slurm_that_is_not_known(cluster, edit, words):
    job = cluster.finished("alice", script="sleep 1")
    cluster.settled([charge("old", 40)])
    other = cluster.spy(
        f'[ "$name $*" != "scontrol show config" ] || {{ /usr/bin/scontrol "$@" | sed \'{edit}\'; exit; }}'
    )
    for entries in ([charge("old", 40), charge()], []):
        assert f"usage files, but {words}" in refusal(cluster, entries, **other)
    assert f"job {job} cannot be priced: {words}" in refusal(cluster, [charge("old", 40), refund(job)], **other)
    bank = {"accounts": {"physics": {"grp_tres_mins": {"cpu": 100}}}, "ledger": [charge("old", 40), grant(5)]}
    cluster.apply(bank, **other)
    assert cluster.own("GrpTRESMins", "physics") == "cpu=105"

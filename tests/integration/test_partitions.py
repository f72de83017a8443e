"""slurm.conf keeps every other byte, and slurmctld ends up with what the file says."""

import pytest
from support.cluster import CONF, notices
from support.examples import blocks
from support.playbooks import Site, hosts_with_backup
from support.reconfigure import DENY

INCLUDE = "/etc/slurm/partitions.inc"
ODD = (
    "# gr\udcf6\udcdfe, in Latin-1\r\n"
    "PartitionName=DEFAULT DenyQos=b MaxTime=60\n"
    "partitionname=one   Nodes=gpu1 \\\n"
    '\tdenyqos = "b,A"   # DenyQos=commented\n'
    "PartitionName=two Nodes=gpu2 DenyQos=a DenyQos=b,a\n"
    "PartitionName=three Nodes=gpu2"
)


def test_an_include_is_edited_in_place_and_restored_byte_for_byte(cluster):
    cluster.sacctmgr("add qos a,b")
    cluster.write(INCLUDE, ODD)
    cluster.run(f"chown slurm:alice {INCLUDE}; chmod 664 {INCLUDE}; ln -s partitions.inc /etc/slurm/phoebe.link")
    cluster.reconfigure(main := cluster.read(CONF) + "include %c.link\n")
    rules = {"one": {"deny_qos": ["a"], "qos": "b"}, "two": {"deny_qos": ["b"]}, "three": {"deny_qos": []}}
    assert cluster.converge({"partitions": rules})["files"] == [INCLUDE]
    assert cluster.read(INCLUDE) == (
        ODD.replace('"b,A"', "a QOS=b").replace(" DenyQos=a DenyQos=b,a", "") + ' DenyQos=""'
    )
    assert [cluster.partition(name).get("DenyQos", "") for name in rules] == ["a", "b", ""]
    cluster.converge({})
    assert (cluster.read(INCLUDE), cluster.read(CONF)) == (ODD, main)
    assert (
        cluster.run(f"stat -c '%U %G %a' {INCLUDE}; readlink /etc/slurm/phoebe.link").stdout
        == "slurm alice 664\npartitions.inc\n"
    )


@pytest.mark.usually_on("24.11", "newest")
def test_a_rule_outlasts_a_restart_and_a_hand_edit_outlasts_the_revert(cluster):
    original = cluster.read(CONF)
    cluster.converge(DENY)
    cluster.restart()
    assert cluster.partition("gpu")["DenyQos"] == "q"
    cluster.reconfigure(cluster.read(CONF).replace("Default=YES", "Default=YES MaxNodes=1"))
    cluster.converge({})
    assert cluster.read(CONF) == original.replace("Default=YES", "Default=YES MaxNodes=1")


def test_the_file_wins_although_keep_part_info_is_set(start):
    cluster = start(settings=["ReconfigFlags=KeepPartInfo"])
    before = cluster.policy()
    for rules in ({"deny_qos": ["q"], "qos": "q"}, {"allow_qos": ["q"]}, {"deny_qos": ["normal"]}):
        cluster.converge({"qos": {"q": {}}, "partitions": {"gpu": rules}})
        shown = cluster.partition("gpu")
        assert shown["QoS"] == rules.get("qos", "N/A")
        assert [shown.get(key, "") for key in ("AllowQos", "DenyQos")] == [
            ",".join(rules.get(name, [])) for name in ("allow_qos", "deny_qos")
        ]
    cluster.converge({})
    assert [row.replace("DenyQos= ", "AllowQos=ALL ") for row in cluster.policy()] == before


@pytest.mark.usually_on("24.11", "newest")
def test_a_live_only_change_to_a_declared_rule_is_undone(cluster):
    cluster.converge(DENY)
    cluster.run("scontrol update PartitionName=gpu DenyQos=normal")
    result = cluster.converge(DENY)
    assert (result["files"], result["changes"][0]["hand_edits"]) == ([], ["deny_qos"])
    assert cluster.partition("gpu")["DenyQos"] == "q"


def test_the_plan_says_what_else_a_reconfigure_does(cluster):
    assert notices(cluster.preview(DENY)) == ""
    cluster.run("scontrol update PartitionName=gpu1 State=DRAIN DenyQos=normal; scontrol create PartitionName=extra")
    cluster.write(CONF, cluster.read(CONF) + "MaxArraySize=77\n")
    said = notices(cluster.preview(DENY))
    for part in (
        "edits that slurmctld has not loaded",
        "DenyQos=normal on gpu1",
        "State=DRAIN on gpu1",
        "partition extra",
    ):
        assert part in said
    cluster.converge(DENY)
    assert (cluster.partition("gpu1")["State"], cluster.partition("gpu1").get("DenyQos")) == ("UP", None)
    assert "= 77" in cluster.run("scontrol show config | grep MaxArraySize").stdout
    assert "extra" not in cluster.run("sinfo -a").stdout


@pytest.mark.one_version
def test_a_qos_from_the_default_line_cannot_be_cleared(start):
    cluster = start(settings=["PartitionName=DEFAULT QOS=normal", "PartitionName=one Nodes=gpu1"])
    assert "Move QOS= from the DEFAULT line" in cluster.refused({"partitions": {"one": {"qos": "unset"}}})


@pytest.mark.usually_on("24.11", "newest")
def test_a_denial_that_slurm_would_ignore_is_refused(start):
    cluster = start(settings=["PartitionName=gpu1 Nodes=gpu1 AllowQos=normal"])
    cluster.sacctmgr("add qos q1,q2")
    cluster.reconfigure(original := cluster.read(CONF).replace("AllowQos=normal", "AllowQos=q1,q2"))
    for edit_conf in (True, False):
        said = cluster.refused({"partitions": {"gpu1": {"deny_qos": ["q1"]}}}, edit_conf=edit_conf)
        assert "partitions.gpu1.deny_qos: partition gpu1 would have both AllowQos=q1,q2 and DenyQos=q1" in said
        assert "Write `allow_qos: [q2]` with `deny_qos: unset`, or `allow_qos: unset` with your deny_qos." in said
    assert "would have both" in cluster.refused({"partitions": {"gpu2": {"allow_qos": ["q1"], "deny_qos": ["q2"]}}})
    for cure, shown in (
        ({"allow_qos": ["q2"], "deny_qos": "unset"}, "q2"),
        ({"allow_qos": "unset", "deny_qos": ["q1"]}, ""),
    ):
        cluster.converge({"partitions": {"gpu1": cure}})
        assert (cluster.partition("gpu1").get("AllowQos", ""), cluster.run("squeue").stderr) == (shown, "")
    cluster.converge({})

    # A line that was found like this can be declared as it is, changed, and had back.
    cluster.reconfigure(both := original.replace("AllowQos=q1,q2", "AllowQos=q1,q2 DenyQos=q1"))
    as_found = {"allow_qos": ["q1", "q2"], "deny_qos": ["q1"]}
    for rules in (as_found, {"deny_qos": "unset"}, as_found, {"allow_qos": ["q2"]}, {}):
        cluster.converge({"partitions": {"gpu1": rules}})
    assert cluster.read(CONF) == both


@pytest.mark.one_version
def test_an_empty_denial_beside_allow_qos_is_refused(start):
    cluster = start(settings=["PartitionName=DEFAULT DenyQos=normal", "PartitionName=one Nodes=gpu1"])
    said = cluster.refused({"partitions": {"one": {"allow_qos": ["normal"], "deny_qos": "unset"}}})
    assert "Move DenyQos= from the PartitionName=DEFAULT line" in said
    cluster.write(CONF, cluster.read(CONF).replace("=one ", '=one AllowQos=normal DenyQos="" '))
    assert "Both AllowQos and DenyQos" in cluster.run("squeue").stderr


@pytest.mark.one_version
def test_no_copy_ever_names_a_missing_qos(start, tmp_path):
    cluster = start(separate_conf=True)
    site = Site(tmp_path, hosts_with_backup(cluster))
    original = cluster.read(CONF)
    cluster.write(CONF, own := original.replace("# interactive", "# mine"), host="gpu1")
    # At each of Slurm's commands, every QOS in any host's file must exist.
    hook = """for root in $(pgrep -f '^slurmd -D') $$; do
        ! grep -q DenyQos=q /proc/$root/root/etc/slurm/slurm.conf && continue
        /usr/bin/sacctmgr -nP show qos q | grep -q . || echo "$*" >>/tmp/dangling
        [ "$1" != reconfigure ] || echo loaded >>/tmp/loaded
    done"""
    spy = f"slurm_policy_cluster: phoebe\nslurm_policy_bin_dir: {cluster.spy(hook)['bin_dir']}\n"
    site.declare(spy + "slurm_policy_qos: {q: }\nslurm_policy_partitions: {gpu_int: {deny_qos: [q]}}")
    _, preview = site.apply("--check")
    assert cluster.read(CONF, "gpu2") == original
    output, report = site.apply()
    assert (report["status"], report["commands"], "differs from" in output) == ("applied", preview["commands"], False)
    edited = original.replace("  # interactive", " DenyQos=q  # interactive")
    assert [cluster.read(CONF, host) for host in ("ctl", "gpu1", "gpu2")] == [
        edited,
        edited.replace("# interactive", "# mine"),
        edited,
    ]
    assert cluster.read("/tmp/loaded") == "loaded\n" * 3

    site.declare(spy)
    site.apply("--limit", "ctl,gpu2")
    assert [cluster.read(CONF, host) for host in ("ctl", "gpu2")] == [original, original]
    assert cluster.read("/tmp/dangling")  # only gpu1, which was left out, shows that the hook can see it
    assert "differ from the controller's" in site.play("drift", fails=True)
    site.apply()
    assert cluster.read(CONF, "gpu1") == own


@pytest.mark.one_version
def test_a_backup_controller_out_of_reach_stops_the_run(cluster, tmp_path):
    site = Site(tmp_path, hosts_with_backup(cluster, "backup"))
    site.declare("slurm_policy_cluster: phoebe\nslurm_policy_qos: {q: }")
    assert "backup failed, and would take over" in site.play("apply", fails=True)
    assert cluster.show("qos format=Name") == ["normal"]


@pytest.mark.one_version
def test_a_site_that_templates_slurm_conf(cluster, site):
    original = cluster.read(CONF)
    cluster.sacctmgr("add qos old")
    policy = {"qos": {"q": {}, "old": {"state": "absent"}}, "partitions": {"gpu": {"deny_qos": "Q,normal", "qos": "q"}}}
    assert "edit_conf is false" in notices(cluster.preview(policy, edit_conf=False))
    assert "edit_conf is false" in cluster.attempt(policy, edit_conf=False)["msg"]
    assert (cluster.read(CONF), sorted(cluster.show("qos format=Name"))) == (original, ["normal", "old", "q"])

    site.declare(f"slurm_policy_partitions: {policy['partitions']}")
    keys = blocks("docs/partitions.md", "jinja")[0].split("] ")[1].strip().replace("'gpu'", "'%s'")
    template = original.replace("Default=YES", f"Default=YES {keys % 'gpu'}").replace(
        "Nodes=gpu1 ", f"Nodes=gpu1 {keys % 'gpu1'} "
    )
    (site.folder / "slurm.conf.j2").write_text(template)
    site.tasks(f"- template: {{src: slurm.conf.j2, dest: {CONF}}}\n  register: written")
    assert cluster.attempt(policy, edit_conf=False)["failed"]  # not loaded yet
    cluster.reconfigure(templated := cluster.read(CONF))
    assert "Default=YES DenyQos=normal,q QOS=q " in templated
    assert cluster.converge(policy, edit_conf=False)["commands"] == ["sacctmgr -i delete qos where name=old"]
    assert cluster.read(CONF) == templated

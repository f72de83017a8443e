"""What sacctmgr does unasked, or leaves undone while exiting with 0."""

import pytest

PHYSICS = {"physics": {"users": ["alice"]}}


def test_deltas_are_not_mistaken_for_lists(cluster):
    cluster.sacctmgr("add qos q2,q3", "add account physics qos=normal,q2", "add user alice account=physics")
    cluster.sacctmgr("modify user alice set qos+=q3", "modify user alice set qos-=q2")

    def alice(**fields):
        return {"accounts": {"physics": {"users": {"alice": fields}}}}

    assert cluster.preview(alice(qos_add=["q3"], qos_remove=["q2"]))["changes"] == []
    for fields, own, effective in [
        ({"qos": ["q3"]}, "q3", "q3"),
        ({"qos_remove": ["normal"]}, "-normal", "q2"),
        ({"qos_add": ["q3"]}, "+q3", "normal,q2,q3"),
        ({"qos": "unset"}, "", "normal,q2"),
        ({}, "+q3,-q2", "normal,q3"),
    ]:
        cluster.converge(alice(**fields))
        assert (cluster.own("QOS", "physics", "alice"), cluster.show("assoc user=alice format=QOS")) == (
            own,
            [effective],
        )


@pytest.mark.one_version
def test_an_inherited_value_is_not_an_own_one(cluster):
    cluster.sacctmgr("add account physics MaxJobs=5 MaxTRES=cpu=4", "add user alice account=physics")
    cluster.converge({"accounts": {"physics": {"users": {"alice": {"max_jobs": 5, "max_tres_per_job": {"cpu": 4}}}}}})
    assert cluster.own("MaxJobs,MaxTRES", "physics", "alice") == "5|cpu=4"
    cluster.converge({"accounts": PHYSICS})
    assert cluster.own("MaxJobs,MaxTRES", "physics", "alice") == "|"


@pytest.mark.usually_on("24.11", "newest")
def test_pipes_and_line_ends_in_descriptions(cluster):
    text = "a|b\nghost|1|2\tc\\"
    cluster.converge(
        {"qos": {"q": {"description": text}}, "accounts": {"a": {"description": text, "organization": "|"}}}
    )
    assert "\n".join(cluster.show("qos q format=Description")) == text
    assert "\n".join(cluster.show("account a format=Description,Organization")) == f"{text}||"


@pytest.mark.usually_on("24.11", "newest")
def test_white_space_around_a_description(cluster):
    """From 25.05, sacctmgr drops it. YAML's block styles end a text with a line end."""
    cluster.converge({"qos": {"q": {"description": " two\nlines\n"}}, "accounts": {"a": {"organization": "x\t"}}})
    kept = cluster.version in ("22.05", "24.11")
    assert cluster.show("qos q format=Description") == ([" two", "lines", ""] if kept else ["two", "lines"])
    assert cluster.show("account a format=Organization") == ["x\t" if kept else "x"]


@pytest.mark.one_version
def test_a_description_that_imitates_a_row_is_never_read_as_one(cluster):
    cluster.run(["sacctmgr", "-i", "add", "account", "a", 'Description="x|a|x|o|a|o\nroot||y|root|y|o|root|o\na||x"'])
    result = cluster.attempt({"accounts": {"root": {"description": "default root account"}}}, check=True)
    assert "imitates a row" in result["msg"] if result["failed"] else result["changes"] == []


@pytest.mark.one_version
def test_an_association_on_a_partition_with_capitals(start):
    cluster = start(settings=["PartitionName=BigMem Nodes=gpu1"])
    alice = {"alice": {"partitions": {"BigMem": {"max_jobs": 2}}}}
    result = cluster.converge(
        {"accounts": {"physics": {"users": alice}}, "partitions": {"BigMem": {"deny_qos": ["normal"]}}}
    )
    assert (cluster.own("MaxJobs", "physics", "alice", "bigmem"), result["notices"]) == ("2", [])
    assert cluster.partition("BigMem")["DenyQos"] == "normal"


@pytest.mark.one_version
def test_memory_with_a_fraction_or_a_small_unit(cluster):
    cluster.converge({"qos": {"q": {"max_tres_per_job": {"mem": "1.5G"}, "max_tres_per_user": {"mem": "2048K"}}}})
    assert cluster.show("qos q format=MaxTRES,MaxTRESPU") == ["mem=1.50G|mem=2M"]
    assert "not a whole number of MB" in cluster.refused({"qos": {"q": {"max_tres_per_job": {"mem": "512K"}}}})


@pytest.mark.only_on("24.11", "newest")
def test_gpu_memory_is_printed_in_another_unit_than_it_is_given(cluster):
    cluster.sacctmgr("add qos q MaxTRES=gres/gpumem=40960")
    assert cluster.info()["qos"] == {"q": {"max_tres_per_job": {"gres/gpumem": 40960}}}
    for qos, printed in (({"q": {"max_tres_per_job": {"gres/gpumem": 100}}}, "100M"), ({}, "40G")):
        cluster.converge({"qos": qos})
        assert cluster.show("qos q format=MaxTRES") == [f"gres/gpumem={printed}"]


@pytest.mark.one_version
def test_values_that_sacctmgr_would_garble_are_errors(cluster):
    fields = {
        "max_jobs_per_user": "abc",
        "max_jobs_per_account": "5x",
        "grp_jobs": 1.5,
        "grp_submit_jobs": 4294967296,
        "grp_tres": {"cpu": "abc"},
        "flags": ["NoDecay", "Bogus"],
        "limit_factor": 0,
    }
    message = cluster.refused({"qos": {"q": {"priority": 11, **fields}}})
    assert [name for name in fields if f"qos.q.{name}:" not in message] == []


@pytest.mark.usually_on("24.11", "newest")
def test_the_plain_association_is_changed_alone(cluster):
    cluster.sacctmgr("add account physics,other", "add user alice,bob account=physics,other")
    cluster.sacctmgr("add user alice account=physics partition=gpu1")
    accounts = {"physics": {"users": {"alice": {"max_jobs": 3}}}, "other": {"users": {"bob": {"max_jobs": 3}}}}
    cluster.converge({"accounts": accounts})
    limited = [row for row in cluster.show("assoc format=Account,User,Partition,MaxJobs") if row.endswith("3")]
    assert sorted(limited) == ["other|bob||3", "physics|alice||3"]


@pytest.mark.one_version
def test_a_limit_beside_an_unchanged_parent_and_beside_a_move(cluster):
    cluster.sacctmgr("add account science", "add account physics parent=science")
    for parent, jobs in (("science", 6), ("root", 7)):
        cluster.converge({"accounts": {"physics": {"parent": parent, "max_jobs": jobs}}})
        assert cluster.own("ParentName,MaxJobs", "physics") == f"{parent}|{jobs}"


def test_a_parent_and_its_child_change_places(cluster):
    cluster.sacctmgr(
        "add qos q", "add account a qos=q defaultqos=q", "add account b parent=a", "add user alice account=b"
    )
    cluster.sacctmgr("modify user alice set defaultqos=q")
    before = cluster.policy()
    cluster.converge({"accounts": {"a": {"parent": "b"}, "b": {"parent": "root", "qos_add": ["q"]}}})
    assert (cluster.own("ParentName", "a"), cluster.own("ParentName", "b")) == ("b", "root")
    cluster.converge({})
    assert cluster.policy() == before


@pytest.mark.one_version
def test_a_default_qos_out_of_reach_is_refused(cluster):
    cluster.sacctmgr("add qos q", "add account physics qos=q,normal", "add user alice account=physics defaultqos=q")
    assert "alice in physics would have the default QOS q" in cluster.refused(
        {"accounts": {"physics": {"qos": ["normal"]}}}
    )
    new = {"accounts": {"other": {"users": {"bob": {"default_qos": "q"}}}}}
    assert "bob in other would have the default QOS q" in cluster.refused(new)


@pytest.mark.usually_on("22.05")
def test_a_delta_can_leave_no_qos_at_all(cluster):
    cluster.sacctmgr("add qos q", "add account physics,chemistry", "add account biology qos=q,normal")
    cluster.sacctmgr("add user alice account=physics qos=q defaultqos=q", "add user bob account=chemistry")
    cluster.sacctmgr("add user carol account=biology qos=-q")
    before = cluster.policy()
    accounts = {
        "physics": {"users": {"alice": {"qos_remove": ["normal"], "default_qos": "unset"}}},
        "chemistry": {"qos_remove": ["normal"]},
        "biology": {"qos": ["q"]},
    }
    cluster.converge({"accounts": accounts})
    assert sorted(cluster.show("assoc user=alice,bob,carol format=User,QOS")) == ["alice|", "bob|", "carol|"]
    cluster.converge({})
    assert cluster.policy() == before


def test_a_default_qos_is_handed_over_before_the_old_one_goes(cluster):
    def using(name):
        users = {"alice": {"default_qos": name}, "bob": {"qos": [name]}}
        return {"qos": {name: {}}, "accounts": {"physics": {"qos": [name], "default_qos": name, "users": users}}}

    cluster.converge(using("old"))
    cluster.converge(using("new"))
    assert cluster.show("assoc account=physics format=QOS,DefaultQOS") == ["new|new"] * 3
    assert sorted(cluster.show("qos format=Name")) == ["new", "normal"]


def test_a_qos_leaves_every_list_before_it_is_deleted(cluster):
    cluster.sacctmgr(f"add qos {','.join(f'q{n:02}' for n in range(14))}", "modify qos q01 set preempt=q09,q10")
    cluster.sacctmgr("add account physics", "add user alice account=physics qos=normal,q09,q10")
    cluster.sacctmgr("add user bob account=physics qos=q09,q10", "add user carol account=physics qos=+q09,+q10")
    cluster.reconfigure(cluster.read("/etc/slurm/slurm.conf").replace("Nodes=gpu1 ", "Nodes=gpu1 DenyQos=q09,q03 "))
    before = cluster.policy()
    cluster.converge({"qos": {"q09": {"state": "absent"}}})
    assert [cluster.own("QOS", "physics", user) for user in ("alice", "bob", "carol")] == ["normal,q10", "q10", "+q10"]
    assert (cluster.show("qos q01 format=Preempt"), cluster.partition("gpu1")["DenyQos"]) == (["q10"], "q03")
    cluster.restart()
    assert cluster.submit("bob", "--qos=q10")
    cluster.converge({"qos": {"q09": {}}})
    assert cluster.policy() == before


@pytest.mark.one_version
def test_the_only_qos_of_a_list_is_not_deleted(cluster):
    cluster.sacctmgr("add qos q", "add account physics", "add user alice account=physics qos=q")
    assert "association alice in physics (qos)" in cluster.refused({"qos": {"q": {"state": "absent"}}})


def test_a_preempt_list_can_lead_to_one_that_was_emptied_by_hand(cluster):
    cluster.sacctmgr(
        "add qos low,lower preempt=normal", "modify qos low set preempt=", "modify qos lower set preempt-=normal"
    )
    cluster.converge({"qos": {"high": {"preempt": ["low", "lower"]}}})
    assert cluster.show("qos high format=Preempt") == ["low,lower"]


def test_the_default_account_moves_to_the_first_by_name_and_back(cluster):
    cluster.sacctmgr("add account b,c", "add user alice account=c,b defaultaccount=c")
    mine = {"accounts": {"m": {"users": ["alice"]}}}
    cluster.converge(mine)
    cluster.sacctmgr("modify user alice set defaultaccount=m")
    result = cluster.converge({})
    assert cluster.show("user alice format=DefaultAccount") == ["b"]
    assert "m goes, so default_account moves to b" in result["changes"][-1]["notes"]
    cluster.converge(mine)
    assert cluster.show("user alice format=DefaultAccount") == ["m"]


def test_the_plain_default_association_goes_while_a_partition_one_stays(cluster):
    cluster.converge({"accounts": PHYSICS})
    before = cluster.policy()
    cluster.converge({"accounts": {"physics": {"users": {"alice": {"partitions": ["gpu1"]}}}}})
    assert cluster.show("assoc user=alice format=Account,Partition") == ["physics|gpu1"]
    assert (cluster.show("user alice format=DefaultAccount"), len(cluster.show("account"))) == (["physics"], 2)
    job = cluster.submit("alice", "-p gpu1")
    assert cluster.job(job, "%a") == "physics"
    cluster.cancel(job)
    cluster.converge({"accounts": PHYSICS})
    assert cluster.policy() == before


@pytest.mark.usually_on("24.11", "newest")
def test_a_parent_account_does_not_take_its_subtree_along(cluster):
    cluster.sacctmgr("add account science", "add account physics parent=science", "add user alice account=physics")
    assert "account physics (parent)" in cluster.refused({"accounts": {"science": {"state": "absent"}}})
    cluster.converge({"accounts": {"science": {"state": "absent"}, "physics": {"state": "absent"}}})
    assert (cluster.show("account format=Account"), cluster.show("user format=User")) == (["root"], ["root"])


def test_what_has_job_history_comes_back_without_its_old_values(cluster):
    limits = {"grp_jobs": 5, "grp_jobs_accrue": 5, "grp_tres": {"cpu": 50}, "max_wall": "1:00:00", "priority": 3}
    limits.update(min_prio_threshold=1, max_tres_per_node={"cpu": 9}, grp_tres_mins={"cpu": 9999}, grp_wall="9-0")
    qos = {"flags": ["NoDecay"], "usage_factor": 2, "limit_factor": 2, "preempt": ["normal"], "preempt_mode": "cancel"}
    qos.update(max_jobs_accrue_per_user=3, max_jobs_accrue_per_account=3, grace_time=5, preempt_exempt_time=5)
    qos.update(max_tres_run_mins_per_account={"cpu": 9999}, usage_threshold=0.000001, description="old")
    association = {"qos": ["q"], "default_qos": "q", "fairshare": 9, "max_jobs_accrue": 4, "max_jobs": 4}
    association.update({} if cluster.version == "22.05" else {"comment": "old"})
    bare = {"qos": {"q": {}}, "accounts": PHYSICS}
    cluster.converge(bare)
    expected = cluster.policy()
    account = {**limits, **association, "description": "old", "users": {"alice": {**limits, **association}}}
    user = {"alice": {"admin_level": "operator", "wckeys": ["k"]}}
    cluster.converge(
        {
            "qos": {"q": {**limits, **qos}},
            "accounts": {"physics": {**account, "coordinators": ["alice"]}},
            "users": user,
        }
    )
    job = cluster.submit("alice")
    cluster.await_job(job, "RUNNING")
    cluster.cancel(job)
    cluster.converge({})
    cluster.converge(bare)
    assert cluster.policy() == expected


@pytest.mark.one_version
def test_a_user_without_a_login_is_added_without_a_prompt(cluster):
    result = cluster.converge({"accounts": {"physics": {"users": ["ghost"]}}}, command_timeout=20)
    assert cluster.show("user ghost format=DefaultAccount") == ["physics"]
    assert "no Unix login" in result["notices"][0]["message"]


@pytest.mark.usually_on("24.11", "newest")
def test_load_only_creates(cluster):
    """Its `clean` does nothing while jobs run, and it does not shrink a list."""
    cluster.sacctmgr("add qos q1,q2", "add account physics", "add user alice account=physics qos=q1,q2")
    accounts = {f"a{n}": {"fairshare": n + 2, "users": [f"u{n}"]} for n in range(30)}
    result = cluster.converge({"accounts": {**accounts, "physics": {"users": {"alice": {"qos": ["q1"]}}}}})
    loads = [command for command in result["commands"] if " load " in command]
    assert len(loads) == 2
    assert not any("clean" in load or "alice" in load for load in loads)
    assert cluster.own("QOS", "physics", "alice") == "q1"


@pytest.mark.parametrize(
    ("hook", "fault"),
    [
        (
            '[ "$2" != modify ] || set -- -i modify qos q set Priority=11 MaxJobsPU=abc',
            "max_jobs_per_user of QOS q is unset, not 4",
        ),
        ('[ "$2 $3" != "add user" ] || /usr/bin/sacctmgr -i add user bob account=physics MaxJobs=9', None),
        ('[ "$2" != delete ] || set -- -i modify qos old set Priority=1', "QOS old is still there"),
    ],
    ids=["a field is dropped", "somebody else adds a user", "a removal is not done"],
)
@pytest.mark.one_version
def test_the_read_back_decides(cluster, hook, fault):
    cluster.sacctmgr("add qos q,old")
    policy = {"qos": {"q": {"priority": 11, "max_jobs_per_user": 4}, "old": {"state": "absent"}}, "accounts": PHYSICS}
    result = cluster.attempt(policy, **cluster.spy(hook))
    assert (result["failed"], result["changed"]) == (bool(fault), True)
    assert (fault or "") in result.get("msg", "")
    cluster.converge(policy)
    assert cluster.show("qos q,old format=Name,Priority,MaxJobsPU") == ["q|11|4"]


@pytest.mark.one_version
def test_an_account_that_vanishes_during_the_run_fails_it(cluster):
    cluster.sacctmgr("add account physics")
    hook = '[ "$2 $3" != "add user" ] || /usr/bin/sacctmgr -i delete account physics'
    assert cluster.attempt({"accounts": PHYSICS}, **cluster.spy(hook))["failed"]


@pytest.mark.usually_on("24.11", "newest")
def test_a_further_wckey_does_not_become_the_default(cluster):
    for keys in (["k2", "k3"], ["k1", "k2"], ["k1", "k2", "k4"]):
        cluster.converge({"accounts": {"a": {"users": ["alice"]}}, "users": {"alice": {"wckeys": keys}}})
        assert cluster.show("user alice format=DefaultWCKey") == ["k2"]


def test_the_slow_column_of_default_wckeys_is_read_only_once_there_are_wckeys(cluster):
    for users, is_read in (({}, False), ({"alice": {"wckeys": ["k1", "k2"], "default_wckey": "k2"}}, True)):
        policy = {"accounts": PHYSICS, "users": users}
        cluster.apply(policy)
        assert cluster.preview(policy, **cluster.spy())["changes"] == []
        assert any("DefaultWCKey" in argv[-1] for argv in cluster.spied()) == is_read


@pytest.mark.usually_on("24.11", "newest")
def test_an_account_takes_no_namesake_along(cluster):
    kept = {"a": {"users": ["alice"]}, "xy1": {"users": {"alice": {"partitions": ["gpu1"]}}}}
    for name in ("gpu1", "x_1", "x%"):
        cluster.apply({"accounts": {**kept, name: {}}})
        cluster.converge({"accounts": kept})
        assert cluster.show("assoc account=xy1 user=alice format=Partition") == ["gpu1"]
        assert name not in cluster.show("assoc format=Account")


@pytest.mark.usually_on("24.11", "newest")
def test_a_user_takes_no_namesake_along(cluster):
    """slurmdbd reads the _ in user_1 as any character."""
    cluster.sacctmgr("add account a,b", "add user user11 account=a,b", "add user user_1,other_1 account=a")
    cluster.sacctmgr("add user user_1 account=a,b partition=gpu1", "modify user user_1 set DefaultAccount=a")
    cluster.sacctmgr("modify user user_1 set AdminLevel=operator", "add user user_1 wckey=k")
    cluster.sacctmgr("add coordinator account=b names=user_1")
    before = cluster.policy()
    cluster.converge({"users": {"user_1": {"state": "absent"}, "other_1": {"state": "absent"}}})
    left = ["a|", "a|user11", "b|", "b|user11"]
    assert sorted(cluster.show("assoc account=a,b format=Account,User")) == left
    row = [] if cluster.version == "22.05" else ["user_1|None|"]
    assert cluster.show("user user_1,other_1 WithCoord format=User,AdminLevel,Coordinators") == row
    assert cluster.show("wckey user=user_1") == []
    back = {
        "a": {"users": {"user_1": {"partitions": ["*", "gpu1"]}, "other_1": {}}},
        "b": {"users": {"user_1": {"partitions": ["gpu1"]}}},
    }
    cluster.converge({"accounts": back})
    assert cluster.policy() == before


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.usually_on("24.11", "newest")
def test_what_has_moved_does_not_go_with_its_old_parent(cluster, by_hand):
    below = {"low": {"parent": "mid", "users": ["alice"]}, "lowest": {"parent": "low", "users": ["bob"]}}
    own = {"qos": ["q"], "default_qos": "q"}
    cluster.converge({"qos": {"q": {}}, "accounts": {"top": {}, "mid": {"parent": "top", **own}, **below}})
    if by_hand:
        cluster.sacctmgr("modify account where name=mid set Parent=root")
    cluster.converge({"qos": {"q": {}}, "accounts": {"mid": {"parent": "root", **own}, **below}})
    assert set(cluster.show("assoc user=alice,bob format=Account,QOS")) == {"low|q", "lowest|q"}
    if cluster.version != "22.05" and not by_hand:
        assert cluster.show("assoc user=bob format=Lineage") == ["/mid/low/lowest/0-bob/"]
        assert cluster.show("account top") == []


def test_a_usage_factor_or_a_priority_that_is_put_back_is_so_for_slurmctld_too(cluster):
    """For -1, slurmdbd stores the default, but tells slurmctld 4294967295."""
    lab = {"accounts": {"lab": {"users": ["alice"], "qos": ["q", "high"]}}}
    cluster.converge({**lab, "qos": {"q": {"usage_factor": 2, "priority": 5}, "high": {"priority": 10}}})
    cluster.converge({**lab, "qos": {"q": {}, "high": {"priority": 10}}})
    cluster.sacctmgr("modify qos q set GrpJobs=77")
    cluster.wait("the change", "scontrol -o show assoc_mgr flags=qos qos=q | grep -q GrpJobs=77")
    cluster.finished("alice", "-q q -c1", "sleep 2")
    cluster.wait("the usage", "sshare -nPU -u alice -o rawusage | grep -q '^[1-9]'")
    assert cluster.usage()["alice"] < 100
    waiting = cluster.submit("alice", "-q q --begin=now+1day")
    assert int(cluster.job(waiting, "%Q")) <= 10000  # the weight of fairshare


@pytest.mark.only_on("24.11", "newest")
@pytest.mark.usually_on("newest")
def test_a_new_user_under_a_renamed_users_old_name_does_not_take_them_along(cluster):
    """The paths are put back as 23.11 to 24.11.1 leave them after a rename."""
    cluster.sacctmgr("add account lab,other", "add user bob account=lab", "modify user bob set NewName=carol")
    stale = "UPDATE phoebe_assoc_table SET lineage='/lab/0-bob/' WHERE user='carol'"
    cluster.run(["mariadb", "--no-defaults", "--skip-ssl", "slurm_acct_db", "-e", stale])
    cluster.converge({"accounts": {"other": {"users": ["bob"]}}})
    cluster.converge({})
    assert cluster.show("assoc user=bob,carol format=User,Account") == ["carol|lab"]

    cluster.converge({"accounts": {"lab": {"users": ["bob"]}}})
    assert "would remove association carol in lab too" in cluster.refused({})
    cluster.sacctmgr("delete user bob account=lab")
    assert cluster.show("assoc user=bob,carol format=User,Account") == []


def test_a_job_that_only_slurmdbd_knows_is_seen_before_it_stops_a_removal(cluster):
    """A crash of slurmctld leaves such jobs."""
    cluster.converge({"accounts": {"lab": {"users": ["alice", "bob"]}}})
    cluster.finished("bob", script="true")
    runaway = "UPDATE phoebe_job_table SET id_job=77, state=1, time_end=0, time_submit=time_submit - 9"
    cluster.run(["mariadb", "slurm_acct_db", "-e", runaway])
    assert "Job(s) active" in str(cluster.run("sacctmgr -i delete user bob", check=False))
    without_bob = {"accounts": {"lab": {"users": ["alice"]}}}
    assert "Only slurmdbd knows 77: `sacctmgr show runawayjobs` ends" in cluster.refused(without_bob)
    impact = cluster.converge(without_bob, when_busy="retire")["impact"]
    (blocked,) = [one["message"] for one in impact if one["kind"] == "retirement_blocked"]
    assert "77 of bob (only slurmdbd" in blocked
    cluster.run("sacctmgr -i show runawayjobs")
    cluster.converge(without_bob)
    assert cluster.show("assoc user=bob format=User") == []

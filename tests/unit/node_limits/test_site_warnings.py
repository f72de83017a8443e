"""What the plan says of other job_submit plugins, and of a shared partition that was changed alone."""

import pytest

from plugins.module_utils._features.node_limits.site_rules import Mirror, of_plugins, plugin_names


@pytest.mark.parametrize(
    ("plugins", "said"),
    [
        ("", []),
        ("all_partitions,job_submit/lua,throttle", []),
        ("lua,all_partitions", ["all_partitions runs after lua. It no longer chooses"]),
        ("partition", ["partition may choose a generated partition"]),
        ("evaluate", ["evaluate sees SHARED@NODE if a user types that"]),
        ("one,lua,job_submit/two", ["one sees SHARED@NODE", "two runs after lua, so it sees SHARED@NODE"]),
    ],
)
def test_other_plugins(plugins, said):
    messages = list(of_plugins(plugins))
    assert len(messages) == len(said)
    assert all(part in message for part, message in zip(said, messages))


def test_a_plugin_whose_name_contains_lua_is_not_lua():
    assert plugin_names("evaluate,job_submit/lua") == ["evaluate", "lua"]


@pytest.mark.parametrize(
    ("own", "copies", "differing", "admits_alike"),
    [
        ({}, [], [], True),
        ({"Nodes": "n[1-2]", "Default": "YES"}, [{"Nodes": "n1"}], [], True),
        ({}, [{"State": "DOWN"}, {}], [], True),
        ({}, [{"State": "DOWN"}, {"State": "DOWN"}], ["State"], False),
        ({"State": "DOWN"}, [{"State": "DOWN"}, {}], ["State"], False),
        ({"GraceTime": "5"}, [{"GraceTime": "0"}], ["GraceTime"], True),
        ({}, [{"DenyAccounts": "a"}], ["DenyAccounts"], False),
    ],
)
def test_a_shared_partition_that_was_changed_alone(own, copies, differing, admits_alike):
    mirror = Mirror({"State": "UP", **own}, [{"State": "UP", **copy} for copy in copies])
    assert (mirror.differing, mirror.admits_alike) == (differing, admits_alike)

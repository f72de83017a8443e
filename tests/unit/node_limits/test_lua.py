"""The text of job_submit.lua."""

from plugins.module_utils._features.node_limits import lua


def test_text_stays_text_in_lua():
    assert lua.literal({'a"]=os.exit()--\n\\ö': [1, True]}) == (
        '{["a\\034\\093\\061os.exit\\040\\041--\\010\\092\\195\\182"] = {1, true}}'
    )

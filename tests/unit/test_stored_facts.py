"""What is noted on the controller must mean the same when it is read later, or on another host."""

import json

import pytest

from plugins.module_utils._history.run import Run
from plugins.module_utils._host.time_zone import time_zone
from plugins.module_utils._model.objects import Key
from plugins.module_utils._plan.change import MODIFY, Change


def test_the_history_keeps_all_of_a_change():
    change = Change(Key("qos", "q"), MODIFY, {"priority": "1"}, {"priority": "2"}, ("a note",), ("priority",), ("*",))
    run = Run("id", 1, "who", "login", "root", "commit", "default", "plan-1", [change], not_done=[change])
    assert Run.from_json(json.loads(json.dumps(run.to_json()))).changes == [change]


@pytest.mark.parametrize(("given", "rule"), [(":{file}", "JST-9"), ("{file}", "JST-9"), (":Asia/Tokyo", "Asia/Tokyo")])
def test_a_time_zone_names_no_file_of_the_controller(tmp_path, monkeypatch, given, rule):
    (tmp_path / "localtime").write_bytes(b"TZif2\0\xff\nJST-9\n")
    monkeypatch.setenv("TZ", given.format(file=tmp_path / "localtime"))
    assert time_zone() == rule

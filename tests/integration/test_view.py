"""A plan from a saved view is the live preview. With SAVE_VIEWS set, this also writes the unit tests' views."""

import os

from support.gpus import PREEMPTION
from support.scratch_hooks import NODES, Modules, start_with_hooks
from support.views import INVENTORIES, SAVED, SETTINGS, engine_input, plan_from

from plugins.module_utils._model.view import View
from plugins.module_utils._preview.captured import Captured


def on_nodes(cluster, stage, source):
    options = {"stage": stage, "source": source, "backup": False}
    return {node: Modules(cluster).run(node, {**options, "host": node}) for node in NODES}


def survey(cluster):
    question = cluster.engine(engine_input("everything", check_mode=True))["survey"]
    return {node: result["survey"] for node, result in on_nodes(cluster, "survey", question).items()}


def compare(cluster, moment, names):
    answers = survey(cluster)
    plans = [engine_input(name, check_mode=True, survey=answers) for name in names]
    text = cluster.engine({"plans": plans, "settings": SETTINGS, "survey": answers})["view"]
    if os.environ.get("SAVE_VIEWS"):
        (SAVED / f"{cluster.version}-{moment}.json").write_text(text + "\n")
    ids, captured = set(), Captured.from_file(cluster.capture().encode())
    for name, given in zip(names, plans):
        live, plan = cluster.engine(given), plan_from(View.loaded(text), INVENTORIES[name])
        assert str(plan.preview.plan_id) == live["plan_id"]
        assert [change.to_json() for change in plan.preview.changes] == live["changes"]
        assert [str(command) for command in plan.work.commands()] == live["commands"]
        assert [warning.message for warning in plan.preview.warnings] == [one["message"] for one in live["notices"]]
        assert [item.to_json() for item in plan.preview.impact] == live["impact"]
        assert [refusal._asdict() for refusal in plan.preview.refusals] == live["refusals"]
        # A capture knows neither the inventory nor the nodes.
        from_capture = plan_from(captured.view, INVENTORIES[name])
        assert str(from_capture.preview.plan_id) == live["plan_id"]
        assert [change.to_json() for change in from_capture.preview.changes] == live["changes"]
        assert [str(command) for command in from_capture.work.commands()] == live["commands"]
        assert [effect.to_json() for effect in from_capture.preview.effects] == live["effects"]
        ids.add(live["plan_id"])
    assert len(ids) == len(names)
    return answers, plan_from(View.loaded(text), INVENTORIES["everything"]).preview.plan_id


def test_a_plan_from_the_saved_view_is_the_live_preview(start):
    cluster = start_with_hooks(start, *PREEMPTION)
    cluster.run("groupadd lab && usermod -aG lab alice && usermod -aG lab bob")
    assert cluster.finished("alice", "-c2", "sleep 1") == "1"
    answers, plan_id = compare(cluster, "before", ["everything"])

    # The id from the saved view is good for the real run.
    given = engine_input("everything", check_mode=False, survey=answers)
    paused = cluster.engine({**given, "settings": {**SETTINGS, "plan_id": str(plan_id)}})
    assert not paused["failed"], paused["msg"]
    on_nodes(cluster, "install", paused["hosts"]["files"])
    assert not cluster.engine(engine_input("everything", check_mode=False, resume=paused["paused"]))["failed"]

    cluster.await_job(cluster.submit("alice", "-A lab -q shared -p gpu -G3"), "RUNNING")
    cluster.submit("alice", "-A lab -q shared -p gpu -G3 --hold")
    compare(cluster, "after", list(INVENTORIES))

"""The lines for people: the plan, errors, and what the callback folds and sums up."""

import queue
import random

import pytest
from support.playbooks import unwrapped

from plugins.module_utils._model.errors import Lists, listed, summary
from plugins.module_utils._model.notation import hosts
from plugins.module_utils._model.objects import Key
from plugins.module_utils._plan.change import Change
from plugins.plugin_utils.drift import as_drift
from plugins.plugin_utils.failures import for_people, for_programs
from plugins.plugin_utils.folding import Note, Notes, folded
from plugins.plugin_utils.heartbeat import Heartbeat
from plugins.plugin_utils.outcome import Outcome
from plugins.plugin_utils.printed_plan import printed_plan
from plugins.plugin_utils.task_failure import failure_lines
from plugins.plugin_utils.terminal import WIDTH, wrapped

HEADING = "phoebe: some (plan-1)"


def planned(changes=(), **more):
    rows = [change.to_json() for change in changes]
    return {"cluster": "phoebe", "summary": "some", "plan_id": "plan-1", "changes": rows, **more}


def limit_of(user, jobs):
    return Change(Key("association", "a", user), "modify", {"max_jobs": "1"}, {"max_jobs": str(jobs)})


def entry(name, status):
    whom = {"for": "job 7", "user": "alice", "account": "physics"}
    return {"id": name, "status": status, "method": "usage", "kind": "refund", "reason": "GPU failed", **whom}


def joined(lines):
    assert max(map(len, lines)) <= WIDTH
    return unwrapped("\n".join(lines)).splitlines()


def test_objects_with_the_same_change_share_a_line_and_removals_come_first():
    changes = [limit_of("alice", 2), limit_of("bob", 2), Change(Key("qos", "old"), "remove", {}, {})]
    assert printed_plan(planned(changes)) == [
        HEADING,
        "remove QOS old",
        "modify association alice in a, association bob in a: max_jobs: 1 -> 2",
    ]


def test_a_large_plan_is_cut_and_says_where_the_rest_is(monkeypatch):
    changes = [limit_of(f"u{n}", 2 + n % 100) for n in range(2000)]
    changes.append(Change(Key("qos", "q"), "create", {}, {"description": "word " * 2000 + "end"}))
    lines = joined(printed_plan(planned(changes), "in plan.json"))
    assert len(lines) == 13
    assert lines[1].endswith("association u400 in a and 15 more (in plan.json): max_jobs: 1 -> 2")
    assert lines[11] == "... and 90 more lines of what to modify (in plan.json)"
    assert "more characters (in plan.json)" in lines[12]
    monkeypatch.setattr(Lists, "are_whole", True)
    whole = "\n".join(joined(printed_plan(planned(changes))))
    assert (whole.count("association"), whole.count("word"), "more" in whole) == (2000, 2000, False)


def test_with_nothing_to_change_the_plan_has_two_lines():
    ledger = {"entries": [entry(f"e{n}", "applied") for n in range(50)], "usage": [], "restarts": False}
    probes = [{"probe": f"u{n}", "outcome": "accepted", "passed": True} for n in range(50)]
    assert printed_plan(planned(ledger=ledger, probes=probes)) == [HEADING, "50 probes passed"]


@pytest.mark.parametrize("statuses", [("to_apply", "to_reverse"), ("newly_applied", "reversed")])
def test_the_ledger_reads_the_same_before_and_after(statuses):
    usage = [{"kind": "account", "name": "physics", "before": 9, "after": 5}]
    ledger = {"entries": list(map(entry, "ab", statuses)), "usage": usage, "restarts": True}
    assert printed_plan(planned(ledger=ledger))[1:] == [
        "apply ledger entry a: refund for job 7 of alice in physics, by usage. GPU failed",
        "reverse ledger entry b: refund for job 7 of alice in physics, by usage. GPU failed",
        "raw usage of account physics: 9 -> 5",
        "stop and start slurmctld once, to change usage",
    ]


def test_a_paused_run_does_not_call_its_probes_not_run():
    probes = [{"probe": "alice", "outcome": "not_run"}]
    assert printed_plan(planned(probes=probes)) == [HEADING, "1 probe not run"]
    assert printed_plan(planned(probes=probes, paused="token")) == [HEADING]


def test_text_cannot_steer_the_terminal_or_start_a_line():
    assert wrapped(["a\x1b[2Jb\rc\nThe plan is applied."]) == [r"a\x1b[2Jb\rc\nThe plan is applied."]


def test_a_cut_list_in_a_message_says_where_the_rest_is():
    assert listed("abc", 2) == "a, b and 1 more (-v shows all)"


def test_an_error_is_in_the_result_once_for_people_and_whole_for_programs():
    errors = [f"policy.yml:{n}: error{n}x " + "and so on " * 20 + "end" for n in range(100)]
    result = {"failed": True, "msg": summary(errors), "errors": errors}
    short = for_people(result)
    assert str(short).count("error7x") == 1
    assert joined(short["printed_error"])[1:] == [*errors[:30], "... and 70 more errors (-v shows all)"]
    assert for_programs(result) == result


def test_a_long_failure_keeps_what_to_do_and_the_state_of_the_cluster():
    message = "\n".join(["sacctmgr " + "user, " * 1500 + "failed. Run again.", *["said"] * 500, "It stopped halfway."])
    lines = joined(for_people({"failed": True, "msg": message, "restored": {"conf": True}})["printed_error"])
    assert (lines[0].endswith("failed. Run again."), "-v shows all" in lines[0], len(lines[0]) < 1300) == (True,) * 3
    assert lines[-2:] == ["... and 470 more lines (-v shows all)", "It stopped halfway."]


def test_long_drift_keeps_each_title():
    edits = [Change(Key("qos", f"q{n}"), "create", {}, {}, hand_edits=("*",)) for n in range(80)]
    lines = joined(for_people(as_drift(planned([*edits, limit_of("bob", 2)])))["printed_error"])
    assert lines[-3:-1] == ["  ... and 30 more (-v shows all)", "In the inventory, but not yet applied:"]


def test_a_failure_without_a_message_shows_its_result():
    assert failure_lines({"changed": False, "status": 503}, is_ours=False) == [
        'The task gave no message. It returned {"status": 503}'
    ]


def test_folded_names_are_slurms_notation_for_the_same_hosts():
    assert folded(["gpu03", "ctl", "gpu01", "gpu02", "gpu09", "n9.a", "n10.a"]) == "ctl, gpu[01-03,09], n[9-10].a"
    rng = random.Random(1)
    for __ in range(200):
        names = {f"{rng.choice(['a', 'r1n'])}{rng.randrange(14):0{rng.randint(1, 3)}}" for __ in range(30)}
        assert sorted(hosts(folded(names))) == sorted(names)


def test_notes_that_differ_only_in_their_host_are_folded():
    notes = Notes()
    for host in ("n1", "n10", "n2"):
        notes.add(Note("Failed", f"no route to {host}."), host, [host])
        notes.add(Note("Failed", "n1 has the lock"), host, [host])
    notes.add(Note("Failed", "n3 is full"), "n3", ["n3"])
    assert [(note.text, folded(names)) for note, names in notes.take()] == [
        ("no route to <host>.", "n[1-2,10]"),
        ("n1 has the lock", "n[1-2,10]"),
        ("n3 is full", "n3"),
    ]
    for host in ("n1", "n4"):
        notes.add(Note("Failed", f"no route to {host}."), host, [host])
    assert (notes.take(), notes.take_late()) == ([], [(Note("Failed", "no route to <host>."), {"n4"})])


def test_the_outcome_counts_the_hosts_whose_files_change():
    outcome = Outcome(is_preview=True, unreached={"n301"})
    for n in range(1, 301):
        outcome.previewed.add(f"n{n}", {"files": ["/etc/slurm/slurm.conf"]}, is_ours=True)
    assert outcome.lines() == [
        "Preview only. Nothing was changed.",
        "Files would change on 300 hosts: n[1-300].",
        "Could not reach 1 host: n301.",
    ]


def test_a_long_task_says_whom_it_waits_for_but_seldom_while_nothing_changes():
    lines = queue.Queue()
    heartbeat = Heartbeat(lines.put, seconds=0.002)
    for host in ("n1", "n2", "n3"):
        heartbeat.host_starts(host, "Look")
    heartbeat.host_ends("n1")
    heartbeat.start()
    try:
        assert all(lines.get(timeout=30).endswith(" s] Look: 1 host done, waiting for n[2-3]") for __ in range(4))
        with pytest.raises(queue.Empty):
            lines.get(timeout=0.2)
        heartbeat.has_work = True
        assert lines.get(timeout=30)
    finally:
        heartbeat.stop()

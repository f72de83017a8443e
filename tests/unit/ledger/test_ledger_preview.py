"""The ledger is planned from the view alone, and stores what earlier releases have stored."""

import json
from dataclasses import replace

from support.ledger import charge, grant, refund

from plugins.module_utils._ledger.decay import Clock
from plugins.module_utils._ledger.entries import METHODS
from plugins.module_utils._ledger.history import JobRun, Rename
from plugins.module_utils._ledger.journal import Journal
from plugins.module_utils._ledger.preview import open_ledger, preview_ledger
from plugins.module_utils._ledger.questions import DECAY_CLOCK, JOB_RUNS, JOURNAL, RENAMES
from plugins.module_utils._model.cluster import RAW, Facts, Live
from plugins.module_utils._model.declared import Declared
from plugins.module_utils._model.objects import ACCOUNT, ASSOCIATION, QOS, ROOT, Key
from plugins.module_utils._model.questions import Answers
from plugins.module_utils._model.record import Record
from plugins.module_utils._model.settings import Settings
from plugins.module_utils._model.view import JOBS_WITH_SEVERAL_QOS, PARTITIONS, POLICY, RECORD, SHARES, View

NOW = 1_800_000_000
PHYSICS, ALICE = Key(ACCOUNT, "physics"), Key(ASSOCIATION, "physics", "alice")
FACTS = Facts("phoebe", (24, 11), {"prioritytype": "priority/multifactor"}, tres=frozenset({"cpu"}))
RUN = JobRun(
    "7", "7", "3", "alice", "physics", "gpu", "normal", "FAILED", NOW - 900, NOW - 800, {"cpu": 4, "billing": 4}
)

# Before alice had her name, 40 were charged to her.
_LINES = [[["association", "physics", "alicia", ""], {RAW: 40.0}]]
_BOOKING = {"lines": _LINES, "as_of": 0, "at": NOW - 60, "last_reset": 0, "number": "3", "half_life": 0, "lost": False}
_ENTRY = {"id": "old", "reason": "test", "method": "usage", "sign": 1, "target": _LINES[0][0], "raw_usage": 40.0}
_POSTING = {
    "entry": _ENTRY,
    "price": _BOOKING,
    "arithmetic": ["raw usage 40"],
    "run": "",
    "share": 0,
    "applied": {"assoc_usage": _BOOKING, "qos_usage": {**_BOOKING, "lines": []}},
    "user": "",
    "closed": False,
}
STORED = {
    "cluster": "phoebe",
    "owners": {"default": {"old": _POSTING}},
    "reversed": [],
    "paused": False,
    "intent_owner": "",
    "intents": {},
    "format": 2,
}


def view_of_phoebe():
    objects = {ROOT: {}, PHYSICS: {"parent": "root"}, ALICE: {}, Key(QOS, "normal"): {}}
    readers = {
        POLICY: lambda: Live(objects, ids={ROOT: "1", PHYSICS: "2", ALICE: "3"}),
        RECORD: lambda: Record("phoebe"),
        PARTITIONS: lambda: {"gpu": {}},
        SHARES: lambda: {PHYSICS: {RAW: 440.0}, ALICE: {RAW: 440.0}},
        JOBS_WITH_SEVERAL_QOS: lambda: ["9"],
        JOURNAL: lambda: Journal.from_json(STORED),
        DECAY_CLOCK: lambda: Clock(half_life=0, period=300, last_tick=NOW - 10),
        JOB_RUNS: lambda jobs: [RUN],
        RENAMES: lambda since: [Rename(NOW - 30, "alicia", "alice")],
    }
    return View(FACTS, NOW, "/state", Answers(readers))


def bank():
    return Declared(present={PHYSICS: {"grp_tres_mins": "cpu=100"}})


def previewed(entries, view):
    ledger = open_ledger({"ledger": entries}, METHODS, bank(), view, Settings())
    assert ledger.declared.problems == []
    return preview_ledger(ledger, view, Settings())


def test_a_saved_view_gives_the_same_preview():
    entries, view = [charge(), refund(7, refund="50%"), grant(5)], view_of_phoebe()
    preview = previewed(entries, view)
    assert preview.summary == ["3 ledger entries to apply", "1 ledger entry to reverse"]
    assert [(change.key, change.before, change.after) for change in preview.report.usage] == [(ALICE, 440, 300)]
    assert [refusal.guard for refusal in preview.refusals] == ["restart"]
    assert "several QOS: 9." in preview.warnings[-1].message
    assert previewed(entries, View.loaded(view.saved())) == preview


def test_limits_and_problems_leave_the_given_declaration_as_it_is():
    given = bank()
    ledger = open_ledger({"ledger": [grant(5), refund(8)]}, METHODS, given, view_of_phoebe(), Settings())
    assert ledger.declared.present == {PHYSICS: {"grp_tres_mins": "cpu=105"}}
    assert [problem.path for problem in ledger.declared.problems] == [("ledger", 1)]
    assert given == bank()


def test_an_empty_ledger_reads_no_usage():
    """It must pass on a cluster that counts none."""
    answers = Answers({POLICY: lambda: Live({}), RECORD: lambda: Record("phoebe"), JOURNAL: lambda: Journal("phoebe")})
    preview = previewed([], replace(view_of_phoebe(), answers=answers))
    assert (preview.digest, preview.report.to_json()) == ("", {"entries": [], "usage": [], "restarts": False})


def test_the_journal_is_written_as_it_was_read():
    assert json.dumps(Journal.from_json(STORED).to_json()) == json.dumps(STORED)

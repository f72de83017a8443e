"""The planner with a clock and a queue. It takes each target for the next live state, and so judges no command."""

import json
from dataclasses import replace

from plugins.module_utils._inventory.parse import parse
from plugins.module_utils._kinds.partition import visible
from plugins.module_utils._ledger.journal import Journal
from plugins.module_utils._ledger.questions import JOURNAL
from plugins.module_utils._limits.effective import Effective
from plugins.module_utils._model import view as questions
from plugins.module_utils._model.cluster import Job, Live
from plugins.module_utils._model.dates import moment
from plugins.module_utils._model.objects import ASSOCIATION, BUILT_IN, Key
from plugins.module_utils._model.questions import Answers
from plugins.module_utils._model.record import Record
from plugins.module_utils._model.renaming import renamed
from plugins.module_utils._model.settings import Settings
from plugins.module_utils._model.view import View
from plugins.module_utils._plan.remit import Remit
from plugins.module_utils._preview.last_applied import last_applied
from plugins.module_utils._preview.request import Request
from plugins.module_utils._preview.timing import timing_of
from support.views import SAVED

_SAVED = View.loaded((SAVED / "24.11-before.json").read_text())


def differences(one, other, path=()):
    """Between two nests of maps and lists, for a message that can be read."""
    if isinstance(one, list) and isinstance(other, list) and all(isinstance(row, dict) for row in one + other):
        one, other = ({row["object"]: row for row in rows} for rows in (one, other))
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return [] if one == other else [(path, one, other)]
    return [found for key in {**one, **other} for found in differences(one.get(key), other.get(key), (*path, key))]


class TimedPlanner:
    def __init__(self, today="2027-01-01"):
        self.state = {
            key: values for key, values in _SAVED.live.objects.items() if key in BUILT_IN or key.kind == "partition"
        }
        self.record, self.jobs, self.spent = Record("phoebe"), [], {}
        self.facts = _SAVED.facts
        self.go_to(today)

    def go_to(self, date):
        self.now = moment(date)

    def submit(self, account, user, qos, partition="", **more):
        number = str(Key(ASSOCIATION, account, user, partition))
        self.jobs.append(
            Job(str(len(self.jobs) + 1), number, user, account, ("gpu",), (qos,), **{"pending": True, **more})
        )

    def view(self):
        running = {key: visible(values) for key, values in self.state.items() if key.kind == "partition"}
        ids = {key: str(key) for key in self.state if key.kind in ("account", ASSOCIATION)}
        readers = {
            questions.POLICY: lambda: Live(self.state, running, ids),
            questions.RECORD: lambda: self.record,
            questions.JOBS: lambda: self.jobs,
            questions.RUNAWAY_JOBS: list,
            questions.QOS_SPENT: lambda: self.spent,
            questions.RESERVATIONS: dict,
            questions.DELETED_USERS: frozenset,
            questions.HAS_LOGIN: lambda name: name == "known@site",
            questions.CONF_FILES: lambda: _SAVED.ask(questions.CONF_FILES),
            JOURNAL: lambda: Journal("phoebe"),
        }
        return View(self.facts, self.now, "", Answers(readers))

    def course(self, policy, **settings):
        settings = Settings.of({**policy, **settings})
        request, view, declared = Request(settings, None, check_mode=True), self.view(), parse(policy, False)
        if settings.due_only:
            request, declared = last_applied(request, view)
        timing = timing_of(request, declared, view)
        self.names = timing.declared.new_names
        return timing.course(timing.declared, Remit(request.settings, request.owner))

    def findings(self, policy, **settings):
        course = self.course(policy, **settings)
        return course.findings(Effective(course.plan.target.objects, self.facts))

    def apply(self, policy, **settings):
        course = self.course(policy, **settings)
        users = {key: new for key, new in self.names.items() if key.kind == "user"}
        numbers = {str(key): str(renamed(key, users)) for key in self.state}
        self.jobs = [
            replace(job, association=numbers.get(job.association), qos=(course.moves.get(job.id, job.qos[0]),))
            for job in self.jobs
        ]
        self.state = course.plan.target.objects
        self.record = Record.from_json(json.loads(json.dumps(course.plan.record_after.to_json())))
        assert self.record == course.plan.record_after
        again = self.course(policy, **settings)
        assert (again.changes, again.moves) == ([], {}), (again.changes, again.moves)
        assert not (found := differences(again.plan.record_after.to_json(), self.record.to_json())), found
        return course

    def due(self):
        return self.apply({}, due_only=True)

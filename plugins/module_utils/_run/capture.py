"""The module capture: it asks a live view all that any plan can ask."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from .._features.registry import FEATURES
from .._host import unix
from .._host.plan.submit_script import ScriptPaths
from .._host.time_zone import time_zone
from .._kinds.registry import unix_groups_in
from .._ledger.apply.history import read_runs_of
from .._ledger.audit import with_renames_followed
from .._ledger.questions import DECAY_CLOCK, JOURNAL
from .._model import host as of_host
from .._model import view as questions
from .._model.errors import SlurmError
from .._model.notation import whole_job
from .._model.objects import USER
from .._model.packing import unpacked
from .._model.questions import Answers, Question
from .._model.settings import Settings
from .._model.view import View
from .._plan.on_demand import widened
from .._plan.restarts import restart_warnings
from .._preview import withheld
from .._preview.captured import DIRECTORY, PAST_JOBS, TIME_ZONE, CaptureOrder, Directory, PastJobs, as_file
from .._slurm.conf.hook_lines import USUAL_MAIL
from .._slurm.conf.hooks import HOOKS, launcher
from .._slurm.conf.parsed import Conf
from .._slurm.history import recent_jobs
from .._slurm.runner import Runner
from .reading import connect, live_view

_MOST_RUNS = 50_000
_ALWAYS: tuple[Question[Any], ...] = (
    *(questions.POLICY, questions.RECORD, questions.JOBS, questions.PLACED_JOBS, questions.NODES, JOURNAL),
    *(questions.ON_DEMAND, questions.DYNAMIC_NODES, questions.RESERVATIONS, questions.SPENT, questions.UNLOADED_USERS),
    *(questions.QOS_SPENT, questions.DELETED_USERS, questions.RUNAWAY_JOBS),
    *(of_host.PROGRAMS, of_host.SETTINGS_FILES, of_host.INTERPRETER, of_host.HAS_SYSTEMD),
)


def capture(settings: Settings, packed_order: str) -> str:
    order = unpacked(packed_order, CaptureOrder)
    cluster = connect(settings)
    with cluster.locked(write=False):
        view = live_view(cluster)
        _ask_of_slurm(view)
        _ask_of_host(view)
    users = {*order.users, *(key.name for key in view.live.objects if key.kind == USER)}
    known = {
        **view.answers.known(),
        (DIRECTORY.name,): _directory(users, order.groups, view),
        (PAST_JOBS.name,): _past_jobs(cluster.runner, order.jobs, order.days),
        (TIME_ZONE.name,): time_zone(),
    }
    return as_file(_without_secrets(view, known), order.collection)


def _ask_of_slurm(view: View) -> None:
    for question in _ALWAYS:
        view.ask(question)
    restart_warnings(view)
    with_renames_followed(view.ask(JOURNAL), view, ())
    if view.facts.counts_usage:
        view.ask(questions.SHARES)
        view.ask(questions.FAIRSHARE)
        view.ask(questions.QOS_USAGE)
        with contextlib.suppress(SlurmError):  # only a ledger needs it, and its plan then says what the view lacks
            view.ask(DECAY_CLOCK)


def _ask_of_host(view: View) -> None:
    host, conf = view.host, Conf.of(view.ask(questions.CONF_FILES))
    scripts, planners = ScriptPaths.beside(conf.path), [feature.planner() for feature in FEATURES]
    services = [service for planner in planners for service in planner.services]
    paths = [*map(launcher, HOOKS), scripts.script, scripts.site, scripts.unused]
    paths += [planner.settings_file for planner in planners if planner.settings_file]
    paths += [path for service in services for path in (service.command, service.unit_file)]
    for path in paths:
        host.exists(path)
        if host.folder(path) is None:
            host.file(path)
    for path in USUAL_MAIL:
        host.exists(path)
    for folder in (scripts.folder, *_plugin_folders(view, conf)):
        host.folder(folder)
    if host.exists(scripts.site):
        host.can_read(scripts.site, view.facts.slurm_user.uid)
    for service in services:
        if host.has_systemd and host.exists(service.unit_file):
            host.service_is_down(service.unit)


def _plugin_folders(view: View, conf: Conf) -> Iterator[str]:
    for setting in (conf.settings().get("plugindir", ""), view.facts.config.get("plugindir", "")):
        yield from setting.split(":")


def _directory(users: set[str], groups: Sequence[str], view: View) -> Directory:
    listed = unix.listed_logins()
    unlisted = {name for name in users - listed if unix.login(name)}
    in_slurm = (key.name for key in view.live.objects if key.kind == USER)
    by_primary_group = unix.users_by_primary_group(in_slurm)
    members: dict[str, Sequence[str] | None] = dict(unix.listed_groups(by_primary_group))
    named = {name for key, values in widened(view).live.objects.items() for name in unix_groups_in(key, values)}
    for name in {*groups, *named}:
        if (found := unix.group_members(name, by_primary_group)) is not None or name in named:
            members[name] = found
    return Directory(frozenset(listed | unlisted), frozenset(users - listed - unlisted), members, not unlisted)


def _past_jobs(runner: Runner, named: Sequence[str], days: int) -> PastJobs:
    """The jobs are read as a live run would, by their ids. A window of time would cut off tasks and earlier runs."""
    ids = recent_jobs(runner, days, _MOST_RUNS) if days else []
    whole = map(whole_job, named)  # so that another of a job's tasks is there too
    return PastJobs(read_runs_of(runner, sorted({*ids, *whole})), frozenset(named), days)


def _without_secrets(view: View, known: dict[Any, Any]) -> View:
    known[(questions.CONF_FILES.name,)] = withheld.conf_without_secrets(view.ask(questions.CONF_FILES))
    known[(questions.RECORD.name,)] = withheld.record_without_secrets(view.record)
    for key, answer in known.items():
        if key[0] == of_host.FILE.name:
            known[key] = withheld.file_without_secrets(key[1], answer)
    return replace(view, facts=withheld.facts_without_secrets(view.facts), answers=Answers(known=known))

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: brief
type: stdout
short_description: Print the plan, the warnings, the failures and the outcome, and nothing else
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Prints the plan of this collection's tasks, the diffs with C(--diff), the warnings, progress on long work, and the
    outcome.
  - Prints every failure of any task, also one that is ignored or rescued, and every host that is not reached.
  - What many hosts say alike is printed once, with their names folded as in C(gpu[001-300]).
  - Prints nothing else of a task that passes, not even the message of M(ansible.builtin.debug).
requirements:
  - Set C(ANSIBLE_STDOUT_CALLBACK=hpc_policy.slurm.brief), or C(stdout_callback) in ansible.cfg.
"""

EXAMPLES = r"""
# ansible.cfg
# [defaults]
# stdout_callback = hpc_policy.slurm.brief
"""

import atexit
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ansible import constants, context
from ansible.plugins.callback import CallbackBase

from ..module_utils._model.errors import counted
from ..plugin_utils.folding import Note, Notes, folded
from ..plugin_utils.heartbeat import Heartbeat
from ..plugin_utils.outcome import Outcome
from ..plugin_utils.progress import BriefCallback
from ..plugin_utils.task_failure import failure_lines, item_failure_lines
from ..plugin_utils.terminal import WIDTH, paragraphs, wrapped

_COLLECTION = "hpc_policy.slurm."
_WHOLE_PLANS = (f"{_COLLECTION}policy", f"{_COLLECTION}usage_ledger")
_COLOR = re.compile(r"\x1b\[[0-9;]*m")
_ROOT = Path(__file__).resolve().parents[2]
_DIFF = "Diff"
_WARNING = "Warning"
_PLAN_WARNING = "Warning about the plan"


class _Event(NamedTuple):
    """What a task has returned on one host."""

    host: Any
    task: Any
    result: Mapping[str, Any]

    @classmethod
    def of(cls, given: Any) -> _Event:
        if hasattr(given, "result"):
            return cls(given.host, given.task, given.result)
        return cls(given._host, given._task, given._result)  # before ansible-core 2.19

    @property
    def module(self) -> str:
        return str(self.task.resolved_action or self.task.action)

    @property
    def is_ours(self) -> bool:
        return self.module.startswith(_COLLECTION)

    @property
    def results(self) -> list[Mapping[str, Any]]:
        """One for each item of a loop, or else the task's own."""
        items = self.result.get("results") if self.task.loop or self.task.loop_with else None
        return [item for item in items or [self.result] if isinstance(item, Mapping)]

    @property
    def host_names(self) -> set[str]:
        return {self.host.name, str(self.host.vars.get("ansible_host") or self.host.name)}


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "hpc_policy.slurm.brief"

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._notes = Notes()
        self._heartbeat = Heartbeat(self._display.display)
        self._outcome = Outcome(is_preview=bool(context.CLIARGS.get("check")))
        self._play: Any = None
        self._plan: set[tuple[str, ...]] = set()  # what has been printed of the latest plan
        self._failed_items: dict[str, list[str]] = {}  # by host, until the loop ends
        self._has_seen_ours = False
        self._has_empty_own_play = False

    def v2_playbook_on_play_start(self, play: Any) -> None:
        if self._play is None:
            BriefCallback.is_in_use = True
            self._heartbeat.start()
            atexit.register(self._heartbeat.stop)
            atexit.register(self._finish)  # a run that Ansible aborts, or Ctrl-C does, has no stats
        self._play = play
        self._print_notes()

    def v2_playbook_on_no_hosts_matched(self) -> None:
        """That is normal for some of the collection's own plays, as long as another has hosts."""
        if _is_own(self._play):
            self._has_empty_own_play = True
        else:
            self._print(wrapped([f"No hosts matched: {self._play.get_name()}"]), constants.COLOR_WARN)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._print_notes()

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self._print_notes()

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        if task.action.rpartition(".")[2] != "pause":  # which may be asking a question
            self._heartbeat.host_starts(host.name, _name(task))

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._end(_Event.of(result))

    def v2_runner_on_ok(self, result: Any) -> None:
        event = _Event.of(result)
        self._end(event)
        self._record(event, has_failed=False)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._outcome.ignored += bool(ignore_errors)
        self._fail(_Event.of(result), "Failed, and ignored," if ignore_errors else "Failed")

    def v2_runner_item_on_failed(self, result: Any) -> None:
        event = _Event.of(result)
        lines = item_failure_lines(event.result, self._get_item_label(event.result), event.is_ours)
        self._failed_items.setdefault(event.host.name, []).extend(lines)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        event = _Event.of(result)
        self._outcome.unreached.add(event.host.name)
        self._fail(event, "Unreachable")

    def v2_on_file_diff(self, result: Any) -> None:
        self._add_diffs(_Event.of(result))

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._finish()
        outcome = self._outcome
        outcome.failed = {host for host, count in (*stats.failures.items(), *stats.dark.items()) if count}
        outcome.rescued = sum(stats.rescued.values())
        outcome.has_missed_hosts = self._has_empty_own_play and not self._has_seen_ours
        is_bad = outcome.failed or outcome.has_missed_hosts
        self._print(wrapped(outcome.lines()), constants.COLOR_ERROR if is_bad else constants.COLOR_OK)
        # One command may run several playbooks.
        self._outcome, self._notes = Outcome(outcome.is_preview), Notes()
        self._has_seen_ours = self._has_empty_own_play = False

    def _end(self, event: _Event) -> None:
        self._heartbeat.host_ends(event.host.name)
        has_plan = event.is_ours and ("plan_id" in event.result or "summary" in event.result)
        for warning in event.result.get("warnings") or ():
            text = "The text is hidden by no_log." if "censored" in event.result else str(warning)
            self._notes.add(Note(_PLAN_WARNING if has_plan else _WARNING, text), event.host.name, event.host_names)
        if event.result.get("deprecations"):
            self._handle_warnings({"deprecations": event.result["deprecations"]})

    def _fail(self, event: _Event, kind: str) -> None:
        self._end(event)
        self._record(event, has_failed=True)
        if event.is_ours and event.task.diff and "drift" not in event.result:
            self._add_diffs(event)  # Ansible reports none for a task that fails, but a refused plan has one
        task = _name(event.task)
        if event.task.get_path() and not _is_own(event.task):
            task += f" ({event.task.get_path()})"
        lines = self._failed_items.pop(event.host.name, None) or failure_lines(event.result, event.is_ours)
        self._notes.add(Note(kind, "\n".join(lines), task), event.host.name, event.host_names)

    def _record(self, event: _Event, has_failed: bool) -> None:
        """Print the result's plan, and count what it has changed."""
        self._has_seen_ours |= event.is_ours
        outcome = self._outcome
        changes = outcome.previewed if event.task.check_mode else outcome.made
        for result in event.results:
            # Of many tasks that manage one object each, those without a change have nothing to say.
            if event.is_ours and (event.module in _WHOLE_PLANS or result.get("summary") != "no changes"):
                self._print_plan(result)
            if event.is_ours and "printed" in result:
                self._print(result["printed"])
            if event.is_ours and (sentence := _written(result, bool(event.task.check_mode))):
                outcome.written.append(sentence)
            elif result.get("changed"):
                changes.add(event.host.name, result, event.is_ours)
                self._heartbeat.has_work = True
                if event.is_ours and "plan_id" in result and not event.task.check_mode:
                    outcome.is_applied = "paused" not in result
        if has_failed and (event.module in _WHOLE_PLANS or "plan_id" in event.result):
            outcome.is_applied = False

    def _print_plan(self, result: Mapping[str, Any]) -> None:
        """A run returns its plan several times. Of the same plan, only what is new is printed, such as the probes."""
        if "printed_plan" not in result:
            if "summary" in result and "plan_id" not in result:
                self._print(wrapped([f"The inventory is {result['summary']}."]))
            return
        lines = result["printed_plan"]
        if lines[0] != BriefCallback.last_heading:
            BriefCallback.last_heading, self._plan = lines[0], set()
        self._plan.update(paragraphs(result.get("printed_early", ())))
        new = [paragraph for paragraph in paragraphs(lines) if paragraph not in self._plan]
        self._plan.update(new)
        self._print(line for paragraph in new for line in paragraph)

    def _add_diffs(self, event: _Event) -> None:
        for result in event.results:
            is_worth_it = result.get("changed") or "plan_id" in result
            diffs = (result.get("diff") or []) if is_worth_it else []
            for diff in diffs if isinstance(diffs, list) else [diffs]:
                if text := self._get_diff(diff).rstrip("\n"):
                    self._notes.add(Note(_DIFF, text), event.host.name)

    def _print_notes(self) -> None:
        """The failures come last, where a reader looks first."""
        notes = self._notes.take()
        hosts_of_last_diff = None
        for note, hosts in notes:
            if note.kind == _DIFF:
                if hosts != hosts_of_last_diff:
                    self._print(wrapped([f"Diff on {folded(hosts)}:"]))
                self._print([note.text, ""])
                hosts_of_last_diff = hosts
        for note, hosts in notes:
            if note.kind in (_WARNING, _PLAN_WARNING):
                where = f" on {folded(hosts)}" if note.kind == _WARNING else ""
                self._print(wrapped([f"Warning{where}: {' '.join(note.text.split())}"]), constants.COLOR_WARN)
        for note, hosts in notes:
            if note.task:
                lines = wrapped([f"{note.kind} on {folded(hosts)}: {note.task}"])
                lines += [f"  {line}" for line in wrapped(note.text.split("\n"))]
                self._print(lines, constants.COLOR_ERROR)

    def _finish(self) -> None:
        self._print_notes()
        for note, hosts in self._notes.take_late():
            about = note.task or _COLOR.sub("", note.text).split("\n")[0].removeprefix("--- before: ")[:WIDTH]
            self._print(wrapped([f"{note.kind} on {folded(hosts)} too, as above: {about}"]))

    def _print(self, lines: Iterable[str], color: str | None = None) -> None:
        if text := "\n".join(lines):
            self._display.display(text + "\n", color=color)


def _is_own(play_or_task: Any) -> bool:
    """Whether it is written in this collection's playbooks or roles."""
    file = Path(str(play_or_task.get_path()).rpartition(":")[0]).resolve()
    return file.is_relative_to(_ROOT / "playbooks") or file.is_relative_to(_ROOT / "roles")


def _name(task: Any) -> str:
    return str(task.name or task.action)


def _written(result: Mapping[str, Any], is_preview: bool) -> str:
    """What an export or a proposal of refunds has written on the control node."""
    if "added" in result and "file" in result:
        verb = "Would add" if is_preview else "Added"
        return f"{verb} {counted(len(result['added']), 'refund')} to {result['file']}."
    if "unexpressed" in result and result.get("files"):
        return f"{'Would write' if is_preview else 'Wrote'} {', '.join(result['files'])}."
    return ""

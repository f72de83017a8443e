"""A host whose Python is too old cannot even parse a module, so the control node has to say what is wrong."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ansible.plugins.action import ActionBase, normal

from .garbage import collect_rarely

_OLDEST = (3, 9)


def _interpreter(variables: Mapping[str, Any], result: Mapping[str, Any]) -> Any:
    """The Python that the host's variables name, or else the one that Ansible has discovered, if any."""
    given = variables.get("ansible_python_interpreter") or "auto"
    if not given.startswith("auto"):
        return given
    facts = {**variables.get("ansible_facts", {}), **result.get("ansible_facts", {})}
    return facts.get("discovered_interpreter_python")


class ExplainsOldPython(ActionBase):  # type: ignore[misc]
    """The host is asked for its version only after a module has failed, so a run that passes pays nothing."""

    def _execute_module(self, **arguments: Any) -> dict[str, Any]:
        result: dict[str, Any] = super()._execute_module(**arguments)
        if not result.get("failed") or "problems" in result:  # only a module that has run returns problems
            return result
        variables = arguments["task_vars"]
        host = self._task.delegate_to or variables["inventory_hostname"]
        host_variables = variables.get("ansible_delegated_vars", {}).get(host, variables)
        interpreter = _interpreter(host_variables, result)
        if not interpreter:
            return result
        python = self._templar.template(interpreter)
        answer = self._low_level_execute_command(f"{python} -V")
        version = re.search(r"Python (?P<major>[0-9]+)\.(?P<minor>[0-9]+)", answer["stdout"] + answer["stderr"])
        if not version or (int(version["major"]), int(version["minor"])) >= _OLDEST:
            return result
        message = (
            f"On {host}, Ansible uses {python}, which is {version.group()}. hpc_policy.slurm needs Python 3.9 or "
            "later. Install one (on RHEL 8: dnf install python3.12), and set ansible_python_interpreter to its path "
            "(/usr/bin/python3.12) for this host."
        )
        return {"failed": True, "changed": False, "msg": message}


class PlainAction(ExplainsOldPython, normal.ActionModule):  # type: ignore[misc]
    """For a module that needs nothing else done on the control node."""

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> Any:
        collect_rarely()
        return super().run(tmp, task_vars)

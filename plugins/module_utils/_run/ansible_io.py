"""Options in, result or failure out. Only this file imports Ansible."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._model.errors import PolicyError


def module_with(options: Mapping[str, Mapping[str, Any]], **rules: Any) -> AnsibleModule:
    spec = {
        name: {key: value for key, value in option.items() if key != "description"} for name, option in options.items()
    }
    return AnsibleModule(argument_spec=spec, supports_check_mode=True, **rules)


def finish(module: AnsibleModule, work: Callable[[], dict[str, Any]]) -> None:
    try:
        result = work()
    except PolicyError as error:
        result = {"failed": True, "msg": str(error)}
        result["problems"] = [vars(problem) for problem in getattr(error, "problems", ())]
    for warning in result.pop("warnings", ()):
        module.warn(warning)
    if not module._diff:
        result.pop("diff", None)
    (module.fail_json if result.pop("failed", False) else module.exit_json)(**{"changed": False, **result})

"""Options in, result or failure out. Only this file imports Ansible."""

from __future__ import annotations

import gc
from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._model.errors import Lists, PolicyError

# A plan makes many objects and hardly any cycles, so Python's usual 700 would only cost time.
_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000


def module_with(options: Mapping[str, Mapping[str, Any]], **rules: Any) -> AnsibleModule:
    spec = {
        name: {key: value for key, value in option.items() if key != "description"} for name, option in options.items()
    }
    return AnsibleModule(argument_spec=spec, supports_check_mode=True, **rules)


def finish(module: AnsibleModule, work: Callable[[], dict[str, Any]]) -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    Lists.are_whole = module._verbosity > 0
    try:
        result = work()
    except PolicyError as error:
        result = {"failed": True, "msg": str(error)}
        result["problems"] = [vars(problem) for problem in getattr(error, "problems", ())]
    gc.freeze()  # or Python would go through the whole plan once more as it exits
    for warning in result.pop("warnings", ()):
        module.warn(warning)
    if not module._diff:
        result.pop("diff", None)
    result.setdefault("changed", False)
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)

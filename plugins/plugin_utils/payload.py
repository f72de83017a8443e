"""Packing a module that runs on the first controller, without Ansible's search for the files that it imports.

Ansible parses every file that a module imports, and looks up every imported name as if it might be a file. For these
modules that takes longer than the run itself, and finds nearly all of module_utils. So that folder is packed whole.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ansible.executor import module_common

_MODULE_UTILS = Path(__file__).parents[1] / "module_utils"
_FOLDER_IN_ZIP = "ansible_collections/hpc_policy/slurm/plugins/module_utils"
# All that module_utils imports of Ansible. Ansible's search gets this in place of the module's text.
IMPORTS_OF_ANSIBLE = b"from ansible.module_utils.basic import AnsibleModule\n"
# The __init__.py of module_utils in the zip file. In a collection, Ansible allows no code in that file.
_PACKAGE_INIT = "from ._run.zip_import import compile_once\n\ncompile_once(__path__[0])\n"
_KNOWN_PARAMETERS = ["name", "module_fqn", "module_data", "zf"]


@contextmanager
def packing_whole() -> Iterator[None]:
    """Around the call of a module. Ansible forks for each task, so this affects no other.

    The search is not a public interface. Where it is not the one that is known here, Ansible packs the module as usual.
    """
    search = getattr(module_common, "recursive_finder", None)
    if search is None or list(inspect.signature(search).parameters)[:4] != _KNOWN_PARAMETERS:
        yield
        return

    def pack(name: str, module_fqn: str, module_data: bytes, zf: ZipFile, *more: Any, **named: Any) -> Any:
        _add_module_utils(zf)
        return search(name, module_fqn, IMPORTS_OF_ANSIBLE, zf, *more, **named)

    module_common.recursive_finder = pack
    try:
        yield
    finally:
        module_common.recursive_finder = search


def _add_module_utils(archive: ZipFile) -> None:
    archive.writestr(f"{_FOLDER_IN_ZIP}/__init__.py", _PACKAGE_INIT)
    for file in sorted(_MODULE_UTILS.rglob("[!.]*.py")):
        archive.writestr(f"{_FOLDER_IN_ZIP}/{file.relative_to(_MODULE_UTILS)}", file.read_bytes())

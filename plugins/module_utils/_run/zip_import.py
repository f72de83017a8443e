"""Importing from the zip file in which Ansible sends a module."""

from __future__ import annotations

import os
import sys
from zipimport import zipimporter


class _Importer(zipimporter):
    def get_filename(self, fullname: str) -> str:
        """Python's own method compiles the file only to learn its name, and the import then compiles it again."""
        name = fullname.rpartition(".")[2]
        file = f"{name}/__init__.py" if self.is_package(fullname) else f"{name}.py"
        return os.path.join(self.archive, self.prefix, file)


def compile_once(folder: str) -> None:
    """Have each file that is imported from now on from this folder of a zip file compiled once instead of twice."""

    def importer_of(path: str) -> _Importer:
        if not path.startswith(folder):
            raise ImportError(path)  # Python then asks the next hook
        return _Importer(path)

    sys.path_hooks.insert(0, importer_of)
    for path in list(sys.path_importer_cache):
        if path.startswith(folder):
            del sys.path_importer_cache[path]

"""The programs of all features as one Python package on this host. It is removed by a list, never as a folder."""

from __future__ import annotations

import inspect
import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType

from .._model import host_paths, notation, releases
from .._model.errors import PolicyError
from .._model.host import File, Host, Programs
from .._model.host_paths import LIBRARY, PACKAGE, SETTINGS, STATE, dumps
from .._programs import dispatch, host, queries, table
from .._programs.host import Trouble, load
from .disk import read, read_file, remove_if_empty, unlink, with_byproducts, write_file, write_together, writing
from .plan.file_set import as_file, short_digest

# Names the programs' source files, so that a later release can remove one that it no longer ships.
PROGRAM_LIST = f"{LIBRARY}/installed.json"
# Ansible ships what a module imports, so each file is named as a module.
_SHARED = (host_paths, notation, releases, host, table, queries, dispatch)
_SHARED_IN_FIRST_RELEASE = "__init__ dispatch host notation queries"  # that release wrote no list
# The shared files are installed side by side at the top of the package, and each feature's one level below.
_IMPORT_OF_SHARED = re.compile(r"^from \.+_(?:model|programs)\.", re.M)


@dataclass(frozen=True)
class FeaturePrograms:
    folder: str  # in the installed package
    modules: Sequence[ModuleType]
    handlers: Mapping[str, str]  # a hook's key in slurm.conf: the module and the function that it calls
    settings_files: Callable[[Host], Iterable[str]]  # those that a host has
    in_first_release: str = ""  # the names of the modules that the first release installed
    folders: Sequence[str] = ()  # of its own, for settings and notes
    # What the programs have written, and goes with them.
    working_files: Callable[[], Iterable[str]] = field(default=list)
    working_folders: Callable[[], Iterable[str]] = field(default=list)


class Library:
    def __init__(self, load_features: Callable[[], Sequence[FeaturePrograms]]) -> None:
        self._load_features = load_features

    @cached_property
    def _features(self) -> Sequence[FeaturePrograms]:
        return self._load_features()

    @cached_property
    def sources(self) -> dict[str, str]:
        """By their installed paths."""
        found = {f"{PACKAGE}/__init__.py": ""}
        handlers = {}
        for feature in self._features:
            found[f"{PACKAGE}/{feature.folder}/__init__.py"] = ""
            handlers.update({key: f"{feature.folder}.{handler}" for key, handler in feature.handlers.items()})
        found[dispatch.HANDLERS] = dumps(handlers)
        found.update(_installed_form(module, PACKAGE, "from .") for module in _SHARED)
        for feature in self._features:
            found.update(
                _installed_form(module, f"{PACKAGE}/{feature.folder}", "from ..") for module in feature.modules
            )
        return found

    @property
    def folders(self) -> list[str]:
        return [LIBRARY, SETTINGS, STATE, *(folder for feature in self._features for folder in feature.folders)]

    def settings_files(self, on: Host) -> frozenset[str]:
        return frozenset(path for feature in self._features for path in feature.settings_files(on))

    def state(self) -> Programs:
        wanted = {PROGRAM_LIST: _program_list(self.sources), **self.sources}
        held = [text if read_file(path) == as_file(text) else f"{read(path)}\0" for path, text in wanted.items()]
        return Programs(
            installed=short_digest("".join([*held, *self._outdated()])) if self._files() else "",
            shipped=short_digest("".join(wanted.values())),
            differ=any(read(path) != text for path, text in self.sources.items()),
        )

    def expected(self) -> dict[str, File | None]:
        """What a host has once the programs are installed. None for the files of other releases."""
        wanted = {PROGRAM_LIST: _program_list(self.sources), **self.sources}
        return {**dict.fromkeys(sorted(self._listed())), **{path: as_file(text) for path, text in wanted.items()}}

    def install(self) -> bool:
        """A file is on the list from before it is written until it is gone, so a killed run loses track of none."""
        self._let_hooks_in()
        outdated = self._outdated()
        listed = write_file(PROGRAM_LIST, as_file(_program_list([*self.sources, *outdated])))
        written = write_together({path: as_file(text) for path, text in self.sources.items()})
        if outdated:
            unlink(with_byproducts(outdated))
            remove_if_empty(self._package_folders())
            write_file(PROGRAM_LIST, as_file(_program_list(self.sources)))
        return listed or written or bool(outdated)

    def remove(self) -> None:
        working = [folder for feature in self._features for folder in feature.working_folders()]
        folders = [*self._package_folders(), LIBRARY, *working, STATE]
        unlink(self._files())
        remove_if_empty(folders)

    def _let_hooks_in(self) -> None:
        """Hooks run as SlurmUser and as a job's owner too. A folder that is also the state_dir was made for root."""
        for folder in filter(os.path.isdir, self.folders):
            mode = stat.S_IMODE(os.stat(folder).st_mode)
            if mode & 0o055 != 0o055:
                with writing(folder):
                    os.chmod(folder, mode | 0o055)

    def _listed(self) -> set[str]:
        """The source files that any release may have installed here."""
        names = [f"{name}.py" for name in _SHARED_IN_FIRST_RELEASE.split()]
        for feature in self._features:
            names += [f"{feature.folder}/{name}.py" for name in feature.in_first_release.split()]
        try:
            names += (load(PROGRAM_LIST) or {}).get("files", [])
        except (Trouble, OSError) as error:
            raise PolicyError(f"The list of installed programs cannot be used: {error} Else delete it.") from None
        paths = {os.path.normpath(f"{PACKAGE}/{name}") for name in names}
        return {path for path in paths if path.startswith(f"{PACKAGE}/")} | self.sources.keys()

    def _outdated(self) -> list[str]:
        """The source files that are here, and that this release does not ship."""
        return sorted(filter(os.path.lexists, self._listed() - self.sources.keys()))

    def _files(self) -> list[str]:
        """The programs that are here, and all that they have written. The list comes last, as it names the others."""
        working = [path for feature in self._features for path in feature.working_files()]
        return [*working, *with_byproducts([*sorted(self._listed()), PROGRAM_LIST])]

    def _package_folders(self) -> list[str]:
        folders = {PACKAGE}
        for path in self._listed():
            folder = os.path.dirname(path)
            while folder != PACKAGE:
                folders.add(folder)
                folder = os.path.dirname(folder)
        return [*folders, *(f"{folder}/__pycache__" for folder in folders)]


def _installed_form(module: ModuleType, folder: str, import_of_shared: str) -> tuple[str, str]:
    name = module.__name__.rpartition(".")[2]
    return f"{folder}/{name}.py", _IMPORT_OF_SHARED.sub(import_of_shared, inspect.getsource(module))


def _program_list(paths: Iterable[str]) -> str:
    return dumps({"files": sorted(os.path.relpath(path, PACKAGE) for path in paths)})

"""Scratch quotas beside what gives a job another view of the node's files: pyxis, and Slurm's namespace plugins."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator

from ...._host.disk import read
from ...._model.cluster import ConfFiles
from ...._slurm.conf.hooks import launcher
from ...._slurm.conf.syntax import lines
from ...._slurm.conf_reading import settings_of_files
from ..programs.paths import JOBS

_TASK_PROLOG = launcher("TaskProlog")
_ENROOT_FOLDERS = ("/etc/enroot", "/usr/local/etc/enroot")  # of its packages, and of a build from source
_USUAL_PRIVATE = ["/tmp", "/dev/shm"]


def _rows(path: str) -> list[list[str]]:
    """The words of each line of a file that has any."""
    text = read(path) if os.path.isfile(path) else ""
    rows = (line.partition("#")[0].split() for line in (text or "").splitlines())
    return [row for row in rows if row]


def _covers(folder: str, path: str) -> bool:
    """Whether a path is the folder, or lies in it."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _loads_pyxis(plugstack: str, above: tuple[str, ...] = ()) -> bool:
    """`above` are the files that include this one, so that a circle of includes ends."""
    path = os.path.realpath(plugstack)
    if path in above:
        return False
    for directive, *words in _rows(plugstack):
        if not words:
            continue
        if directive == "include":
            included = glob.glob(os.path.join(os.path.dirname(plugstack), words[0]))
            if any(_loads_pyxis(other, (*above, path)) for other in included):
                return True
        elif "pyxis" in os.path.basename(words[0]):
            return True
    return False


def _containers_have_task_prolog() -> bool:
    tables = [path for folder in _ENROOT_FOLDERS for path in glob.glob(f"{folder}/mounts.d/*.fstab")]
    # A line with one word mounts that path in the same place.
    targets = [row[1] if len(row) > 1 else row[0] for path in tables for row in _rows(path)]
    return any(_covers(target, _TASK_PROLOG) for target in targets)


def conflicts(conf: ConfFiles) -> Iterator[str]:
    """What would make jobs fail once slurm.conf names our hooks."""
    plugstack = settings_of_files(conf).get("plugstackconfig", "plugstack.conf")
    if _loads_pyxis(os.path.join(os.path.dirname(conf.path), plugstack)) and not _containers_have_task_prolog():
        yield (
            f"pyxis runs the TaskProlog inside each container, and tasks fail there without {_TASK_PROLOG}. Put this "
            f"line into {_ENROOT_FOLDERS[0]}/mounts.d/slurm-policy.fstab: "
            f"{_TASK_PROLOG} {_TASK_PROLOG} none x-create=file,bind,ro,nofail"
        )


def _private_in_conf(text: str) -> list[str]:
    return [pair.value for line in lines(text) for pair in line.pairs() if pair.key == "dirs"]


def _private_in_yaml(text: str) -> list[str]:
    """Hosts have no YAML library, so this takes the values of `dirs` and `path` wherever they stand."""
    code = re.sub(r"#.*", "", text)
    return re.findall(r"""\b(?:dirs|path)["']?\s*:\s*["']?(/[^\s"'}]*)""", code)


# For each namespace plugin: its file, and how to find there the lists of directories that each job gets for itself.
_NAMESPACE_FILES = {"tmpfs": ("job_container.conf", _private_in_conf), "linux": ("namespace.yaml", _private_in_yaml)}


def warnings(conf: ConfFiles, path: str) -> Iterator[str]:
    """Whether a namespace plugin hides the jobs' directories. Its lines for other nodes count too."""
    settings = settings_of_files(conf)
    plugin = (settings.get("namespacetype") or settings.get("jobcontainertype", "")).rpartition("/")[2]
    if plugin not in _NAMESPACE_FILES:
        return
    name, private_in = _NAMESPACE_FILES[plugin]
    text = read(os.path.join(os.path.dirname(conf.path), name)) or ""
    private = [folder for value in private_in(text) for folder in value.split(",") if folder] or _USUAL_PRIVATE
    jobs = f"{path}/{JOBS}"
    for folder in dict.fromkeys(private):
        if _covers(folder, jobs) or _covers(os.path.realpath(folder), os.path.realpath(jobs)):
            yield (
                f"{name} gives each job its own {folder}, which hides {jobs}, so no quota holds. Take {folder} out of "
                "the directories that it makes private, or choose a path outside it."
            )

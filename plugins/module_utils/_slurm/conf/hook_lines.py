"""The lines that switch features' hooks on. Each is marked, so slurm.conf itself says how to take them out again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ..._model.errors import SlurmError
from ..._model.host import Host
from ..._model.releases import HOOKS_CAN_REPEAT, Version
from ..._model.values import items
from .hooks import HOOKS, PREP_PLUGINS, launcher
from .parsed import GENERATED, SET_ASIDE, Conf, HookLine

_REPEATABLE = ("Prolog", "Epilog", "PrologSlurmctld")
USUAL_MAIL = ("/bin/mail", "/usr/bin/mail")

# A file and a logical line in it: what is to stand there instead, which may be several lines or none.
Edits = dict[tuple[str, int], str]


def _lines(conf: Conf, key: str) -> list[HookLine]:
    return [line for line in conf.hooks if line.key == key.lower()]


def _is_ours(line: HookLine, key: str) -> bool:
    return line.marked or line.value == launcher(key)


def _written_by_site(conf: Conf, key: str) -> list[str]:
    return [line.value for line in _lines(conf, key) if not _is_ours(line, key)]


def is_hooked(conf: Conf, key: str) -> bool:
    return any(_is_ours(line, key) for line in _lines(conf, key))


def site_values(conf: Conf, key: str, version: Version, host: Host) -> list[str]:
    """What Slurm would run without the collection."""
    values = _written_by_site(conf, key)
    if key == "MailProg" and not values:
        return [next(filter(host.exists, USUAL_MAIL), USUAL_MAIL[0])]
    all_count = key in _REPEATABLE and HOOKS_CAN_REPEAT.holds_on(version)
    return list(filter(None, values if all_count else values[-1:]))


def hook_value(conf: Conf, key: str) -> str:
    """Of the line that switches a hook on. Empty if the site's own line does."""
    if key in HOOKS:
        return launcher(key)
    site = "".join(_written_by_site(conf, key)[-1:])
    if key == PREP_PLUGINS:
        return _respelled_prep_plugins(conf, site or "prep/script")
    plugins = items(site)
    if any(name.rpartition("/")[2] == "lua" for name in plugins):
        return ""
    return ",".join([*plugins, "lua"])


def _respelled_prep_plugins(conf: Conf, site: str) -> str:
    """The same plugins in another text, unless PrologSlurmctld is ours already."""
    ours = next((line.value for line in _lines(conf, PREP_PLUGINS) if line.marked), "")
    if not ours:
        return ",".join(name.removeprefix("prep/") if "/" in name else f"prep/{name}" for name in items(site))
    if is_hooked(conf, "PrologSlurmctld"):
        return ours
    return ours.rstrip(",") if ours.endswith(",") else f"{ours},"


def add_hook_edits(conf: Conf, hooks: Mapping[str, bool], edits: Edits) -> None:
    """`hooks` says for each key whether it is to be ours. The others stay as they are."""
    values = {key: hook_value(conf, key) if on else "" for key, on in hooks.items()}
    for key, value in values.items():
        _replace_lines(conf, key, value, edits)
    _add_lines(conf, {key: value for key, value in values.items() if value and not _lines(conf, key)}, edits)


def _replace_lines(conf: Conf, key: str, value: str, edits: Edits) -> None:
    """With a value, the site's lines are set aside and ours follows the last. Without one, they come back."""
    lines = _lines(conf, key)
    for line in lines:
        place = line.path, line.position
        if not line.alone and (value or _is_ours(line, key)):
            raise SlurmError(
                f"{conf.place(*place)} has {key} together with other keys, or continued. Give it a line of its own."
            )
        ours = f"{key}={value}{GENERATED}\n" if value and line is lines[-1] else ""
        if _is_ours(line, key):
            edits[place] = ours
        elif line.alone:
            sites = conf.files[line.path][line.position].removeprefix(SET_ASIDE)
            edits[place] = SET_ASIDE + sites + ours if value else sites


def _add_lines(conf: Conf, values: Mapping[str, str], edits: Edits) -> None:
    """Lines that replace none stand at the end, by name, so the file does not depend on which feature came first."""
    path = conf.source.real_path
    texts = conf.files[path]
    added = [line for line in conf.hooks if line.marked and line.path == path and _lines(conf, line.key) == [line]]
    before: defaultdict[int, str] = defaultdict(str)
    at_end = ""
    for key in sorted(values, key=str.lower):
        text = f"{key}={values[key]}{GENERATED}\n"
        successor = next((line for line in added if line.key > key.lower()), None)
        if successor:
            before[successor.position] += text
        else:
            at_end += text
    for position, text in before.items():
        edits[path, position] = text + edits.get((path, position), texts[position])
    if at_end and not texts:
        raise SlurmError(f"{path} is empty. Put back the file that slurmctld was started with, and run again.")
    if at_end:
        last = path, len(texts) - 1
        edits[last] = edits.get(last, texts[-1]) + at_end

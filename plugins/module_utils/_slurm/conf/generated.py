"""The lines that features add to slurm.conf. Each is marked, so the file itself says how to take them out again."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..._model.cluster import Facts
from ..._model.errors import SlurmError
from ..._model.generated import GeneratedPartition, generated_qos
from ..._model.host_paths import LIBRARY
from ..._model.releases import HOOKS_CAN_REPEAT, OLDEST, Version
from ..._model.values import items
from ..._programs.dispatch import HOOKS
from .parsed import GENERATED, SET_ASIDE, Conf, HookLine
from .partition_line import edited
from .syntax import Line, word_for

PLUGINS = "JobSubmitPlugins"
# Before 23.11, only the start of this plugin looks whether there is a PrologSlurmctld. A reconfigure starts it anew if
# its name is spelled another way.
PREP = "PrEpPlugins"
NODE_HOOKS = ("Prolog", "TaskProlog", "Epilog")
_SEVERAL = ("Prolog", "Epilog", "PrologSlurmctld")
_USUAL_MAIL = ("/bin/mail", "/usr/bin/mail")

# A file and a logical line in it: what is to stand there instead, which may be several lines or none.
Edits = dict[tuple[str, int], str]


def launcher(key: str) -> str:
    return f"{LIBRARY}/{key}"


def _lines(conf: Conf, key: str) -> list[HookLine]:
    return [line for line in conf.hooks if line.key == key.lower()]


def _is_ours(line: HookLine, key: str) -> bool:
    return line.marked or line.value == launcher(key)


def is_hooked(conf: Conf, key: str) -> bool:
    return any(_is_ours(line, key) for line in _lines(conf, key))


def is_loaded(facts: Facts, key: str) -> bool:
    return launcher(key) in facts.config.get(key.lower(), "").split("\n")


def site_values(conf: Conf, key: str, version: Version) -> list[str]:
    """What Slurm would run without the collection."""
    values = [line.value for line in _lines(conf, key) if not _is_ours(line, key)]
    if key == "MailProg" and not values:
        return [next(filter(os.path.exists, _USUAL_MAIL), _USUAL_MAIL[0])]
    return list(filter(None, values if key in _SEVERAL and HOOKS_CAN_REPEAT.holds_on(version) else values[-1:]))


def hook_value(conf: Conf, key: str) -> str:
    """Of the line that switches a hook on. Empty if the site's own line does."""
    if key in HOOKS:
        return launcher(key)
    if key == PREP:
        ours = next((line.value for line in _lines(conf, key) if line.marked), "")
        if ours:
            return ours if is_hooked(conf, "PrologSlurmctld") else ours.rstrip(",") + "," * (ours[-1] != ",")
        plugins = items("".join(site_values(conf, key, OLDEST)) or "prep/script")
        return ",".join(name.removeprefix("prep/") if "/" in name else f"prep/{name}" for name in plugins)
    plugins = items("".join(site_values(conf, key, OLDEST)))
    return "" if any(name.rpartition("/")[2] == "lua" for name in plugins) else ",".join([*plugins, "lua"])


def _hook_edits(conf: Conf, key: str, value: str, edits: Edits) -> None:
    lines, text = _lines(conf, key), f"{key}={value}{GENERATED}\n"
    for line in lines:
        place, old = (line.path, line.position), conf.files[line.path][line.position]
        if not line.alone and (value or _is_ours(line, key)):
            raise SlurmError(
                f"{conf.place(*place)} has {key} together with other keys, or continued. Give it a line of its own."
            )
        if _is_ours(line, key):
            edits[place] = text if value and line is lines[-1] else ""
        elif line.alone:
            plain = old.removeprefix(SET_ASIDE)
            edits[place] = SET_ASIDE + plain + (text if line is lines[-1] else "") if value else plain


def _rewritten(text: str, first: Mapping[str, str], last: Mapping[str, str]) -> str:
    line, replaced = Line.of(text), {key.lower() for key in (*first, *last)}
    kept = {pair.key: (text[pair.start : pair.start + len(pair.key)], pair.value) for pair in line.pairs()}
    pairs = [*first.items(), *(pair for key, pair in kept.items() if key not in replaced), *last.items()]
    return " ".join(f"{key}={word_for(value)}" for key, value in pairs) + f"{GENERATED}\n"


def _retired_text(conf: Conf, clone: GeneratedPartition, texts: Mapping[str, str]) -> str:
    """It follows the shared partition's AllowQos and DenyQos, since a QOS that is gone there can stop slurmctld."""
    line, shared = conf.clones[clone.name], conf.partitions.get(clone.shared)
    if shared is None:
        return line.text
    lists = shared._replace(text=texts.get(clone.shared, shared.text)).values
    return edited(line.text, line.defaults, {**lists, "qos": line.values.get("qos", "")})


def clone_line(conf: Conf, clone: GeneratedPartition, texts: Mapping[str, str]) -> str:
    """It stands right after the shared partition's line, so it gets the same from PartitionName=DEFAULT."""
    first = {"PartitionName": clone.name, "Nodes": clone.node if clone.node in conf.nodes else ""}
    if clone.retired:
        return _rewritten(_retired_text(conf, clone, texts), first, {"State": "DRAIN"})
    shared = conf.partitions[clone.shared]
    last = {**({"Default": "NO"} if "default" in shared.settings else {}), "QOS": generated_qos(clone.node)}
    return _rewritten(texts.get(clone.shared, shared.text), first, last)


def line_edits(
    conf: Conf, texts: Mapping[str, str], hooks: Mapping[str, bool], clones: Sequence[GeneratedPartition] | None
) -> Edits:
    """`texts` has new lines of partitions. Hooks that are not named stay as they are, and so do `clones` if None."""
    edits = {(conf.partitions[name].path, conf.partitions[name].position): text for name, text in texts.items()}
    if clones is None:
        clones = [clone for clone in conf.present_clones() if clone.shared in texts]
        edits.update({(conf.clones[clone.name].path, conf.clones[clone.name].position): "" for clone in clones})
    else:
        edits.update({(line.path, line.position): "" for line in conf.clones.values()})
    for clone in clones:
        line = conf.clones.get(clone.name) if clone.retired else conf.partitions.get(clone.shared)
        if line:
            place = line.path, line.position
            edits[place] = edits.get(place, line.text) + clone_line(conf, clone, texts)
    values = {key: hook_value(conf, key) if on else "" for key, on in hooks.items()}
    for key, value in values.items():
        _hook_edits(conf, key, value, edits)
    path = os.path.realpath(conf.path)
    # Lines that replace none stand at the end, by name, so that the file does not depend on which feature came first.
    own = [line for line in conf.hooks if line.marked and line.path == path and _lines(conf, line.key) == [line]]
    new: defaultdict[int | None, str] = defaultdict(str)
    for key in sorted((key for key, value in values.items() if value and not _lines(conf, key)), key=str.lower):
        new[next((line.position for line in own if line.key > key.lower()), None)] += (
            f"{key}={values[key]}{GENERATED}\n"
        )
    for before, text in new.items():
        place = path, len(conf.files[path]) - 1 if before is None else before
        old = edits.get(place, conf.files[path][place[1]])
        edits[place] = old + text if before is None else text + old
    return edits

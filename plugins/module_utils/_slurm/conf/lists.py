"""Keys of slurm.conf that list the objects of a kind. An edit changes that key's value, and no other byte."""

from __future__ import annotations

from collections.abc import Mapping

from ..._kinds.registry import KINDS
from ..._model.objects import State
from .hook_lines import Edits
from .parsed import GENERATED, Conf
from .syntax import with_key, word_for


def listed_objects(conf: Conf) -> State:
    listings = (kind.conf_list for kind in KINDS.values() if kind.conf_list)
    return {key: values for one in listings for key, values in one.read(conf.list_value(one.key)).items()}


def found_key(key: str) -> str:
    """Under which the record keeps the value as it was found, beside the partitions' lines."""
    return f"{key}="


def list_values(conf: Conf, goal: State, originals: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """For the kinds among `goal`: the new values, and each as it was found. A revert then restores every byte.

    `goal` has the objects that change. One without values goes.
    """
    values, found = {}, dict(originals)
    for kind in {key.kind for key in goal}:
        listing = KINDS[kind].conf_list
        if listing is None:
            continue
        text = conf.list_value(listing.key)
        start, now = found.get(found_key(listing.key), text), listing.read(text)
        if listing.write(start, now) != text:  # somebody else has changed it since
            start = text
        wanted = {key: own for key, own in {**now, **goal}.items() if key.kind == kind and own}
        found[found_key(listing.key)], values[listing.key] = start, listing.write(start, wanted)
    return values, found


def add_list_edits(conf: Conf, values: Mapping[str, str], edits: Edits) -> None:
    """Where the site has no such line, a marked one follows that of ClusterName."""
    for key, value in values.items():
        if value == conf.list_value(key):
            continue
        place = conf.key_places.get(key.lower())
        path, position = place or conf.key_places["clustername"]
        text = edits.get((path, position), conf.files[path][position])
        if place is None:
            edits[path, position] = f"{text}{key}={word_for(value)}{GENERATED}\n"
        elif not value and text.rstrip().endswith(GENERATED.strip()):
            edits[path, position] = ""
        else:
            edits[path, position] = with_key(text, key, value)

"""job_submit.lua on a controller. Slurm takes one such script, so the site's own moves aside and is run by ours."""

from __future__ import annotations

import contextlib
import filecmp
import itertools
import os
import pwd
import re
import subprocess
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from ...._host.file_set import writing
from ...._host.installed import read
from ...._model.features import MIXED, MOST_LIST
from ...._model.objects import FILE, Key
from ...._plan.changes import Change
from ...._slurm import files
from .. import lua


def unreadable_site_script(conf: str, slurm_uid: int) -> str:
    """The path of the site's script if SlurmUser cannot read it, so that slurmctld could not load ours. Else empty."""
    path = f"{os.path.dirname(conf)}/job_submit.site.lua"
    if not os.path.exists(path) or os.geteuid() != 0:
        return ""
    login = pwd.getpwuid(slurm_uid)
    groups = os.getgrouplist(login.pw_name, login.pw_gid)
    done = subprocess.run(["test", "-r", path], user=slurm_uid, group=login.pw_gid, extra_groups=groups, check=False)
    return path if done.returncode else ""


class SubmitScript:
    def __init__(self, conf: str, in_use: bool, routing: Mapping[str, Any]) -> None:
        """`in_use`: slurm.conf has the plugin switched on, so a script that is there must go on running."""
        folder = os.path.dirname(conf)
        self._path, self._site, self._unused = (f"{folder}/job_submit{part}.lua" for part in ("", ".site", ".unused"))
        self._aside = self._site if in_use else self._unused
        self._routing = routing
        self._present = read(self._path)
        self._is_ours = (self._present or "").startswith(lua.HEADER)

    def _text(self) -> str:
        foreign = self._present is not None and not self._is_ours and self._aside == self._site
        # Slurm reloads when this file changes, so it has to change with the site's.
        version = zlib.crc32((read(self._path if foreign else self._site) or "").encode(errors="surrogateescape"))
        parts = {name: self._routing[name] for name in ("ROUTES", "NODES", "FEATURES", "HOLDS")}
        return lua.script(
            {**parts, "SITE": self._site, "SITE_VERSION": version, "MOST_LIST": MOST_LIST, "MIXED": MIXED}
        )

    @property
    def removes(self) -> bool:
        return self._is_ours and not self._routing["ROUTES"]

    def changes(self) -> Iterator[Change]:
        before = _summary(self._present or "") if self._is_ours else None
        after = _summary(self._text()) if self._routing["ROUTES"] else None
        moves = self._present is not None and not self._is_ours and after
        notes = [f"the site's own moves to {self._aside}"] if moves else []
        if moves and (spare := self._spare_name()):
            notes.append(f"the earlier {self._aside} is kept as {spare}")
        return Change.between(Key(FILE, self._path), before, after, *notes)

    def _spare_name(self) -> str:
        """For another script of the site's that lies where the present one is to go. Empty if there is none."""
        if not os.path.lexists(self._aside) or read(self._aside) == self._present:
            return ""
        names = (f"{self._aside}.{number}" for number in itertools.count(1))
        return next(name for name in names if not os.path.lexists(name))

    def install(self) -> None:
        """Without routes, one that is there stops routing, but stays: slurmctld does not start without it."""
        text = self._text()
        if text == self._present or not (self._is_ours or self._routing["ROUTES"]):
            return
        with writing(self._path):
            earlier = 0 if self._present is None else int(os.stat(self._path).st_mtime)
            if self._present is not None and not self._is_ours:
                if spare := self._spare_name():
                    os.rename(self._aside, spare)
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(self._aside)
                os.link(self._path, self._aside, follow_symlinks=False)
            files.replace(self._path, text.encode(), 0o644)
            if int(os.stat(self._path).st_mtime) <= earlier:  # Slurm compares whole seconds
                os.utime(self._path, (earlier + 1, earlier + 1))

    def remove(self) -> None:
        if self._routing["ROUTES"]:
            return
        own = next(filter(os.path.lexists, (self._site, self._unused)), None)
        with writing(self._path):
            if self._is_ours:
                os.rename(own, self._path) if own else os.unlink(self._path)
            elif own and self._present is not None and filecmp.cmp(own, self._path, shallow=False):
                os.unlink(own)


def _summary(text: str) -> dict[str, str]:
    """Its data is long, and the plan shows it in other ways."""
    parts = {name.lower(): value for name, value in re.findall(r"^local ([A-Z_]+) = (.*)$", text, re.M)}
    groups = {
        "routes": "".join(parts.get(name, "") for name in ("routes", "nodes", "features")),
        "held_back": parts.get("holds", "").strip("{}"),
        "rules": parts.get("site_version", "") + text.partition("local MIXED")[2],
    }
    return {name: f"crc {zlib.crc32(part.encode(errors='replace')):08x}" for name, part in groups.items() if part}

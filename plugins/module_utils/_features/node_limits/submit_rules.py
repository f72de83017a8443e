"""The routing as the rules of job_submit.lua."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass

from ..._model.serial import serializable
from . import lua
from .routing import MIXED, MOST_LIST, Routing


@serializable
@dataclass(frozen=True)
class RoutingRules:
    routing: Routing

    @property
    def is_empty(self) -> bool:
        return not self.routing.routes

    def script(self, site_path: str, site_version: int) -> str:
        constants = {"SITE": site_path, "SITE_VERSION": site_version, "MOST_LIST": MOST_LIST, "MIXED": MIXED}
        return lua.script({**self.routing.for_lua(), **constants})

    def summary(self, text: str) -> dict[str, str]:
        """The script's data is long, and the plan shows it in other ways."""
        constants = dict(re.findall(r"^local ([A-Z_]+) = (.*)$", text, re.M))
        parts = {
            "routes": "".join(constants.get(name, "") for name in ("ROUTES", "NODES", "FEATURES")),
            "held_back": constants.get("HOLDS", "").strip("{}"),
            "rules": constants.get("SITE_VERSION", "") + text.partition("local MIXED")[2],
        }
        return {name: f"crc {zlib.crc32(part.encode(errors='replace')):08x}" for name, part in parts.items() if part}

"""Runs the past_jobs module, and says so if the host's Python is too old for it."""

from __future__ import annotations

from ..plugin_utils.host_python import PlainAction


class ActionModule(PlainAction):
    pass

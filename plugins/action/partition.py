"""Checks the options of the partition module on the control node."""

from __future__ import annotations

from ..plugin_utils.action import ObjectAction


class ActionModule(ObjectAction):
    pass

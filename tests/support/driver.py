"""Runs the engine inside a sandbox, as the modules do, without the seconds that Ansible takes to start."""

import json
import sys

from module_utils._model.declared import parse
from module_utils._model.settings import Settings
from module_utils._run.engine import Request, converge
from module_utils._run.info import describe

given = json.load(sys.stdin)
settings = Settings.of(given["settings"])
if given["policy"] is None:
    result = describe(settings)
else:
    result = converge(Request(settings, lambda keep_case: parse(given["policy"], keep_case), **given["request"]))
json.dump(result, sys.stdout)

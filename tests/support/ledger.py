"""What the ledger's tests share."""

import json

from support.checkout import released_engine
from support.cluster import RESTART

SAVED = "/var/spool/slurmctld"

_ONE_RUN = """
import json, sys
try:
    from module_utils._inventory.parse import parse
except ImportError:  # the first release
    from module_utils._model.declared import parse
from module_utils._model.settings import Settings
from module_utils._run.engine import Request, converge
given = json.load(sys.stdin)
request = Request(Settings.of(given), lambda keep: parse({}, keep), given["check"], ledger=given, usage_only=True)
print(json.dumps(converge(request)))
"""


def charge(name="c", raw=100, **more):
    return {"id": name, "user": "alice", "account": "physics", "charge": {"raw_usage": raw}, "reason": "test", **more}


def refund(job, name="r", **more):
    return {"id": name, "job": job, "refund": "all", "reason": "test", **more}


def grant(minutes):
    refunded = {"tres_minutes": {"cpu": minutes}}
    return {"id": "g", "account": "physics", "refund": refunded, "method": "limit", "reason": "test"}


def add_physics(cluster, users):
    cluster.sacctmgr("add account physics", f"add user {users} account=physics")
    return cluster


def in_an_hour(cluster):
    return cluster.run("date -d '+1 hour' +%FT%T").stdout.strip()


def statuses(result):
    return {entry["id"]: entry["status"] for entry in result["ledger"]["entries"]}


def raw_usage(cluster, *names):
    usage = cluster.usage()
    return [round(usage[name]) for name in names]


def settle_with(cluster, folder, wrapper, entries, check=False, **settings):
    """Like Cluster.settle, with the engine in `folder`, and in a process that the command `wrapper` starts."""
    given = json.dumps({"ledger": entries, "check": check, **RESTART, **settings})
    argv = [*wrapper, "env", f"PYTHONPATH={folder}", "python3", "-c", _ONE_RUN]
    return json.loads(cluster.run(argv, stdin=given).stdout)


def add_released_engine(cluster):
    """The folder with the engine of the first release, whose journal has format 1."""
    archive = released_engine()
    cluster.run("mkdir /released && tar -x -C /released", stdin=archive)
    return "/released"

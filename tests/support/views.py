"""Inventories with every feature, and planning them from a saved view, with no cluster."""

from plugins.module_utils._features.registry import load_planners
from plugins.module_utils._features.scratch.programs.mail_text import usual_text
from plugins.module_utils._inventory.parse import parse
from plugins.module_utils._model.settings import Settings
from plugins.module_utils._preview.policy import plan_policy
from plugins.module_utils._preview.request import Request
from support.cluster import RESTART, ROOT
from support.scratch_hooks import NODES, node_settings

load_planners()  # a saved view holds the nodes' answers

SAVED = ROOT / "tests/unit/views"
PARTS = ["policy", "protected_gpus", "scratch_quota"]
SETTINGS = {"cluster": "phoebe", **RESTART}

_LAB = {"unix_groups": ["lab"], "qos_add": ["shared"], "grp_tres_mins": {"cpu": 1000}}
_LIMIT = {"id": "more", "account": "lab", "method": "limit", "refund": {"tres_minutes": {"cpu": 60}}, "reason": "test"}
EVERYTHING = {
    "qos": {"shared": {"max_wall": "1-00:00:00"}},
    "accounts": {"lab": _LAB},
    "partitions": {"gpu1": {"deny_qos": ["shared"]}},
    "node_limits": [{"partitions": ["gpu", "gpu_int"], "max_tres_per_user": {"gres/gpu": 3}}],
    "protected_gpus": {"qos": "shared", "default": 6},
    "scratch_groups": [{"hosts": list(NODES), "settings": {**node_settings(), "text": usual_text("local")}}],
    "ledger": [_LIMIT],
}
# Job 1 is alice's, and has ended. Under EVERYTHING, she then has a job with 3 GPUs that runs, and one that is held.
INVENTORIES = {
    "everything": EVERYTHING,
    "tighter": {
        **EVERYTHING,
        "node_limits": [{"partitions": ["gpu", "gpu_int"], "max_tres_per_user": {"gres/gpu": 2}}],
        "protected_gpus": {"qos": "shared", "default": 4},
        "ledger": [_LIMIT, {"id": "back", "job": "1", "refund": "all", "reason": "test"}],
    },
    "nothing": {},
}


def engine_input(name, **request):
    policy = INVENTORIES[name]
    return {"policy": policy, "settings": SETTINGS, "request": {"parts": PARTS, "ledger": policy, **request}}


def plan_from(view, policy):
    def declare(keep_user_case):
        return parse(policy, keep_user_case)

    request = Request(Settings.of(SETTINGS), declare, check_mode=True, parts=PARTS, ledger=policy)
    return plan_policy(request, declare(view.facts.keep_user_case), view)

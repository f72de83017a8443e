"""A policy in force, made from an inventory without a cluster."""

from plugins.module_utils._inventory.parse import parse
from plugins.module_utils._kinds.registry import initial
from plugins.module_utils._limits.effective import Effective
from plugins.module_utils._model.cluster import Facts
from plugins.module_utils._model.objects import NORMAL, ROOT, Key, overlaid
from support.random_limits import PARTITIONS

FACTS = Facts("phoebe", (24, 11), {"accountingstorageenforce": "associations,limits,qos,safe"})


def effective(policy, facts=FACTS):
    declared = parse(policy, keep_user_case=False)
    assert not declared.problems
    state = {ROOT: {"qos": "normal"}, NORMAL: {}, **{Key("partition", name): {} for name in PARTITIONS}}
    state.update({key: overlaid(initial(key), values) for key, values in declared.present.items()})
    return Effective(state, facts)

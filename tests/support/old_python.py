"""Every module as a task, on a host whose Python is too old."""

import json

from .cluster import ROOT

_ARGUMENTS = {
    "account": {"name": "physics"},
    "association": {"user": "alice", "account": "physics"},
    "partition_qos": {"name": "gpu"},
    "policy": {"cluster": "phoebe"},
    "qos": {"name": "long"},
    "usage_ledger": {"cluster": "phoebe", "ledger": []},
}
_VARIABLES = {
    "capture": {"slurm_policy_cluster": "phoebe", "slurm_policy_view": "view.json"},
    "explain": {"slurm_policy_cluster": "phoebe", "slurm_policy_explain_user": "alice"},
}


def messages_by_module(site):
    names = sorted(path.stem for path in ROOT.glob("plugins/modules/*.py"))
    names.remove("other_hosts")  # an action alone, which calls some of the others
    tasks = [{f"hpc_policy.slurm.{name}": _ARGUMENTS.get(name, {}), "register": name} for name in names]
    for task in tasks:
        task["vars"] = _VARIABLES.get(task["register"], {})
    results = site.tasks("".join(f"- {json.dumps(task)}\n" for task in tasks))
    return {name: results[name].get("msg", "") for name in names}


def explanation(python, release):
    return (
        f"On ctl, Ansible uses {python}, which is Python {release}. hpc_policy.slurm needs Python 3.9 or later. "
        "Install one (on RHEL 8: dnf install python3.12), and set ansible_python_interpreter to its path "
        "(/usr/bin/python3.12) for this host."
    )

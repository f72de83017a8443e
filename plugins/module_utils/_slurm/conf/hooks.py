"""The keys of slurm.conf through which features hook into Slurm."""

from __future__ import annotations

from collections.abc import Mapping

from ..._model.cluster import Facts
from ..._model.host_paths import LIBRARY

# These name a program. Ours is a launcher, which also runs the site's own.
NODE_HOOKS = ("Prolog", "TaskProlog", "Epilog")
HOOKS = (*NODE_HOOKS, "MailProg", "PrologSlurmctld")
# These list plugins.
SUBMIT_PLUGINS = "JobSubmitPlugins"
# Before 23.11, a reconfigure loads a new PrologSlurmctld only if the text of PrEpPlugins has changed too. So the run
# rewrites that line, with the same meaning.
PREP_PLUGINS = "PrEpPlugins"


def launcher(key: str) -> str:
    return f"{LIBRARY}/{key}"


def is_loaded(facts: Facts, key: str) -> bool:
    """Whether the running slurmctld has our launcher for this hook."""
    return launcher(key) in facts.config.get(key.lower(), "").split("\n")


def not_as_wanted(facts: Facts, hooks: Mapping[str, bool]) -> list[str]:
    """How the running slurmctld differs from `hooks`, which says for each key whether it is to be ours."""
    faults = [
        f"{key} is not as in slurm.conf" for key, on in hooks.items() if key in HOOKS and is_loaded(facts, key) != on
    ]
    if hooks.get(SUBMIT_PLUGINS) and "lua" not in facts.config["jobsubmitplugins"]:
        faults.append(f"{SUBMIT_PLUGINS} lacks lua")
    return faults

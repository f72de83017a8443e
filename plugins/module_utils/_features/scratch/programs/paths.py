"""Where the settings of scratch quotas lie."""

from __future__ import annotations

from ...._model.host_paths import SETTINGS

SCRATCH_SETTINGS = f"{SETTINGS}/scratch.json"  # on a controller
NODE_SETTINGS = f"{SETTINGS}/nodes"  # has a file for each node of a host
ANY_NODE = "DEFAULT"  # no node can have this name
JOBS = "slurm-jobs"  # in the scratch path; root owns it, so no user can swap a job's directory for something else

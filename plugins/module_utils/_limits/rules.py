"""The limits that Slurm enforces: what each counts, and in which order acct_policy.c looks at them."""

from __future__ import annotations

from typing import NamedTuple

from .._model.releases import RUN_MINUTES_LIMITS_OF_QOS_ARE_ENFORCED, SUPPORTED, Difference

# What a limit counts.
RUNNING, QUEUED, TIME, TRES, TRES_PER_NODE, TRES_MINUTES = (
    "running jobs",
    "jobs in the queue",
    "minutes",
    "TRES",
    "TRES per node",
    "TRES minutes",
)
# Among which jobs. A limit on those of a USER counts, on an association, the jobs of that association alone.
ONE_JOB, USER, ACCOUNT, ALL = "one job", "user", "account", "all"


class Rule(NamedTuple):
    name: str  # the field of a QOS
    of_association: str  # the field of an association that it replaces, if there is one
    measure: str
    among: str
    is_budget: bool = False  # it counts past jobs too
    needs: Difference = SUPPORTED


# The scheduler's order. It looks at the first list before it picks nodes, and at the second afterwards. Within a list
# it takes one holder after the other: the two QOS, the association, and the accounts above it.
BEFORE_NODES = (
    Rule("grp_jobs", "grp_jobs", RUNNING, ALL),
    Rule("grp_wall", "grp_wall", TIME, ALL, is_budget=True),
    Rule("max_jobs_per_account", "max_jobs", RUNNING, ACCOUNT),
    Rule("max_jobs_per_user", "max_jobs", RUNNING, USER),
    Rule("max_wall", "max_wall", TIME, ONE_JOB),
)
AFTER_NODES = (
    Rule("grp_tres_mins", "grp_tres_mins", TRES_MINUTES, ALL, is_budget=True),
    Rule("grp_tres", "grp_tres", TRES, ALL),
    Rule("grp_tres_run_mins", "grp_tres_run_mins", TRES_MINUTES, ALL),
    Rule("max_tres_mins_per_job", "max_tres_mins_per_job", TRES_MINUTES, ONE_JOB),
    Rule("max_tres_per_job", "max_tres_per_job", TRES, ONE_JOB),
    Rule("max_tres_per_node", "max_tres_per_node", TRES_PER_NODE, ONE_JOB),
    Rule("min_tres_per_job", "", TRES, ONE_JOB),
    Rule("max_tres_per_account", "", TRES, ACCOUNT),
    Rule("max_tres_per_user", "", TRES, USER),
    Rule("max_tres_run_mins_per_account", "", TRES_MINUTES, ACCOUNT, needs=RUN_MINUTES_LIMITS_OF_QOS_ARE_ENFORCED),
    Rule("max_tres_run_mins_per_user", "", TRES_MINUTES, USER, needs=RUN_MINUTES_LIMITS_OF_QOS_ARE_ENFORCED),
)
ONLY_AT_SUBMISSION = (
    Rule("grp_submit_jobs", "grp_submit_jobs", QUEUED, ALL),
    Rule("max_submit_jobs_per_account", "max_submit_jobs", QUEUED, ACCOUNT),
    Rule("max_submit_jobs_per_user", "max_submit_jobs", QUEUED, USER),
)
# Of a partition. It is no accounting limit, so it hides none, and none hides it.
MAX_TIME = Rule("MaxTime", "MaxTime", TIME, ONE_JOB)
RULES = (*BEFORE_NODES, *AFTER_NODES, *ONLY_AT_SUBMISSION)
OF_QOS = {rule.name: rule for rule in RULES}
# Where two fields of a QOS replace one of an association, that one counts like the later: a user's own jobs.
OF_ASSOCIATION = {rule.of_association: rule for rule in RULES if rule.of_association}

# The order at submission. The limits of one item are looked at together, TRES by TRES.
SUBMISSION_TO_QOS = (
    ("max_tres_per_account",),
    ("max_tres_per_user", "grp_tres"),
    ("grp_submit_jobs",),
    ("max_tres_mins_per_job",),
    ("grp_tres_mins",),
    ("grp_tres_run_mins",),
    ("max_tres_run_mins_per_account",),
    ("max_tres_run_mins_per_user",),
    ("max_wall",),
    ("grp_wall",),
    ("max_tres_per_job",),
    ("max_tres_per_node",),
    ("max_submit_jobs_per_account",),
    ("max_submit_jobs_per_user",),
    ("min_tres_per_job",),
)
SUBMISSION_TO_ASSOCIATION = (
    ("grp_tres",),
    ("grp_submit_jobs",),
    ("grp_tres_mins",),
    ("grp_tres_run_mins",),
    ("grp_wall",),
    ("max_tres_per_job",),
    ("max_tres_per_node",),
    ("max_submit_jobs",),
    ("max_tres_mins_per_job",),
    ("max_wall",),
)
MINIMUM = "min_tres_per_job"  # the one limit that a job must not stay below
# The fields of an association that a QOS's LimitFactor multiplies.
SCALED = ("grp_tres", "max_tres_per_job")

_BUILT_IN_TRES = ("cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages")


def tres_order(tres: str) -> tuple[int, str]:
    """Slurm goes by the ids, which beyond the built-in TRES depend on the site's history."""
    return (_BUILT_IN_TRES.index(tres) if tres in _BUILT_IN_TRES else len(_BUILT_IN_TRES)), tres

"""Every difference between Slurm's releases that the collection acts on. No other code compares versions.

The installed programs get this file too, so it imports nothing of the collection.
"""

from __future__ import annotations

from typing import NamedTuple

# Such as (24, 11). That of slurmctld has the point release too, so a difference in slurmctld can name one.
Version = tuple[int, ...]

OLDEST: Version = (22, 5)
NEWEST_KNOWN: Version = (26, 5)  # the newest release whose source was read against what we parse and assume


def release(version: Version) -> str:
    return f"{version[0]}.{version[1]:02}"


class Difference(NamedTuple):
    """Something that is so from the release `since` on, and no longer in the release `until`."""

    since: Version
    until: Version | None = None

    def holds_on(self, version: Version) -> bool:
        return self.since <= version and (self.until is None or version < self.until)


SUPPORTED = Difference(OLDEST)
NEWER_THAN_KNOWN = Difference((NEWEST_KNOWN[0], NEWEST_KNOWN[1] + 1))

# slurmdbd and sacctmgr

ASSOCIATIONS_HAVE_COMMENTS = Difference((23, 2))
# slurmdbd refuses to delete an association that carries a user's default mark.
DEFAULT_ASSOCIATION_CANNOT_BE_DELETED = Difference((23, 2))
# Each association has its path in the tree as text, by which slurmdbd selects what it deletes.
ASSOCIATIONS_HAVE_LINEAGES = Difference((23, 11))
QOS_CAN_BE_RELATIVE = Difference((23, 11))
ACCOUNTS_HAVE_FLAGS = Difference((24, 5))
# sacctmgr skips MaxTRESRunMinsPA if its new value is the old one of MaxTRESRunMinsPU.
RUN_MINUTES_LIMITS_GET_MIXED_UP = Difference(OLDEST, until=(24, 11))
PREEMPT_MODE_CAN_BE_PRIORITY = Difference((25, 5))
QOS_WITH_JOBS_CANNOT_BE_DELETED = Difference((25, 5))
# sacctmgr drops the white space around a description.
TEXT_IS_TRIMMED = Difference((25, 5))
# `sacctmgr dump` can list the users of an account with UsersAreCoords as if they had been named as coordinators.
DUMP_LISTS_UNNAMED_COORDINATORS = Difference((25, 5))

# slurm.conf

# Before, a relative Include is looked for beside the file that names it.
INCLUDES_LIE_BESIDE_SLURM_CONF = Difference((23, 2))
# A reconfigure starts slurmctld and each slurmd anew. Before, they reread the file, and miss some changes or die.
RECONFIGURE_RESTARTS = Difference((23, 11))
# Every line of Prolog, Epilog and PrologSlurmctld counts. Before, the last one wins.
HOOKS_CAN_REPEAT = Difference((24, 5))
# slurmctld does not start if AllowQos or DenyQos names a QOS that does not exist.
MISSING_QOS_IN_A_LIST_IS_FATAL = Difference((25, 11))

PARTITIONS_LIMIT_CPUS_PER_SOCKET = Difference((23, 2))

# Reservations and licenses
RESERVATIONS_HAVE_COMMENTS = Difference((23, 2))
RESERVATIONS_CAN_HOLD_GRES = Difference((23, 11))
# Before, scontrol does not always list a reservation's cores, and takes no single count for several named nodes.
RESERVED_CORES_ARE_PICKED_AS_FOR_A_JOB = Difference((23, 11))
# When Slurm picks nodes or cores, it takes those of a reservation with the flag overlap, or with maint.
PICKING_IGNORES_OVERLAP = Difference((24, 5, 4))
PICKING_IGNORES_MAINT = Difference((24, 5, 4), until=(25, 11, 6))
USERS_CAN_DELETE_RESERVATIONS = Difference((24, 5))
# Before, a cluster's share of a resource is always a percentage.
RESOURCES_CAN_BE_ABSOLUTE = Difference((23, 2))

# Limits

# A partition's AllowAccounts and DenyAccounts cover the accounts below those that they name.
PARTITIONS_ADMIT_SUBACCOUNTS = Difference((23, 2))
# Those two lists are ignored unless AccountingStorageEnforce has `associations`.
ACCOUNT_LISTS_NEED_ENFORCEMENT = Difference((23, 2))
# Before, Slurm stores a QOS's MaxTRESRunMinsPU and MaxTRESRunMinsPA, and ignores them.
RUN_MINUTES_LIMITS_OF_QOS_ARE_ENFORCED = Difference((24, 5))
# Before, if the first of a job's two QOS has GrpTRES or MaxTRESPU for a TRES, submission skips both of the second's.
SUBMISSION_CHECKS_BOTH_QOS_APART = Difference((25, 11, 1))

# Under the classic algorithm. Before, sshare calculates its own, which differs for `parent` directly below root.
SSHARE_SHOWS_THE_FACTOR_IN_USE = Difference((25, 11))

# Jobs

JOBS_CAN_NAME_SEVERAL_QOS = Difference((24, 11))
# Before, a restart of slurmctld moves a running job that named several QOS to the one with the highest priority.
RESTART_KEEPS_A_JOBS_QOS = Difference((26, 5, 5))  # not so in 26.05.3; 26.05.4 was not seen
# A job whose QOS is changed gets the MaxWall of that QOS as its time limit, or none, unless the update names one.
NEW_QOS_REPLACES_TIME_LIMIT = (Difference((25, 5, 6), until=(25, 11)), Difference((25, 11, 1), until=(25, 11, 5)))
# A heterogeneous job is refused if its components could never run together, with or without DenyOnLimit, and each
# counts alone towards the jobs in the queue. Before, those of one association are added up, and judged like one job.
COMPONENTS_ARE_TRIED_TOGETHER = Difference((26, 5))
# squeue shows OverSubscribe=NO for ordinary jobs too, and its column Exclusive tells which take whole nodes.
SQUEUE_HAS_EXCLUSIVE_COLUMN = Difference((26, 5))

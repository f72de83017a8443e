"""The limits that both a QOS and an association have, and the types that most fields have."""

from __future__ import annotations

from .._model.fields import Field
from .._model.names import parse_qos_name
from .._model.tres import Tres
from .._model.values import Count, Duration, Name, QosNames, Text

COUNT = Count()
TRES = Tres()
TIME = Duration()
TEXT = Text()
QOS_LIST = QosNames()
QOS_NAME = Name("a QOS", parse_qos_name)

# fmt: off
LIMITS = (
    Field("grp_jobs", "GrpJobs", COUNT, "Most running jobs, all together."),
    Field("grp_jobs_accrue", "GrpJobsAccrue", COUNT, "Most pending jobs that gain age priority, all together."),
    Field("grp_submit_jobs", "GrpSubmitJobs GrpSubmit", COUNT, "Most pending and running jobs, all together."),
    Field("grp_tres", "GrpTRES", TRES, "Most TRES in use, all together."),
    Field("grp_tres_mins", "GrpTRESMins", TRES, "Most TRES minutes of past and running jobs, all together."),
    Field("grp_tres_run_mins", "GrpTRESRunMins", TRES, "Most TRES minutes that running jobs have left, all together."),
    Field("grp_wall", "GrpWall", TIME, "Most wall time of past and running jobs, all together."),
    Field("max_tres_per_job", "MaxTRESPerJob MaxTRES MaxTRESPJ", TRES, "Most TRES for one job."),
    Field("max_tres_per_node", "MaxTRESPerNode MaxTRESPN", TRES, "Most TRES for one job on each of its nodes."),
    Field("max_tres_mins_per_job", "MaxTRESMinsPerJob MaxTRESMins MaxTRESMinsPJ max_tres_mins", TRES,
          "Most TRES minutes for one job."),
    Field("max_wall", "MaxWall MaxWallDurationPerJob max_wall_duration_per_job", TIME,
          "Longest time limit for one job. Slurm rounds it up to a minute."),
    Field("min_prio_threshold", "MinPrioThresh MinPrioThreshold min_prio_thresh", COUNT,
          "Lowest job priority for which the scheduler reserves resources.", column="MinPrioThreshold"),
)
# fmt: on

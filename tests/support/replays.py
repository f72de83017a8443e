"""Replays without Ansible."""

from plugins.module_utils._model.past_jobs import PastRuns
from plugins.plugin_utils.outlook import replay_of
from plugins.plugin_utils.replaying import packed_replay, read_past_runs


def past_runs(cluster, since, **settings) -> PastRuns:
    return read_past_runs(since, lambda order: cluster.engine({"past_jobs": order, "settings": settings}), "phoebe")


def replayed(cluster, policy, past, **settings):
    result = cluster.attempt(policy, check=True, request={"replays": True}, max_removals=100, **settings)
    assert "sides" in result, result["msg"]
    return replay_of({"packed_replay": packed_replay(result["sides"], past)})


def jobs_of(replay, fate):
    return {job for row in replay[fate] for job in row["jobs"]}


def waits_of(replay):
    return {job: wait for row in replay["delayed"] for job, wait in zip(row["jobs"], row["waits"])}


def ago(cluster, time):
    return cluster.run(["date", "-d", f"{time} ago", "+%FT%T"]).stdout.strip()

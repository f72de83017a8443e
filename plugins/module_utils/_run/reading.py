"""Opening a cluster, and the view of it: which function answers each question."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import cache, partial

from .._features.installers import PROGRAMS
from .._host import unix
from .._host.cluster import Cluster, open_cluster
from .._host.this_host import ThisHost
from .._ledger.apply.restart import outlast_restart
from .._ledger.apply.run import LedgerRun
from .._model import view as questions
from .._model.cluster import Live
from .._model.objects import USER
from .._model.questions import Answers, Readers
from .._model.settings import Settings
from .._model.view import Survey, View
from .._slurm.accounting import read_accounting, read_deleted_users, read_on_demand
from .._slurm.conf.lists import listed_objects
from .._slurm.conf.parsed import Conf
from .._slurm.conf.partition_line import running_state
from .._slurm.conf_reading import read_conf_files
from .._slurm.controller import read_partitions, read_unloaded_users
from .._slurm.history import read_jobs_with_several_qos, read_runaway_jobs
from .._slurm.nodes import read_dynamic_nodes, read_nodes
from .._slurm.queue import read_fairshare, read_jobs, read_placed, read_qos_usage, read_shares, read_spent
from .._slurm.reservations import read_reservations
from .._slurm.runner import Runner


def connect(settings: Settings, write: bool = False) -> Cluster:
    runner = Runner(settings.bin_dir, settings.command_timeout, settings.prefix)
    outlast_restart(settings, runner, write)
    return open_cluster(settings, runner)


def live_view(
    cluster: Cluster, survey: Survey | None = None, ledger: LedgerRun | None = None, accounting: Live | None = None
) -> View:
    """Use it under the lock, and before the first change. Each part is read when it is first asked for.

    A run gives its own `ledger`, and the `accounting` if it has just read that, so that neither is read again.
    """
    runner, facts = cluster.runner, cluster.facts

    @cache
    def conf() -> Conf:
        return Conf.of(view.ask(questions.CONF_FILES))

    def policy() -> Live:
        live, in_file = accounting or read_accounting(runner, facts), conf().state()
        running = running_state(view.partitions, in_file, facts)
        return replace(live, objects={**live.objects, **in_file}, running=running)

    def on_demand() -> Live:
        live = read_on_demand(runner, facts)
        return replace(live, objects={**live.objects, **listed_objects(conf())})

    @cache
    def by_primary_group() -> dict[int, set[str]]:
        return unix.users_by_primary_group(key.name for key in view.live.objects if key.kind == USER)

    readers: Readers = {
        questions.POLICY: policy,
        questions.ON_DEMAND: on_demand,
        questions.CONF_FILES: partial(read_conf_files, facts.config["slurm_conf"], facts.cluster, facts.version),
        questions.PARTITIONS: partial(read_partitions, runner),
        questions.RECORD: cluster.store.load,
        questions.JOBS: partial(read_jobs, runner),
        questions.RUNAWAY_JOBS: partial(read_runaway_jobs, runner, facts.version),
        questions.PLACED_JOBS: partial(read_placed, runner),
        questions.JOBS_WITH_SEVERAL_QOS: partial(read_jobs_with_several_qos, runner),
        questions.NODES: partial(read_nodes, runner),
        questions.DYNAMIC_NODES: partial(read_dynamic_nodes, runner),
        questions.RESERVATIONS: partial(read_reservations, runner),
        questions.SHARES: partial(read_shares, runner),
        questions.FAIRSHARE: lambda: read_fairshare(runner, view.live.ids),
        questions.QOS_USAGE: partial(read_qos_usage, runner),
        questions.SPENT: partial(read_spent, runner),
        questions.QOS_SPENT: partial(read_spent, runner, "qos"),
        questions.DELETED_USERS: partial(read_deleted_users, runner),
        questions.HAS_LOGIN: lambda name: unix.login(name) is not None,
        questions.UNLOADED_USERS: partial(read_unloaded_users, runner),
        questions.GROUP_MEMBERS: lambda name: unix.group_members(name, by_primary_group()),
        **(ledger or LedgerRun(cluster)).readers(),
        **ThisHost(runner, PROGRAMS).readers(),
    }
    view = View(facts, int(time.time()), cluster.store.folder, Answers(readers), survey)
    return view

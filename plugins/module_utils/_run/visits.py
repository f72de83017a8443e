"""Which other hosts a run has to look at, and what it looks for there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .._features.installers import PROGRAMS
from .._features.registry import FEATURES
from .._host.bare_hosts import BareHosts
from .._host.cluster import Cluster
from .._host.plan.look import LookOrder, fingerprint
from .._host.plan.visit import Visit
from .._model.errors import PolicyError
from .._model.packing import packed
from .._preview.other_hosts import OtherHosts
from .._preview.request import Request
from .._slurm.conf.hooks import HOOKS, launcher


@dataclass(frozen=True)
class Visits:
    request: Request
    cluster: Cluster
    token: str  # of the lease

    def for_survey(self, questions: Mapping[str, object]) -> Visit:
        visit = self._visit(self.request.play.hosts, at_files=True, questions=packed(questions))
        if not self.request.check_mode:
            BareHosts(self.cluster.store).forget()  # any of them may get files now
        return visit

    def for_plan(self, others: OtherHosts, changes_conf: bool) -> Visit:
        play, order = self.request.play, others.order
        node_files = sorted(order.node_files) if order else []
        is_surveyed = self.request.survey is not None
        looked_for = [others.conf.path, *node_files] if others.conf else node_files
        topic = "" if is_surveyed else f"{self.request.owner}: {', '.join(looked_for)}"

        wanted = set(play.backups if order or others.conf else ())
        if others.conf or node_files:
            nodes = set(play.hosts if node_files else play.hosts[1:])
            if topic and not changes_conf and not play.visit_all:
                nodes -= BareHosts(self.cluster.store).of(topic)
            wanted |= nodes
        return replace(
            self._visit([host for host in play.hosts if host in wanted or is_surveyed], at_files=bool(node_files)),
            conf=packed(others.conf) if others.conf else "",
            files=packed(order) if order else "",
            to_nodes=bool(node_files),
            needs=list(others.needed),
            topic=topic,
        )

    def _visit(self, hosts: Sequence[str], at_files: bool, questions: str = "") -> Visit:
        if not hosts:
            return Visit()
        play, facts = self.request.play, self.cluster.facts
        if play.out_of_step and set(hosts) != {play.hosts[0]}:
            raise PolicyError(
                f"This run has work on other hosts, which must keep in step with the controller. With "
                f"{play.out_of_step} they do not. Nothing was changed. Run the playbook hpc_policy.slurm.apply, or "
                "give your own play `strategy: linear` and no `serial`."
            )
        order, programs = LookOrder(facts.config["slurm_conf"], facts.cluster, facts.version, questions), ""
        if at_files:
            planners, expected = [feature.planner() for feature in FEATURES], PROGRAMS.expected()
            programs = fingerprint(expected)
            order = order._replace(
                files=[*map(launcher, HOOKS), *(one.settings_file for one in planners if one.settings_file)],
                folders=[folder for one in planners if one.nodes for folder in one.nodes.folders],
                programs=list(expected),
            )
        return Visit(
            visits=list(hosts),
            look=packed(order),
            programs=programs,
            configless="enable_configless" in facts.words("SlurmctldParameters"),
            cluster=facts.cluster,
            state_dir=self.cluster.store.folder,
            lease="" if self.request.check_mode else self.token,
        )

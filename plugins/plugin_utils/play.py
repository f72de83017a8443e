"""The hosts of the play that runs the role `policy`, and what its earlier tasks have registered on them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..module_utils._host.plan.visit import Visit
from ..module_utils._model.errors import PolicyError, listed

# The names under which the role's tasks register their results. The first three are on the first controller.
RUN, WORK, RESUMED = "policy_run", "policy_work", "policy_resumed"
LOOK, PREPARED = "policy_look", "policy_prepared"


@dataclass(frozen=True)
class RolePlay:
    variables: Mapping[str, Any]  # of the task
    controllers: Sequence[str]

    @property
    def backups(self) -> Sequence[str]:
        return self.controllers[1:]

    def registered(self, name: str, host: str = "") -> Mapping[str, Any]:
        """By default on the first controller. Unlike `hostvars[host]`, this does not walk through a large result."""
        found: Mapping[str, Any] = self.variables["hostvars"].raw_get(host or self.controllers[0]).get(name, {})
        return found

    def visit(self) -> Visit:
        return Visit(**self.registered(RUN).get("hosts", {}))

    def looks(self) -> dict[str, Mapping[str, Any]]:
        """Of the hosts that have answered."""
        alive = set(self.variables["ansible_play_hosts"])
        results = {str(host): self.registered(LOOK, host) for host in self.visit().visits if host in alive}
        return {host: result for host, result in results.items() if "look" in result}

    def survey(self) -> dict[str, str]:
        return {host: str(result["survey"]) for host, result in self.looks().items()}

    def out_of_step(self, strategy: str) -> str:
        """The keyword, if any, with which a host can begin a task before the others have ended the one before it."""
        if not strategy.endswith(("linear", "debug")):
            return f"`strategy: {strategy}`"
        in_batches = len(self.variables["ansible_play_batch"]) < len(self.variables["ansible_play_hosts"])
        return "`serial`" if in_batches else ""

    def among_play(self, hosts: Iterable[str]) -> list[str]:
        """Those that --limit does not leave out."""
        in_play = set(self.variables["ansible_play_hosts_all"])
        return [str(host) for host in hosts if host in in_play]

    def lost(self) -> list[str]:
        """The hosts that gave no look, or did not get their files."""
        work = self.registered(WORK)
        unprepared = [host for host in work["hosts"] if "files" not in self.registered(PREPARED, host)]
        return [str(host) for host in (*work["lost"], *unprepared)]

    def require_needed_hosts(self) -> None:
        """Before the first controller edits its slurm.conf."""
        lost = self.lost()
        if backups := [host for host in lost if host in self.backups]:
            raise PolicyError(
                f"{listed(backups)} failed, and would take over with an old slurm.conf. Repair that and run again, or "
                "leave it out with --limit."
            )
        if needed := sorted(set(lost).intersection(self.visit().needs)):
            raise PolicyError(
                f"{listed(needed)} failed, and would drain without the hooks that slurm.conf is to name. Repair that "
                "and run again, or name it in slurm_policy_skip_nodes and --limit."
            )

    def left_behind(self) -> list[str]:
        """A line about the hosts that the run has lost, if there are any."""
        lost, visit = self.lost(), self.visit()
        if not lost:
            return []
        parts = {"the changes to slurm.conf": visit.conf, "the changes to the hooks' files": visit.to_nodes}
        lack = " and ".join(name for name, is_due in parts.items() if is_due) or "a controller's files"
        return [f"Not reached, or failed: {listed(lost)}. These may lack {lack}, until the next run reaches them."]


def lease_options(visit: Visit) -> dict[str, str]:
    """For the module run_lease."""
    return {"state_dir": visit.state_dir, "cluster": visit.cluster, "lease": visit.lease}


def require_one_cluster(variables: Mapping[str, Any], group: str) -> None:
    """Each host in the group of controllers but the first is taken for a backup of the first."""
    hosts_by_cluster: dict[str, list[str]] = {}
    for host in variables["groups"].get(group, ()):
        if cluster := variables["hostvars"][host].get("slurm_policy_cluster"):
            hosts_by_cluster.setdefault(str(cluster).lower(), []).append(host)
    if len(hosts_by_cluster) > 1:
        found = "; ".join(f"{cluster} on {listed(hosts)}" for cluster, hosts in hosts_by_cluster.items())
        raise PolicyError(
            f"The hosts of the group {group} differ in slurm_policy_cluster: {found}. A run manages one cluster, so "
            "nothing was changed. See Several clusters in docs/running.md."
        )

"""The hosts of the play that runs the role `policy`, and what its earlier tasks have registered on them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..module_utils._host.plan.visit import Visit
from ..module_utils._model.errors import PolicyError, listed
from .folding import folded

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

    def require_first(self, group: str) -> None:
        if not self.controllers:
            raise PolicyError(
                f"The group {group} has no host. Check that the inventory has loaded, or name another group in "
                "slurm_policy_controller_group."
            )
        if self.controllers[0] not in self.variables["ansible_play_hosts"]:
            raise PolicyError(
                f"The first host of the group {group} talks to Slurm, and this play does not have it. Unless it has "
                "failed above, check the inventory and --limit."
            )

    def require_backups_alive(self) -> None:
        self._require_backups(set(self.among_play(self.backups)).difference(self.variables["ansible_play_hosts"]))

    def _require_backups(self, lost: Collection[str]) -> None:
        if backups := [host for host in self.backups if host in lost]:
            raise PolicyError(
                f"{listed(backups)} failed, and would take over with an old slurm.conf. Repair that and run again, or "
                "leave it out with --limit."
            )

    def require_no_drift(self) -> None:
        """After a preview of the step `prepare`."""
        hosts_by_files: dict[str, list[str]] = {}
        for host in self.registered(WORK)["hosts"]:
            if files := self.registered(PREPARED, host).get("files"):
                hosts_by_files.setdefault(", ".join(files), []).append(host)
        if hosts_by_files:
            lines = [f"  {folded(hosts)}: {files}" for files, hosts in hosts_by_files.items()]
            heading = "These hosts' files differ from the controller's, or from the inventory:"
            raise PolicyError("\n".join([heading, *lines, "To mend that, apply with -e slurm_policy_visit_all=true."]))

    def require_needed_hosts(self) -> None:
        """Before the first controller edits its slurm.conf."""
        lost = self.lost()
        self._require_backups(lost)
        if needed := sorted(set(lost).intersection(self.visit().needs)):
            raise PolicyError(
                f"{folded(needed)} failed, and would drain without the hooks that slurm.conf is to name. Repair that "
                "and run again, or name it in slurm_policy_skip_nodes and --limit."
            )

    def left_behind(self) -> list[str]:
        """A line about the hosts that the run has lost, if there are any."""
        lost, visit = self.lost(), self.visit()
        if not lost:
            return []
        parts = {"the changes to slurm.conf": visit.conf, "the changes to the hooks' files": visit.to_nodes}
        lack = " and ".join(name for name, is_due in parts.items() if is_due) or "a controller's files"
        return [f"Not reached, or failed: {folded(lost)}. These may lack {lack}, until the next run reaches them."]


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
            "nothing was changed. See docs/recipes/several-clusters.md."
        )

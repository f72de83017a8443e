"""Installing and removing the features' files on a controller."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .._plan.change import Change
from .plan.controller import ControllerFiles
from .submit_script import install_script, remove_script
from .this_host import ThisHost, systemctl


@dataclass(frozen=True)
class ControllerInstallation:
    files: ControllerFiles
    conf: str  # the path of slurm.conf
    here: ThisHost

    def changes(self) -> Iterator[Change]:
        return self.files.changes(self.conf, self.here.look())

    def removes(self) -> bool:
        return self.files.removes(self.conf, self.here.look())

    def install(self) -> None:
        changed = self.here.install(self.files.file_set(self.conf, self.here.look()))
        host = self.here.look()
        if self.files.submit_script:
            install_script(self.files.submit_script, host)
        for service in self.files.services:
            if service.is_wanted and host.has_systemd and (changed or service.is_down(host)):
                systemctl("daemon-reload")
                systemctl("enable", service.unit)
                systemctl("restart", service.unit)

    def remove(self) -> None:
        host, script = self.here.look(), self.files.submit_script
        going = [service for service in self.files.services if not service.is_wanted]
        units = [service.unit for service in going if host.exists(service.unit_file) and host.has_systemd]
        for unit in units:
            systemctl("disable", "--now", unit)
        if script and script.rules.is_empty:
            remove_script(script.paths, host)
        self.here.remove(self.files.file_set(self.conf, host))
        if units:
            systemctl("daemon-reload")

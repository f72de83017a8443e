"""What features install on each controller. The first one plans it, and the backups get the same description."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..._model.host import Host
from ..._model.objects import FILE, Key
from ..._model.serial import serializable
from ..._plan.change import Change
from ..._slurm.conf.hooks import launcher
from .file_set import FileSet
from .launchers import command_launcher, hook_launcher
from .submit_script import SubmitScript

COMMANDS = "/usr/local/sbin"
UNITS = "/etc/systemd/system"


@serializable
@dataclass(frozen=True)
class Service:
    """A command, and the systemd unit of the same name that keeps it running."""

    name: str
    module: str  # the installed module with its `main`
    unit_text: str
    is_wanted: bool
    is_needed_meanwhile: bool = False  # it goes, but the run still calls the command

    @property
    def command(self) -> str:
        return f"{COMMANDS}/{self.name}"

    @property
    def unit(self) -> str:
        return f"{self.name}.service"

    @property
    def unit_file(self) -> str:
        return f"{UNITS}/{self.unit}"

    def is_down(self, host: Host) -> bool:
        return self.is_wanted and host.has_systemd and host.service_is_down(self.unit)


@serializable
@dataclass(frozen=True)
class ControllerFiles:
    """What is not named here stays as it is."""

    hooks: Mapping[str, Sequence[str] | None] = field(default_factory=dict)  # the site's own; None if ours goes
    settings: Mapping[str, str | None] = field(default_factory=dict)  # by path; None if they go
    settings_meanwhile: Mapping[str, str] = field(default_factory=dict)  # of those that go, until they do
    services: Sequence[Service] = ()
    submit_script: SubmitScript | None = None

    def file_set(self, conf: str, host: Host) -> FileSet:
        """`conf` is the path of slurm.conf."""
        wanted: dict[str, str | None] = {}
        for key, site in self.hooks.items():
            wanted[launcher(key)] = None if site is None else hook_launcher(key, site, host.interpreter, conf)
        wanted.update(self.settings)
        meanwhile = dict(self.settings_meanwhile)
        for service in self.services:
            if service.is_wanted:
                wanted[service.command] = command_launcher(service.module, host.interpreter, conf)
                wanted[service.unit_file] = service.unit_text
                continue
            wanted[service.command] = wanted[service.unit_file] = None
            if service.is_needed_meanwhile:  # a killed run may not have left it whole
                meanwhile[service.command] = command_launcher(service.module, host.interpreter, conf)
        return FileSet(wanted, meanwhile)

    def removes(self, conf: str, host: Host) -> bool:
        script = self.submit_script
        return self.file_set(conf, host).removes(host) or bool(script and script.removes(host))

    def changes(self, conf: str, host: Host) -> Iterator[Change]:
        yield from self.file_set(conf, host).changes(host)
        if self.submit_script:
            yield from self.submit_script.changes(host)
        for service in self.services:
            if host.exists(service.unit_file) and service.is_down(host):
                key = Key(FILE, service.unit)
                yield from Change.between(key, {"service": "stopped or disabled"}, {"service": "running"})

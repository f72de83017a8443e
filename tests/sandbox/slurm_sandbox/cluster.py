"""Starting, entering and removing one sandbox."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from . import backup, config, systemd
from .host import PATH, SandboxError, check, detach, require, require_root, wait_for
from .roots import cached_root, check_root

_NAMESPACES = ("--mount", "--net", "--pid", "--ipc", "--uts")
_ENTER = (*_NAMESPACES, "--root", "--wd", "env", "-i", f"PATH={PATH}", "HOME=/root", "LANG=C.UTF-8")


def state_dir() -> Path:
    return Path(os.environ.get("SLURM_SANDBOX_STATE", "/var/lib/slurm-sandbox"))


class Sandbox:
    """A cluster of three hosts: ctl (MariaDB, munge, slurmdbd, slurmctld), gpu1 and gpu2."""

    poll_seconds = 0.1
    patience = 1  # a factor on the timeout of each wait
    _seconds_per_command: float = 300

    def __init__(self, name: str) -> None:
        require_root()
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise SandboxError(f"{name!r} cannot name a sandbox. Use letters, digits, '.', '-' and '_'.")
        self.name = name
        self.folder = state_dir() / name
        self.inventory = self.folder / "hosts.ini"

    def up(self, version: str = "24.11", *, root: Path | None = None, **options: Any) -> Sandbox:
        """Start the cluster, and return when its nodes are idle. `options` are those of config.Options."""
        if self.running():
            raise SandboxError(f"sandbox {self.name} is already running. Remove it first, or choose another name.")
        root = root.resolve() if root else cached_root(version)
        check_root(root)
        require({"unshare": "util-linux", "nsenter": "util-linux", "mount": "mount", "ip": "iproute2"})
        self.down()
        state_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / "mnt").mkdir(parents=True)
        try:
            self._boot(root, config.Options(**options))
        except SandboxError as error:
            logs = self.logs() if self.running() else ""
            self.down()
            raise SandboxError(f"{error}\n{logs}") from None
        except BaseException:
            self.down()
            raise
        return self

    def _boot(self, root: Path, options: config.Options) -> None:
        if options.backup and not options.systemd:
            raise SandboxError("--backup needs --systemd. Give both.")
        script, cgroup = config.IDLE, ""
        if options.systemd:
            script, cgroup = systemd.INIT, systemd.make_cgroup(self.folder, config.CONTROLLER)
        given = [str(root), str(self.folder), "yes" if options.quickack else "", cgroup]
        init = ["sh", "-c", config.INIT + script, "init", *given]
        self._hold(config.CONTROLLER, ["unshare", *_NAMESPACES, "--fork", *init])
        if options.systemd:
            self.wait("systemd", systemd.READY)
        settings = list(options.settings)
        if options.configless:
            settings.append("SlurmctldParameters=enable_configless")
        if options.backup:
            settings += backup.SETTINGS
        self._configure(options.cluster, settings, options.gres)
        self._require_valid_conf()
        self._let_ansible_in(options.ssh, options.backup)
        if options.backup:
            self._add_backup()
        self._start_accounting(options.cluster)
        self._start_first("slurmctld")
        self._start_nodes("empty" if options.configless else "copy" if options.separate_conf else "")
        if options.backup:
            self.start("slurmctld", backup.HOST)
            self.wait("the backup controller", backup.BOTH_UP)

    def _add_backup(self) -> None:
        self.write("/etc/hosts", backup.HOSTS)
        primary = ["nsenter", "--target", str(self._pid(config.CONTROLLER))]
        given = ["", str(self.folder), "", systemd.make_cgroup(self.folder, backup.HOST)]
        init = ["sh", "-c", backup.INIT + systemd.INIT, "init", *given]
        self._hold(backup.HOST, [*primary, *_NAMESPACES, "unshare", *_NAMESPACES, "--fork", *init])
        first = str(self._pid(backup.HOST))
        check([*primary, "--net", "sh", "-c", backup.CONNECT_PRIMARY, "connect", first])
        check(["nsenter", "--target", first, "--net", "sh", "-c", backup.CONNECT_BACKUP])
        wait_for("the backup's systemd", lambda: not self.run(systemd.READY, host=backup.HOST, check=False).returncode)

    def down(self) -> None:
        """End the sandbox's PID 1, and with it every process, mount and file inside."""
        pid = self._pid(config.CONTROLLER)
        if pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            wait_for("the sandbox to end", lambda: not self.running())
        systemd.remove_cgroup(self.folder)
        shutil.rmtree(self.folder, ignore_errors=True)

    def running(self) -> bool:
        return self._pid(config.CONTROLLER) is not None

    def argv(self, command: Sequence[str], host: str = config.CONTROLLER, user: str = "root") -> list[str]:
        """The command line that runs `command` inside."""
        pid = self._pid(host)
        if pid is None:
            raise SandboxError(f"sandbox {self.name} has no running host {host}. Start it with `slurm-sandbox up`.")
        as_user = [] if user == "root" else ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        return ["nsenter", "--target", str(pid), *_ENTER, *as_user, *command]

    def run(
        self,
        command: str | Sequence[str],
        *,
        host: str = config.CONTROLLER,
        user: str = "root",
        stdin: bytes | str = "",
        check: bool = True,
    ) -> subprocess.CompletedProcess[str]:
        """Run a shell line or an argument list inside. Output keeps its line ends and undecodable bytes."""
        argv = self.argv(["sh", "-c", command] if isinstance(command, str) else command, host, user)
        data = stdin.encode("utf-8", "surrogateescape") if isinstance(stdin, str) else stdin
        done = subprocess.run(argv, input=data, capture_output=True, timeout=self._seconds_per_command, check=False)
        out, err = (raw.decode("utf-8", "surrogateescape") for raw in (done.stdout, done.stderr))
        if check and done.returncode:
            raise SandboxError(f"{command!r} exited {done.returncode} on {host}:\n{out}{err}")
        return subprocess.CompletedProcess(command, done.returncode, out, err)

    @contextlib.contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        """Inside, each `run` has this much time."""
        usual = self._seconds_per_command
        self._seconds_per_command = seconds
        try:
            yield
        finally:
            self._seconds_per_command = usual

    def write(self, path: str, content: bytes | str, host: str = config.CONTROLLER) -> None:
        self.run(["sh", "-c", 'mkdir -p "${1%/*}/" && cat >"$1"', "write", path], host=host, stdin=content)

    def read(self, path: str, host: str = config.CONTROLLER) -> str:
        return self.run(["cat", path], host=host).stdout

    def start(self, daemon: str, host: str = config.CONTROLLER) -> None:
        """Start a daemon and wait until it answers."""
        self.wait(f"{daemon} on {host}", self._launch(daemon, host))

    def _start_first(self, daemon: str, host: str = config.CONTROLLER) -> None:
        """A daemon that rejects its configuration is not waited for. Its output has no earlier start in it yet."""
        answers, fatal = self._launch(daemon, host), f"grep -s fatal: /tmp/{daemon}-{host}.out"
        self.wait(f"{daemon} on {host}", f"{fatal} || {answers}")
        if reason := self.run(fatal, check=False).stdout.strip():
            raise SandboxError(f"{daemon} did not start on {host}. Check the lines given with --set. It said: {reason}")

    def _launch(self, daemon: str, host: str) -> str:
        """Gives the shell line that succeeds once the daemon answers."""
        user, command = config.DAEMONS[daemon]
        if daemon in systemd.UNITS and host not in config.NODES and systemd.has_cgroup(self.folder):
            self.run(["systemctl", "start", daemon], host=host)
        else:
            self.run(f"cd /tmp; setsid {command} </dev/null >>/tmp/{daemon}-{host}.out 2>&1 &", host=host, user=user)
        answers = {
            "munged": "munge -n",
            "mariadbd": "mariadb --no-defaults --skip-ssl -e 'SELECT 1'",
            "slurmdbd": "sacctmgr -nP show cluster",
            "slurmctld": "scontrol ping | grep -q UP",
            "slurmd": f"sinfo -h -n {host} -o %t | grep -qxE 'idle|mix|alloc'",
        }
        return answers[daemon]

    def stop(self, daemon: str) -> None:
        """Stop a daemon, on every host that runs it."""
        name = f"{daemon}(-wlm)?"  # after a reconfigure, 24.11 runs under the name of Debian's file
        self.wait(f"{daemon} to stop", f"! pkill -x '{name}'")  # each time, as a reconfigure may start another

    def wait(self, what: str, test: str, timeout: float = 90) -> None:
        """Wait until a shell line succeeds on the controller."""
        wait_for(what, lambda: self.run(test, check=False).returncode == 0, timeout * self.patience, self.poll_seconds)

    def logs(self) -> str:
        return self.run("tail -n 15 /tmp/*.out; journalctl -qn 30", check=False).stdout

    def _pid(self, host: str) -> int | None:
        """The outside PID of the process that holds a host. Its start time tells it from a later one."""
        try:
            saved = (self.folder / f"{host}.stat").read_text()
            pid = int(saved.partition(" ")[0])
            now = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
        except (OSError, ValueError):
            return None
        return pid if now[0] != "Z" and now[19] == saved.rpartition(") ")[2].split()[19] else None

    def _hold(self, host: str, argv: list[str]) -> None:
        log = self.folder / f"{host}.log"
        detach(argv, log)

        def entered() -> bool:
            pid = self._pid(host)
            return pid is not None and not os.path.samefile(f"/proc/{pid}/root", "/")

        wait_for(f"host {host}", lambda: entered() or log.stat().st_size)
        if not entered():
            raise SandboxError(
                f"could not make host {host}: {log.read_text().strip()}\nThe sandbox needs mount, network, PID, IPC "
                "and UTS namespaces, and overlayfs. In a container, that takes CAP_SYS_ADMIN and CAP_NET_ADMIN."
            )

    def _configure(self, cluster: str, settings: Sequence[str], gres: str) -> None:
        self.run("rm -f /etc/hosts; cat >/etc/hosts", stdin=config.HOSTS)
        self.run(f"[ -d /var/lib/sandbox-db ] || {{\n{config.FURNISH}}}\n{config.PREPARE}")
        # A line that defines the same node or partition keeps its place, since partitions follow their nodes.
        own = {subject(line): line for line in reversed(settings)}
        lines = [own.get(subject(line), line) for line in config.SLURM_CONF.format(cluster=cluster).splitlines()]
        self.write("/etc/slurm/slurm.conf", "\n".join([*lines, *(line for line in settings if line not in lines), ""]))
        self.write("/etc/slurm/slurmdbd.conf", config.SLURMDBD_CONF)
        self.write("/etc/slurm/gres.conf", gres)
        self.write("/etc/slurm/cgroup.conf", config.CGROUP_CONF)
        self.run("chown slurm /etc/slurm/slurmdbd.conf; chmod 600 /etc/slurm/slurmdbd.conf")

    def _require_valid_conf(self) -> None:
        parsed = self.run("scontrol show hostnames gpu1", check=False)  # it needs no daemon
        if parsed.returncode:
            raise SandboxError(f"Slurm cannot read slurm.conf. Check the lines given with --set.\n{parsed.stderr}")

    def _let_ansible_in(self, real_ssh: bool, has_backup: bool) -> None:
        folder = self.folder
        scripts = {
            "ssh": config.SSH.format(folder=shlex.quote(str(folder)), enter=shlex.join(_ENTER)),
            "sshd": config.SSHD.format(ssh=shlex.quote(str(folder / "ssh"))),
        }
        for name, text in scripts.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o700)
        if real_ssh:
            require({"ssh": "openssh-client"})
            check(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(folder / "key")])
            self.run(config.ADMIN, stdin=(folder / "key.pub").read_text())
            (folder / "known_hosts").write_text(f"* {self.read('/etc/ssh/ssh_host_ed25519_key.pub')}")
        connection = (config.THROUGH_SSH if real_ssh else config.DIRECT).format(folder=folder, ssh=folder / "ssh")
        controllers = [config.CONTROLLER, backup.HOST] if has_backup else [config.CONTROLLER]
        python = self.run("command -v python3").stdout.strip()
        self.inventory.write_text(config.inventory(connection, python, controllers))

    def _start_accounting(self, cluster: str) -> None:
        self.start("munged")
        self.start("mariadbd")
        self.run(["mariadb", "--no-defaults", "--skip-ssl"], stdin=config.DATABASE)
        self.start("slurmdbd")
        self.run(["sacctmgr", "-i", "add", "cluster", cluster])

    def _start_nodes(self, own_conf: str) -> None:
        enter = ["nsenter", "--target", str(self._pid(config.CONTROLLER)), *_NAMESPACES]
        for node in config.NODES:
            script = ["sh", "-c", config.NODE, "node", str(self.folder), node, own_conf]
            self._hold(node, [*enter, "unshare", "--mount", "--uts", *script])
            self._start_first("slurmd", node)


def subject(line: str) -> str:
    key = line.partition("=")[0].lower()
    return line.split()[0].lower() if key in ("nodename", "partitionname") else key

"""A sandbox for a test: the engine on one side, and Slurm's own commands as the judge on the other."""

import json
import os
import re
import shlex
import socket
import subprocess
import threading
from pathlib import Path

from slurm_sandbox import Sandbox, SandboxError
from slurm_sandbox.host import wait_for
from slurm_sandbox.roots import cached_root, release_of

from plugins.module_utils._model.packing import packed
from plugins.module_utils._model.view import POLICY, View
from plugins.module_utils._preview.captured import CaptureOrder
from plugins.plugin_utils.inputs import Inputs
from plugins.plugin_utils.view_file import collection_digest

ROOT = Path(__file__).resolve().parents[2]
CONF = "/etc/slurm/slurm.conf"
STATE = "/var/spool/slurmctld/slurm-policy"
# Nodes that are powered down are scheduled like idle ones, and need no slurmd.
CLOUD = [
    "SuspendProgram=/bin/true",
    "ResumeProgram=/bin/true",
    "SuspendTime=9999",
    "ResumeTimeout=9999",
    "PrivateData=cloud",
]
RESTART = {
    "allow_restart": True,
    "stop_command": "kill $(cat /run/slurm/slurmctld.pid)",
    "start_command": "setpriv --reuid=slurm --regid=slurm --init-groups setsid slurmctld -D >>/tmp/again.out 2>&1 &",
}
SYSTEMD = {"stop_command": None, "start_command": None}

# Written out here, so that the judge does not depend on the field table.
_LIMITS = "Priority,GrpJobs,GrpJobsAccrue,GrpSubmit,GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpWall,MaxTRES,MaxTRESPerNode"
_LIMITS += ",MaxTRESMins,MaxWall,MinPrioThreshold"
QOS_COLUMNS = (
    f"Name,{_LIMITS},Flags,MaxJobsPU,MaxJobsPA,MaxJobsAccruePU,MaxJobsAccruePA,MaxSubmitPU,MaxSubmitPA,MaxTRESPU,"
    "MaxTRESPA,MaxTRESRunMinsPU,MaxTRESRunMinsPA,MinTRES,Preempt,PreemptMode,PreemptExemptTime,GraceTime,UsageFactor,"
    "UsageThres,LimitFactor,Description"
)
ASSOCIATION_COLUMNS = (
    f"Cluster,Account,User,Partition,ParentName,Share,QOS,DefaultQOS,{_LIMITS},MaxJobs,MaxJobsAccrue,MaxSubmit,"
    "MaxTRESRunMins"
)

# Logs a command of Slurm, runs a test's hook, and then runs the real command.
_SPY = """#!/bin/sh
name=${0##*/}
{ flock 9; printf '%s\\0' "$name" "$@"; printf '\\1'; } >>/spy/log 9</spy/log
[ ! -f /spy/hook ] || . /spy/hook
exec "/usr/bin/$name" "$@"
"""
_SPIED = ("sacctmgr", "scontrol", "squeue", "sshare", "sbatch", "sacct")
_COMPILED = {}  # for each version, the engine with its bytecode


def as_variables(policy):
    """Sections and settings as an inventory's variables: with their prefix, and with the cluster's name."""
    return {f"slurm_policy_{name}": value for name, value in {"cluster": "phoebe", **policy}.items()}


class Cluster(Sandbox):
    keeps_bytecode = True

    def start_up(self, version, **options):
        self.version = release_of(cached_root(version)).rpartition(".")[0]  # for the newest too, such as 26.05
        self._engine_lock = threading.Lock()
        self.up(version, **options)
        if self.keeps_bytecode:
            replace = "cd /usr/lib/python3.* && rm sitecustomize.py && cat >sitecustomize.py"
            self.run(replace, stdin=(ROOT / "tests/support/zip_bytecode.py").read_text())
        return self

    def wait(self, what, test, timeout=90):
        try:
            super().wait(what, test, timeout)
        except SandboxError as error:
            state = "timeout 5 squeue -t all -o '%i %T %R'; ps -ef --forest; tail -n 25 /var/log/slurm/*.log /tmp/out.*"
            raise SandboxError(f"{error}\n{self.run(state, check=False).stdout}") from None

    # The engine

    def add_engine(self):
        """Copy it to /engine and start it there, unless that is done. Gives its socket."""
        path = f"/proc/{self._pid('ctl')}/root/engine/socket"
        with self._engine_lock:
            if not os.path.exists(path):
                sources = ["-C", ROOT / "plugins", "module_utils", "-C", ROOT / "tests/support", "driver.py"]
                known = _COMPILED.get(self.version)
                archive = known or subprocess.check_output(["tar", "-c", "--exclude=__pycache__", *sources])
                self.run("mkdir /engine && tar -x -C /engine && python3 -S /engine/driver.py", stdin=archive)
                _COMPILED[self.version] = known or self.run("tar -c -C /engine module_utils driver.py").stdout
        return path

    def engine(self, given):
        """The result of one process, or None if that was killed."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(300)
            connection.connect(self.add_engine())
            connection.sendall(json.dumps(given).encode())
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile() as file:
                output = file.read()
        assert output[:1] in ("", "{"), output
        return json.loads(output or "null")

    def _engine_input(self, policy, settings, request):
        inputs = Inputs.from_variables(as_variables({**settings, **policy}), lambda text: text)
        inputs.add_rosters(["/"])
        assert not inputs.problems
        if "ledger" in policy:
            request = {"ledger": {**inputs.policy, **inputs.settings}, **request}
        return {"policy": inputs.policy, "settings": inputs.settings, "request": request}

    def attempt(self, policy, check=False, request=(), **settings):
        """The engine's result, whether it failed or not. `policy` has the variables without their prefix."""
        return self.engine(self._engine_input(policy, settings, {"check_mode": check, **dict(request)}))

    def is_killed(self, step, policy, with_watchdog=True, request=(), **settings):
        """Apply, and die just before the nth write. False if the run has fewer."""
        given = self._engine_input(policy, settings, {"check_mode": False, **dict(request)})
        result = self.engine({**given, "die_at": [step, with_watchdog]})
        assert result is None or not result["failed"], result["msg"]
        return result is None

    def writes(self, policy, **settings):
        """Apply. Gives the number of steps before which `is_killed` could have killed the run."""
        given = self._engine_input(policy, settings, {"check_mode": False})
        result = self.engine({**given, "die_at": [0, False]})
        assert not result["failed"], result["msg"]
        return result["steps"]

    def apply(self, policy, **settings):
        result = self.attempt(policy, **settings)
        assert not result["failed"], "\n".join([result["msg"], *result.get("commands", ())[-8:]])
        return result

    def preview(self, policy, **settings):
        return self.apply(policy, check=True, **settings)

    def converge(self, policy, **settings):
        """Apply, and require that the preview was true and that a second run has nothing to do."""
        preview = self.preview(policy, **settings)
        result = self.apply(policy, **settings)
        assert [result[part] for part in ("commands", "changes")] == [preview[part] for part in ("commands", "changes")]
        again = self.preview(policy, **settings)
        assert (again["changes"], again["commands"]) == ([], [])
        return result

    def refused(self, policy, **settings):
        """The message of a run that must fail in check mode and for real, with nothing changed."""
        before = self.policy()
        preview, result = self.attempt(policy, check=True, **settings), self.attempt(policy, **settings)
        assert preview["failed"]
        assert (result["failed"], result["changed"], result["msg"]) == (True, False, preview["msg"])
        assert self.policy() == before
        return result["msg"]

    def settle(self, entries, policy=(), **settings):
        """Apply a ledger's changes to usage, whether that fails or not."""
        settings = {**RESTART, **settings}
        return self.attempt({**dict(policy), "ledger": entries}, request={"usage_only": True}, **settings)

    def settled(self, entries, policy=(), **settings):
        result = self.settle(entries, policy, **settings)
        assert not result["failed"], result["msg"]
        return result

    def info(self, **settings):
        return self.engine({"policy": None, "settings": settings})

    def view(self, *questions):
        """A saved view with the policy, and with the answers to these."""
        given = {"questions": [question.name for question in (POLICY, *questions)], "settings": {}}
        return View.loaded(self.engine(given)["view"])

    def capture(self, jobs=(), days=14):
        """The text of a captured view, which has these jobs whatever their age."""
        order = packed(CaptureOrder(collection_digest(), days, jobs=jobs))
        return self.engine({"capture": order, "settings": {}})["text"]

    def history(self, name=""):
        return self.engine({"history_of": name, "settings": {}})["events"]

    # Watching and disturbing it

    def spy(self, hook=""):
        """Settings under which the engine's commands are logged, each after the shell code `hook`."""
        self.write("/spy/script", _SPY)
        self.write("/spy/hook", hook)
        links = "; ".join(f"ln -sf script {name}" for name in _SPIED)
        self.run(f"cd /spy; chmod 755 script; : >log; chmod 666 log; {links}")
        return {"bin_dir": "/spy"}

    def spied(self):
        return [entry.split("\0")[:-1] for entry in self.read("/spy/log").split("\1")[:-1]]

    # Slurm's own commands

    def sacctmgr(self, *lines):
        for line in lines:
            self.run(["sacctmgr", "-i", *shlex.split(line)])

    def show(self, line):
        return self.run(["sacctmgr", "-nP", "show", *shlex.split(line)]).stdout.splitlines()

    def own(self, columns, account, user="", partition=""):
        """An association's own values, or None if it does not exist."""
        rows = self.show(f"assoc WOPLimits WithRawQOS cluster=phoebe format=Account,User,Partition,{columns}")
        prefix = f"{account}|{user}|{partition}|"
        return next((row.removeprefix(prefix) for row in rows if row.startswith(prefix)), None)

    def partition(self, name):
        words = self.run(["scontrol", "-a", "-o", "show", "partition", name]).stdout.split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def policy(self):
        """All policy as Slurm prints it, and slurm.conf. The order of rows and of list members means nothing."""
        comment = "" if self.version == "22.05" else ",Comment"
        tables = [
            f"qos format={QOS_COLUMNS}",
            f"assoc WOPLimits WithRawQOS format={ASSOCIATION_COLUMNS}{comment}",
            "account WithCoord format=Account,Coordinators,Organization,Description",
            "user format=User,DefaultAccount,DefaultWCKey,AdminLevel",
            "wckey format=Cluster,User,WCKey | grep -vE '[|]([*].*)?$'",  # Slurm adds these for jobs that name none
        ]
        script = "".join(f"sacctmgr -nP show {table}; echo; " for table in tables)
        script += "scontrol -a -o show partition | grep -oE '(PartitionName|AllowQos|DenyQos|QoS)=[^ ]*' | xargs"
        rows = self.run(script).stdout.splitlines()
        rows = sorted("|".join(",".join(sorted(cell.split(","))) for cell in row.split("|")) for row in rows)
        return [*rows, *self.run("cat /etc/slurm/slurm.conf /etc/slurm/*.inc", check=False).stdout.splitlines(True)]

    def reservations(self):
        """By name, each with its settings."""
        lines = self.run("scontrol -o show reservation").stdout.splitlines()
        found = [dict(re.findall(r"(\w+)=(.*?)(?= +[A-Z]\w+=| *$)", line)) for line in lines]
        return {one["ReservationName"]: one for one in found if one}

    def licenses(self):
        """How many of each slurmctld has."""
        text = self.run("scontrol -o show licenses").stdout
        return {name: int(total) for name, total in re.findall(r"LicenseName=(\S+) Total=(\d+)", text)}

    def await_licenses(self, expected):
        wait_for(f"the licenses {expected}", lambda: self.licenses() == expected, 30)

    def everything(self):
        """The policy, and beside it all that Slurm shows of partitions, reservations and licenses."""
        flags = "" if self.version == "22.05" else ",Flags"
        resources = f"resource WithClusters format=Name,Server,Count,Cluster,Allowed,ServerType,Description{flags}"
        rows = self.run("scontrol -a -o show partition").stdout.splitlines() + self.show(resources)
        for shown in self.reservations().values():
            told = {key: text for key, text in shown.items() if key not in ("NodeName", "CoreIDs")}  # not always shown
            rows.append(" ".join(f"{key}={','.join(sorted(text.split(',')))}" for key, text in told.items()))
        local = [f"{name}:{total}" for name, total in self.licenses().items() if "@" not in name]
        return [*self.policy(), *sorted(rows + local)]

    def usage(self):
        """slurmctld's raw usage by user, account and QOS, and under "NAME wall" and "NAME cpu" minutes of those."""
        found = {}
        for line in self.run("scontrol -o show assoc_mgr flags=assoc,qos").stdout.splitlines():
            name = re.match(r"QOS=(\w+)|ClusterName=\w+ Account=(\w+) UserName=(\w*)", line)
            if name:
                name = name.group(1) or name.group(3) or name.group(2)
                raw = float(re.search(r"UsageRaw\S*?=([0-9.]+)", line).group(1))
                found[name] = max(raw, found.get(name, 0))
                found[f"{name} wall"] = float(re.search(r"GrpWall=\w+\(([0-9.]+)", line).group(1))
                found[f"{name} cpu"] = int(re.search(r"GrpTRESMins=cpu=\w+\((\d+)", line).group(1))
        return found

    def calls_to_slurmctld(self, command, host="ctl"):
        """How many requests of each type slurmctld gets while a shell line runs, without those of sdiag."""
        stats = self.run(f"sdiag -r >/dev/null; {command}; sdiag", host=host).stdout
        calls = {name: int(count) for name, count in re.findall(r"REQUEST_(\w+) +\( *\d+\) count:(\d+)", stats)}
        del calls["STATS_INFO"]
        return calls

    def pid(self):
        return self.read("/run/slurm/slurmctld.pid")

    def finished(self, user, options="", script="sleep 2"):
        """The id of a job that has run, and that accounting has."""
        job = self.submit(user, options, script)
        self.await_accounting(job)
        return job

    def await_accounting(self, job):
        self.wait(f"job {job} to end", f'[ -z "$(squeue -h -j {job})" ]')
        # On 22.05, a short job's end can arrive before the rest of its record.
        rows = f"sacct -nXP -j {job} -o end,qosraw"
        self.wait("accounting", f"{rows} | grep -q . && ! {rows} | grep -v ':.*|[1-9]'")

    def reconfigure(self, conf):
        self.write(CONF, conf)
        self.run("scontrol reconfigure")
        self.wait("the new slurm.conf", "scontrol show config | grep -q 'HASH_VAL.*Match'")

    def restart(self):
        self.stop("slurmctld")
        self.start("slurmctld")

    def submit(self, user, options="", script="sleep 600"):
        """A job's id. It is tried until slurmctld has heard of the user's association."""
        argv = ["sbatch", "--parsable", "--chdir=/tmp", "--output=/dev/null", *shlex.split(options), f"--wrap={script}"]
        answers = []

        def accepted():
            answers.append(self.run(argv, user=user, check=False))
            return answers[-1].returncode == 0

        wait_for(f"sbatch {options} to be accepted", accepted, 20)
        return answers[-1].stdout.strip()

    def job(self, number, columns="%T"):
        return self.run(["squeue", "-h", "-t", "all", "-j", number, "-o", columns]).stdout.strip()

    def await_job(self, number, expected, columns="%T"):
        wait_for(f"job {number} to be {expected}", lambda: self.job(number, columns) == expected)

    def start_again(self, number):
        """Cut short the two minutes for which a requeued job waits.

        slurmd refuses a job that starts within the second in which its last run was ended, so it cannot start "now".
        """
        self.await_job(number, "PENDING")
        self.run(["scontrol", "update", f"JobId={number}", "StartTime=now+2"])

    def queue(self, columns="%i %T", options=""):
        return self.run(["squeue", "-hr", "-o", columns, *options.split()]).stdout.splitlines()

    def await_queue(self, expected, columns, options=""):
        """Wait until the queue's lines are these, in any order."""
        try:
            wait_for("the queue", lambda: sorted(self.queue(columns, options)) == sorted(expected), 60)
        except SandboxError:
            assert sorted(self.queue(columns, options)) == sorted(expected), self.queue("%i %u %T %P %R %Q")

    def installed(self, host="ctl"):
        """What features have left on a host."""
        places = "/etc/slurm-policy /usr/local/lib/slurm-policy /usr/local/sbin/* /var/lib/slurm-policy"
        return self.run(
            f"ls -d {places} /etc/slurm/*.lua /etc/systemd/system/slurm-p*", host=host, check=False
        ).stdout.split()

    def cancel(self, *numbers):
        """End jobs, and wait until slurmdbd knows."""
        self.run(["scancel", *numbers])
        self.wait("the jobs to end", f'[ -z "$(squeue -h -j {",".join(numbers)})" ]')
        self.wait("accounting", f'! sacct -nX -j {",".join(numbers)} -o state | grep -qE "RUNNING|PENDING"')


def notices(result):
    return "\n".join(notice["message"] for notice in result["notices"])


def warning_names(result):
    return {notice["name"] for notice in result["notices"]}

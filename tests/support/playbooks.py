"""Real ansible-playbook runs, from outside the sandbox."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import yaml

from .checkout import repository
from .cluster import ROOT, as_variables


def environment(folder):
    return {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "ANSIBLE_HOME": str(folder / ".ansible"),
        "ANSIBLE_NOCOLOR": "1",
        "ANSIBLE_CALLBACK_RESULT_FORMAT": "json",
        "LC_ALL": "C.UTF-8",
    }


def hosts_with_backup(cluster, backup="gpu2"):
    """The cluster's inventory, with a second host in the controllers' group."""
    return cluster.inventory.read_text().replace("ctl\n\n", f"ctl\n{backup}\n\n")


class Site:
    """A folder with an inventory, as a site keeps it in git."""

    def __init__(self, folder, hosts, timeout=600):
        self.folder, self.timeout = folder, timeout
        self.variables = folder / "inventory/group_vars/all"
        self.variables.mkdir(parents=True)
        (folder / "inventory/hosts").write_text(hosts)
        self.use(ROOT)
        self.env = {
            **environment(folder),
            "ANSIBLE_COLLECTIONS_PATH": str(folder / ".collections"),
            "ANSIBLE_INVENTORY": "inventory",
        }

    def use(self, checkout):
        link = self.folder / ".collections/ansible_collections/hpc_policy/slurm"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(checkout)
        self.checkout = checkout

    def build(self):
        self.run(["ansible-galaxy", "collection", "build", repository(self.folder / ".source")])
        (archive,) = self.folder.glob("*.tar.gz")
        return archive

    def install(self, source):
        """In place of the link to the checkout."""
        shutil.rmtree(self.folder / ".collections")
        self.run(["ansible-galaxy", "collection", "install", "--offline", source])
        return self.folder / ".collections/ansible_collections/hpc_policy/slurm"

    def declare(self, text, name="policy.yml"):
        (self.variables / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def declare_policy(self, policy):
        """`policy` has the variables without their prefix."""
        self.declare(yaml.safe_dump(as_variables(policy)))

    def run(self, argv, fails=False):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(
            argv, cwd=self.folder, env=self.env, text=True, check=False, timeout=self.timeout, **streams
        )
        errors = "".join(re.findall(r'"printed_error": \[.*?"\s*\]', done.stdout, re.S)[:1])
        assert (done.returncode != 0) == fails, done.stdout[-6000:] + errors
        return done.stdout

    def play(self, playbook, *options, fails=False):
        name = playbook if playbook.endswith(".yml") else f"hpc_policy.slurm.{playbook}"
        return self.run(["ansible-playbook", name, *options], fails)

    def apply(self, *options, fails=False):
        """The output, and plan.json."""
        output = self.play("apply", "-e", "slurm_policy_report_dir=report", *options, fails=fails)
        return output, self.report()

    def report(self):
        return json.loads((self.folder / "report/plan.json").read_text())

    def tasks(self, text, *options):
        """Run tasks on the controller, whether they fail or not, and give their results by name."""
        tasks = yaml.safe_load(textwrap.dedent(text))
        results = ", ".join(f"'{task['register']}': {task['register']}" for task in tasks if "register" in task)
        save = f"""
            - copy: {{content: "{{{{ {{{results}}} | to_json }}}}", dest: "{self.folder}/results.json"}}
              delegate_to: localhost
              check_mode: false
              diff: false
        """
        body = textwrap.indent(textwrap.dedent(text).strip("\n") + textwrap.dedent(save), "    ")
        (self.folder / "tasks.yml").write_text(
            f"- hosts: ctl\n  gather_facts: false\n  ignore_errors: true\n  tasks:\n{body}"
        )
        self.play("tasks.yml", *options)
        return json.loads((self.folder / "results.json").read_text())


def failure(output):
    """The message of the first task that failed, with the lines that were wrapped joined again."""
    result = json.JSONDecoder().raw_decode(output.split("FAILED! => ", 1)[1])[0]
    return unwrapped("\n".join(result["printed_error"])) if "printed_error" in result else result["msg"]


def unwrapped(text):
    return re.sub(r"\n {4}(?=\S)", " ", text)

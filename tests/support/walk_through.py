"""Types a page of the manual into the shell of `make rehearsal`, as it is printed.

- An `sh` block must succeed. After the comment "fails", its last command must fail, and no other.
- Each line of a `text` block must be in the output of the `sh` block before it. "..." stands for anything.
- A block whose paragraph ends with a file's name and a colon is saved as that file.
- The comment "meanwhile: WORDS" stands for what happens on the cluster at that point. The test gives the commands.
"""

import re
import shlex
import subprocess
from dataclasses import dataclass

from .cluster import ROOT
from .examples import assert_says
from .playbooks import environment

_PART = re.compile(
    r"^<!-- meanwhile: (?P<event>[^\n]*) -->$"
    r"|(?:`(?P<file>[\w/.-]+\.(?:yml|csv))`:\n\n|^(?P<fails><!-- fails -->\n))?"
    r"^```(?P<language>\w+)\n(?P<text>.*?)^```$",
    re.M | re.S,
)
_FUNCTIONS = """\
set -e
await() { for try in $(seq 600); do ! eval "$1" || return 0; sleep 0.2; done; echo "Waited in vain for $1"; return 1; }
"""


@dataclass
class Step:
    typed: str
    says: str = ""


def steps_of(page, events=None):
    steps = []
    for part in _PART.finditer(page):
        text = part["text"]
        if part["event"]:
            steps.append(Step(events[part["event"]]))
        elif part["file"]:
            steps.append(Step(f"mkdir -p $(dirname {part['file']}); printf %s {shlex.quote(text)} >{part['file']}"))
        elif part["fails"]:
            *first, last = text.splitlines()
            steps.append(Step("\n".join([*first, f"if {last}; then exit 1; fi"])))
        elif part["language"] == "sh":
            steps.append(Step(text))
        elif part["language"] == "text":
            steps[-1].says += text
    return steps


def rehearse(steps, version, folder, options=""):
    typed = "".join(
        f"bash -c {shlex.quote(_FUNCTIONS + step.typed)} </dev/null >{folder}/{n}.out 2>&1 && touch {folder}/{n}.ok "
        "|| exit\n"
        for n, step in enumerate(steps)
    )
    env = {**environment(folder), "SLURM_SANDBOX_STATE": str(folder / "sandboxes"), "OPTIONS": options}
    env.update(SANDBOX=str(ROOT / "tests/sandbox/slurm-sandbox"), SAVED=str(folder))
    subprocess.run([ROOT / "tests/sandbox/rehearse", version], input=typed, text=True, env=env, check=True, timeout=900)
    for name in (folder / "sandboxes").iterdir():
        subprocess.run([env["SANDBOX"], "down", "--name", name.name], env=env, check=True)
        assert not name.name.startswith("rehearsal")
    for n, step in enumerate(steps):
        output = (folder / f"{n}.out").read_text()
        assert (folder / f"{n}.ok").exists(), f"{step.typed}\n{output[-3000:]}"
        assert_says(output, step.says)

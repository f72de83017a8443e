"""The manual's walk-throughs, run as they are printed.

Each `sh` block runs in a fresh shell, and must succeed unless the comment "fails" stands before it. Each line of a
`text` block must be in the output of the block before it; "..." stands for anything.
"""

import re
import shlex

import pytest
from support.cluster import ROOT

BLOCK = re.compile(r"^(<!-- fails -->\n)?```(sh|text)\n(.*?)^```$", re.M | re.S)


@pytest.mark.parametrize("page", ["adopting", "change-window"])
@pytest.mark.one_version
def test_walk_through(cluster, site, page):
    tools = site.folder / ".tools"
    tools.mkdir()
    for name in ("sacctmgr", "scontrol", "sbatch", "squeue", "scancel", "sudo"):
        (tools / name).write_text(f'#!/bin/sh\nexec {shlex.join(cluster.argv([name]))} "$@"\n')
        (tools / name).chmod(0o755)
    identity = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    site.env.update(identity, PATH=f"{tools}:{site.env['PATH']}", EXAMPLES=str(ROOT / "docs/examples"))
    (site.folder / ".gitignore").write_text(".*\nreport\n")
    site.run(["sh", "-c", "git init -q && git add . && git commit -qm Hosts"])

    blocks = BLOCK.findall((ROOT / f"docs/{page}.md").read_text())
    assert len(blocks) > 8
    output = ""
    for fails, language, text in blocks:
        if language == "sh":
            output = site.run(["bash", "-e", "-c", text], fails=bool(fails))
            continue
        for line in filter(str.strip, text.splitlines()):
            assert re.search(".*".join(map(re.escape, line.strip().split("..."))), output), f"{line}\n{output[-3000:]}"

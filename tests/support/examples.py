"""The examples in the manual and in the modules' documentation."""

import ast
import re
import textwrap

from .cluster import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("roles/*/README.md"))]


def blocks(page, language):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```$", (ROOT / page).read_text(), re.M | re.S)
    return list(map(textwrap.dedent, found))


def assert_says(output, printed):
    """Each line that a page prints is in the output, however that is wrapped. "..." stands for anything."""
    output = " ".join(output.split())
    for line in printed.splitlines():
        assert re.search(".*".join(map(re.escape, line.strip().split("..."))), output), f"{line}\n{output}"


def of_module(name):
    tree = ast.parse((ROOT / f"plugins/modules/{name}.py").read_text())
    return next(
        node.value.value for node in tree.body if isinstance(node, ast.Assign) and node.targets[0].id == "EXAMPLES"
    )

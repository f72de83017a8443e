"""The examples in the manual and in the modules' documentation."""

import ast
import re
import textwrap

from .cluster import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("roles/*/README.md"))]


def blocks(page, language):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```$", (ROOT / page).read_text(), re.M | re.S)
    return list(map(textwrap.dedent, found))


def of_module(name):
    tree = ast.parse((ROOT / f"plugins/modules/{name}.py").read_text())
    return next(
        node.value.value for node in tree.body if isinstance(node, ast.Assign) and node.targets[0].id == "EXAMPLES"
    )

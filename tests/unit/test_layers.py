"""Who may import whom."""

import ast
import importlib.util
import sys

import pytest
from support.cluster import ROOT

LAYERS = {
    "_model": set(),
    "_programs": set(),
    "_ledger": {"_model"},
    "_plan": {"_model"},
    "_slurm": {"_model", "_programs"},
    "_host": {"_model", "_plan", "_programs", "_slurm"},
    "_run": {"_model", "_ledger", "_plan", "_programs", "_slurm", "_host"},
}
PURE = ("_model", "_ledger", "_plan")
TOUCH_THE_HOST = {"os", "subprocess", "shutil", "socket", "pathlib", "glob", "fcntl", "pwd", "grp"}


def imports(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*base.split("."), alias.name] for alias in node.names)


def is_allowed(layer, path, name):
    if name[0] == "plugins":
        return name[1] == "module_utils" and name[2] in {layer, *LAYERS[layer]}
    if name[0] == "ansible":
        return path.name == "ansible_io.py"
    return name[0] in sys.stdlib_module_names and not (layer in PURE and name[0] in TOUCH_THE_HOST)


def test_every_package_has_a_layer():
    assert {path.parent.name for path in ROOT.glob("plugins/module_utils/*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_code_for_hosts(layer):
    paths = (ROOT / "plugins/module_utils" / layer).rglob("*.py")
    assert [(path.name, name) for path in paths for name in imports(path) if not is_allowed(layer, path, name)] == []


def test_the_control_node_never_touches_slurm():
    paths = [*ROOT.glob("plugins/plugin_utils/*.py"), *ROOT.glob("plugins/action/*.py")]
    assert [
        (path.name, name) for path in paths for name in imports(path) if {"_slurm", "_host", "_run"} & {*name}
    ] == []

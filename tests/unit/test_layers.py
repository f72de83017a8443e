"""Who may import whom, what is pure, and who may name a feature or compare versions of Slurm."""

import ast
import importlib.util
import re
import sys
from fnmatch import fnmatchcase
from functools import cache

import pytest
from support.cluster import ROOT

from plugins.module_utils._features.registry import FEATURES

CODE = ROOT / "plugins/module_utils"
FILES = sorted(path for path in CODE.rglob("*.py") if path.name != "__init__.py")
CONTROL_NODE = sorted(
    path for name in ("plugin_utils", "action", "callback", "filter") for path in ROOT.glob(f"plugins/{name}/*.py")
)
FEATURE_FOLDERS = sorted(path.parent.name for path in CODE.glob("_features/*/__init__.py"))

# From the bottom: each may import only itself and those before it. The longest match counts.
LAYERS = (
    "_model/*",
    "_programs/*",
    "_kinds/*",
    "_plan/*",
    "_limits/*",
    "_slurm/conf/*",
    "_host/plan/*",
    "_ledger/*",
    "_history/*",
    "_features/*",
    "_time/*",
    "_inventory/*",
    "_preview/*",
    "_slurm/*",
    "_host/*",
    "_ledger/apply/*",
    "_features/*/programs/*",
    "_features/installer.py",
    "_features/*/install/*",
    "_features/installers.py",
    "_features/surveyors.py",
    "_run/*",
)
PURE = set(LAYERS[: LAYERS.index("_slurm/*")]) - {"_programs/*"}
# All that pure code may import of the standard library.
WITHOUT_IO = {
    *("__future__", "collections", "contextlib", "dataclasses", "datetime", "decimal", "difflib", "fnmatch"),
    *("fractions", "functools", "hashlib", "itertools", "json", "math", "re", "shlex", "string", "struct", "typing"),
    *("base64", "heapq", "unicodedata", "zlib"),
}
# What a feature's planning shares with its programs. These are held to be pure like any file that pure code imports.
SHARED_WITH_PROGRAMS = ("paths.py", "mail_text.py")
FEATURE_WORDS = re.compile(r"scratch|protected|node.?limit|balancer|routing|xfs", re.I)


def name_of(path):
    return str(path.relative_to(CODE))


def layer_of(path):
    if path.parent.name == "programs" and path.name in SHARED_WITH_PROGRAMS:
        return "_features/*"
    return max((layer for layer in LAYERS if fnmatchcase(name_of(path), layer)), key=len)


def feature_of(path):
    parts = path.relative_to(CODE).parts
    return parts[1] if parts[0] == "_features" and len(parts) > 2 else None


@cache
def tree_of(path):
    return ast.parse(path.read_text())


def imported_names(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(tree_of(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def own_imports(path):
    """The collection's files that this one imports."""
    for name in imported_names(path):
        if name.startswith("plugins."):
            target = ROOT / name.replace(".", "/")
            is_module = target.with_suffix(".py").exists()
            yield (target if is_module else target.parent).with_suffix(".py")


def libraries(path):
    return {name.partition(".")[0] for name in imported_names(path)} - {"plugins"}


def test_each_layer_imports_only_those_below_it():
    upwards = [
        (name_of(path), name_of(other))
        for path in FILES
        for other in own_imports(path)
        if LAYERS.index(layer_of(other)) > LAYERS.index(layer_of(path))
    ]
    assert upwards == []
    assert {layer_of(path) for path in FILES} == set(LAYERS)


def test_code_for_hosts_needs_only_the_standard_library():
    others = {name_of(path): libraries(path) - sys.stdlib_module_names for path in FILES}
    assert {name: found for name, found in others.items() if found} == {"_run/ansible_io.py": {"ansible"}}


@pytest.mark.parametrize("layer", sorted(PURE))
def test_a_pure_layer_does_no_io(layer):
    faults = []
    for path in (path for path in FILES if layer_of(path) == layer):
        faults += [(name_of(path), name) for name in libraries(path) - WITHOUT_IO]
        faults += [(name_of(path), name_of(other)) for other in own_imports(path) if layer_of(other) not in PURE]
        calls = [ast.unparse(node.func) for node in ast.walk(tree_of(path)) if isinstance(node, ast.Call)]
        faults += [(name_of(path), call) for call in calls if re.fullmatch(r"open|print|date\w*\.(now|today)", call)]
    assert faults == []


def test_the_control_node_imports_only_pure_code():
    used = [(path.name, other) for path in CONTROL_NODE for other in own_imports(path) if CODE in other.parents]
    assert [(name, name_of(other)) for name, other in used if layer_of(other) not in PURE] == []


def test_each_feature_has_a_folder_and_its_tests_have_one_of_the_same_name():
    assert sorted(feature.name for feature in FEATURES) == FEATURE_FOLDERS
    for kind in ("unit", "integration"):
        assert [name for name in FEATURE_FOLDERS if not list(ROOT.glob(f"tests/{kind}/{name}/test_*.py"))] == []


def test_only_the_lists_import_a_feature_and_no_feature_imports_another():
    users = {
        name_of(path)
        for path in FILES
        for other in own_imports(path)
        if feature_of(other) not in (None, feature_of(path))
    }
    assert users == {"_features/registry.py", "_features/installers.py", "_features/surveyors.py"}
    lists = {CODE / name for name in users}
    assert [name_of(path) for path in FILES if feature_of(path) and lists & set(own_imports(path))] == []


def test_the_engine_names_no_feature():
    """Not in a comment or a message either. A feature's module has its action plugin, which only bears its name."""
    lists_and_modules = ("registry.py", "installers.py", "surveyors.py", "scratch_quota.py")
    engine = [path for path in FILES if not feature_of(path)] + CONTROL_NODE
    found = [
        (path.name, line.strip())
        for path in engine
        if not (path.name in lists_and_modules and path.parent.name in ("_features", "action"))
        for line in path.read_text().splitlines()
        if FEATURE_WORDS.search(line)
    ]
    assert found == [("record.py", "scratch: bool = False  # nodes have had files")]  # a released key of record.json


def spells_a_release(node):
    numbers = [getattr(member, "value", None) for member in node.elts] if isinstance(node, ast.Tuple) else []
    return len(numbers) in (2, 3) and numbers[0] in range(20, 40) and numbers[1] in (2, 5, 11)


def orders_releases(node):
    if not isinstance(node, ast.Compare) or not isinstance(node.ops[0], (ast.Lt, ast.LtE, ast.Gt, ast.GtE)):
        return False
    return bool(re.search(r"\.(controller_)?version\b|\brelease\b|\bOLDEST|NEWEST_KNOWN", ast.unparse(node)))


def test_only_the_table_of_releases_compares_them():
    found = [
        (path.name, ast.unparse(node))
        for path in [*FILES, *CONTROL_NODE]
        if path.name != "releases.py"
        for node in ast.walk(tree_of(path))
        if spells_a_release(node) or orders_releases(node)
    ]
    assert found == []

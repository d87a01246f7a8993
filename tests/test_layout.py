"""Imports run one way, whatever their form and wherever they stand in a file."""

import ast
import graphlib
from pathlib import Path

import pytest

import exact_ucrl

PACKAGE = Path(exact_ucrl.__file__).parent
LAYERS = [
    "reference",
    "compiled",
    "core",
    "output",
    "user_code",
    "formulas",
    "sets",
    "models",
    "planning",
    "learning",
    "agents",
    "formats",
    "offline",
    "running",
    "certificates",
    "auditing",
    "inequalities",
    "arguments",
    "claims",
    "testing",
    "cli",
    "__main__",
]


def module_name(path):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


MODULES = {module_name(path): path for path in PACKAGE.rglob("*.py")}


def imported_by(source, package):
    """The modules of ours that a source names in `import`, `from` or `import_module`."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            parents = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            for alias in node.names:
                found.add(f"{base}.{alias.name}" if f"{base}.{alias.name}" in MODULES else base)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            found |= {a.value for a in node.args if isinstance(a, ast.Constant)}
    return found & MODULES.keys() - {"exact_ucrl"}


IMPORTS = {
    name: imported_by(path.read_text("utf-8"), module_name(path.with_name("__init__.py"))) - {name}
    for name, path in MODULES.items()
    if name != "exact_ucrl"
}


def layer(module):
    return LAYERS.index(module.split(".")[1])


def test_imports_run_one_way():
    upward = {(a, b) for a, targets in IMPORTS.items() for b in targets if layer(b) > layer(a)}
    assert upward == set()


def circle(imports, depth):
    """A circle among the names cut to `depth` parts, or None."""
    graph = {}
    for importer, targets in imports.items():
        for imported in targets:
            a, b = (".".join(name.split(".")[:depth]) for name in (importer, imported))
            if a != b:
                graph.setdefault(a, set()).add(b)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize("depth", [3, 4, 5])
def test_no_folders_or_modules_import_each_other_in_a_circle(depth):
    assert circle(IMPORTS, depth) is None


def test_a_circle_is_found():
    box, l1 = "exact_ucrl.sets.box", "exact_ucrl.sets.l1"
    assert circle({f"{l1}.a": {f"{l1}.b"}, f"{l1}.b": {f"{l1}.a"}}, 4)
    assert circle({f"{l1}.a": {f"{box}.a"}, f"{box}.b": {f"{l1}.b"}}, 3)


@pytest.mark.parametrize(
    "line",
    [
        "import exact_ucrl.cli.common",
        "from exact_ucrl.cli import common",
        "from exact_ucrl.cli.common import Seed",
        "from ..cli import common",
        "def f():\n    from ..cli.common import Seed",
        "importlib.import_module('exact_ucrl.cli.common')",
    ],
)
def test_every_kind_of_import_is_seen(line):
    assert imported_by(line, "exact_ucrl.sets") == {"exact_ucrl.cli.common"}

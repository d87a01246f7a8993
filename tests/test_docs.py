"""The manual's examples run, and its links lead somewhere."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import typer

import exact_ucrl as eu
from exact_ucrl import claims
from exact_ucrl.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
API = (ROOT / "docs" / "reference" / "api.md").read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_relative_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_in_the_reference():
    assert [name for name in eu.__all__ if f"::: exact_ucrl.{name}\n" not in API] == []


PUBLIC = {
    name: getattr(module, name) for module in (eu, eu.agents, claims) for name in module.__all__
}


# Users receive these, and build none. Their docstrings describe attributes.
RESULTS = re.findall(r"(\w+)\n", API.partition("## Results")[2].partition("\n## ")[0])
BUILT = [name for name in PUBLIC if callable(PUBLIC[name]) and name not in [*RESULTS, "Problem"]]


@pytest.mark.parametrize("name", BUILT)
def test_a_public_docstring_describes_every_parameter(name):
    thing = PUBLIC[name]
    assert thing.__doc__
    if not (isinstance(thing, type) and issubclass(thing, Exception)):
        owners = thing.__mro__ if isinstance(thing, type) else [thing]  # a base describes its own
        text = "\n".join(inspect.getdoc(owner) for owner in owners)
        entries = re.findall(r"^\**(\w+(?:, \**\w+)*)(?: :.*)?\n +\S", text, re.M)
        described = {parameter for entry in entries for parameter in re.findall(r"\w+", entry)}
        assert set(inspect.signature(thing).parameters) - described == set()


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    commands = typer.main.get_command(app).commands.values()
    options = {
        name
        for c in commands
        for option in c.params
        for name in option.secondary_opts or option.opts
    }
    assert [name for name in options if name.startswith("--") and name not in manual] == []


def definitions(source):
    """The body of each function, without its docstring."""
    functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    return {
        node.name: ast.unparse(node.body[bool(ast.get_docstring(node)) :]) for node in functions
    }


def test_the_tutorial_builds_the_reference():
    built = definitions("\n".join(blocks(ROOT / "docs" / "tutorial.md", "python")))
    assert definitions(inspect.getsource(eu.reference)).items() <= built.items()


def test_the_readmes_table_is_what_verify_prints(cli):
    (table,) = blocks(ROOT / "README.md", "text")
    assert table in cli("verify").out

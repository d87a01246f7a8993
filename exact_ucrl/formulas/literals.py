"""A function compiled again from its text, with each number in it left as it was written.

Python folds `1 + 1e-20` to 1.0 before the function ever runs. Here each literal becomes a global
name that is spelt like it, so the scope of the reading says what it means.
"""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType

LIST = "[]"
"""The name that stands for `list`. A comprehension is passed to it, so a reading sees it whole."""

Definition = ast.Lambda | ast.FunctionDef
_ARITHMETIC = ast.Constant, ast.BinOp, ast.UnaryOp, ast.Tuple, ast.operator, ast.unaryop, ast.Load
Written = tuple[CodeType, dict[str, tuple[object, CodeType]]]
"""A function's code, and for each default made of literals its value in floats and its code."""


def as_written(function: FunctionType) -> Written | None:
    """None if Python has kept no text, or if the text no longer compiles to this function."""
    name = function.__code__.co_filename
    if name == "<string>" and sys.argv[:1] == ["-c"] and len(sys.argv) < len(sys.orig_argv):
        lines = [sys.orig_argv[-len(sys.argv)]]
    else:
        try:
            lines, _ = inspect.findsource(function)
        except OSError:
            return None
    return _written("".join(lines), function.__code__)


@functools.lru_cache(maxsize=1024)
def _written(text: str, code: CodeType) -> Written | None:
    definitions, compiled = _parsed(text)
    if code not in compiled:
        return None
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if None not in (a, b, c, d)]
    for definition in reversed(definitions):  # the innermost first
        body = definition.body[0] if isinstance(definition.body, list) else definition.body
        start, end = (
            (body.lineno, body.col_offset),
            (definition.end_lineno, definition.end_col_offset),
        )
        if any(start <= first < last <= end for first, last in spans):  # type: ignore[operator]
            return _rewritten(definition, code, _Literals(text))
    return None


@functools.lru_cache(maxsize=32)
def _parsed(text: str) -> tuple[list[Definition], set[CodeType]]:
    """The functions in a text, and all that they may have been compiled to."""
    with warnings.catch_warnings(action="ignore"):
        try:
            module = ast.parse(text)
            # A notebook compiles each statement of a cell alone, which can give other code.
            alone = (ast.Module([statement], []) for statement in module.body)
            units = [compile(unit, "", "exec", dont_inherit=True) for unit in (module, *alone)]
        except (SyntaxError, ValueError):
            return [], set()
    definitions = [node for node in ast.walk(module) if isinstance(node, Definition)]
    return definitions, {code for unit in units for code in _nested(unit)}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


class _Literals(ast.NodeTransformer):
    def __init__(self, text: str) -> None:
        self.lines = text.encode().splitlines()

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if type(node.value) not in (int, float):
            return node
        spelling = str(node.value)
        if type(node.value) is float:
            spelling = self.lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
        return ast.copy_location(ast.Name(spelling, ast.Load()), node)

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        self.generic_visit(node)
        entries = ast.copy_location(ast.GeneratorExp(node.elt, node.generators), node)
        name = ast.copy_location(ast.Name(LIST, ast.Load()), node)
        return ast.copy_location(ast.Call(name, [entries], []), node)

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.MatchValue:
        return node  # a name in a pattern would be assigned to

    def visit_arg(self, node: ast.arg) -> ast.arg:
        node.annotation = None
        return node


def _rewritten(original: Definition, code: CodeType, literals: _Literals) -> Written:
    definition = copy.deepcopy(original)
    given = definition.args
    names = [*reversed(given.posonlyargs + given.args)][: len(given.defaults)] + given.kwonlyargs
    defaults = {}
    for name, node in zip(names, [*reversed(given.defaults), *given.kw_defaults], strict=True):
        if node and all(isinstance(part, _ARITHMETIC) for part in ast.walk(node)):
            value = eval(compile(ast.Expression(node), "", "eval"))
            defaults[name.arg] = value, compile(ast.Expression(literals.visit(node)), "", "eval")
    given.defaults, given.kw_defaults = [], [None] * len(given.kwonlyargs)

    # The function is defined inside another, whose parameters are its free variables.
    outer = ast.parse(f"def outer({', '.join(code.co_freevars)}): return formula")
    body = outer.body[0].body  # type: ignore[attr-defined]
    if isinstance(definition, ast.Lambda):
        body[0].value = literals.visit(definition)
    else:
        definition.decorator_list, definition.returns = [], None
        definition.name = body[0].value.id = f"{definition.name} as written"
        body.insert(0, literals.visit(definition))
    scope: dict[str, FunctionType] = {}
    exec(compile(outer, code.co_filename, "exec", dont_inherit=True), scope)
    return scope["outer"](*code.co_freevars).__code__, defaults

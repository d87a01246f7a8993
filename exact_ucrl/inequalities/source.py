"""The constants of a function as they were written. Python has folded `1 + 1e-20` to 1.0."""

from __future__ import annotations

import ast
import dis
import functools
import linecache
import operator
import sys
from collections.abc import Callable
from fractions import Fraction
from types import CodeType, FunctionType
from typing import Any

from exact_ucrl.inequalities.real import Whole, real

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS = ast.Lambda, ast.FunctionDef


class Source:
    """The text that a function was compiled from. It is empty where Python keeps none."""

    def __init__(self, text: str) -> None:
        self.lines = text.encode().splitlines()
        try:
            nodes = list(ast.walk(ast.parse(text)))
        except (SyntaxError, ValueError):
            nodes = []
        self.functions = [node for node in nodes if isinstance(node, _FUNCTIONS)]
        self.nodes = {_span(n): n for n in nodes if isinstance(n, ast.expr | ast.FunctionDef)}

    def at(self, place: Any) -> Any:
        """The expression that an instruction came from."""
        return self.nodes.get(_span(place))

    def defaults(self, code: CodeType) -> dict[str, Any]:
        """The expression of each default argument."""
        places = [_span(i.positions) for i in dis.get_instructions(code)]
        for function in reversed(self.functions):  # the innermost first
            body = function.body if isinstance(function.body, list) else [function.body]
            start, end = _span(body[0])[0], _span(body[-1])[1]
            if any(start <= first and last <= end for first, last in places):
                given = function.args
                names = [*reversed(given.posonlyargs + given.args)][: len(given.defaults)]
                values = [*reversed(given.defaults), *given.kw_defaults]
                return {a.arg: x for a, x in zip(names + given.kwonlyargs, values, strict=True)}
        return {}

    def text(self, node: Any) -> str:
        lines = self.lines[node.lineno - 1 : node.end_lineno]
        lines[-1] = lines[-1][: node.end_col_offset]
        return b"".join(lines)[node.col_offset :].decode()

    def exact(self, node: Any, stored: Any) -> Any:
        """The exact value of `node` if it is arithmetic on literals that Python rounds to `stored`.

        Otherwise None.
        """
        try:
            if (
                type(stored) in (float, tuple, frozenset)
                and self._value(node, exact=False) == stored
            ):
                return self._value(node, exact=True)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            pass
        return None

    def _value(self, node: Any, exact: bool) -> Any:
        if isinstance(node, (ast.Tuple, ast.List, *_FUNCTIONS)):
            items = node.args.defaults if isinstance(node, _FUNCTIONS) else node.elts
            return tuple(self._value(item, exact) for item in items)
        if isinstance(node, ast.Set):
            return frozenset(self._value(item, exact) for item in node.elts)
        if not isinstance(node, ast.Constant):
            operands = [node.operand] if isinstance(node, ast.UnaryOp) else [node.left, node.right]
            return _OPERATORS[type(node.op)](*(self._value(item, exact) for item in operands))
        if exact and type(node.value) is float:
            return real(Fraction(self.text(node)))
        return Whole(node.value) if exact and type(node.value) is int else node.value


_parsed = functools.lru_cache(maxsize=32)(Source)


def source_of(function: FunctionType) -> Source:
    name = function.__code__.co_filename
    if name == "<string>" and sys.argv[:1] == ["-c"] and len(sys.argv) < len(sys.orig_argv):
        return _parsed(sys.orig_argv[-len(sys.argv)])
    linecache.checkcache(name)  # the file may have been edited and run again
    return _parsed("".join(linecache.getlines(name, function.__globals__)))


def _span(place: Any) -> tuple[tuple[int, int], tuple[int, int]]:
    ends = (place.lineno, place.col_offset), (place.end_lineno, place.end_col_offset)
    return ((0, 0), (0, 0)) if None in ends[0] + ends[1] else ends


def may_hide_a_term(constant: float, place: Any) -> bool:
    """Whether a text that is lost was long enough to be, say, `1+1e-20` and not just `1.0`."""
    (line, start), (last_line, end) = _span(place)
    room = len("1+1e-20") if constant.is_integer() else len("1.0 / 12.0 ")
    return line != last_line or end - start >= max(room, len(repr(constant)) + 4)

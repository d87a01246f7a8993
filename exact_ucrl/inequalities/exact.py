"""A copy of a user's function in which nothing is computed in floats.

Exact arguments are not enough: in `sum(1 / 2**k for k in range(n))` no argument takes part in
the division. So the copy gets its constants as the `source` has them, and `stand_ins` for `range`,
`len`, `math` and numpy. A float that is already stored is read by `from_float`, and noted for the
verdict to print. One that still arises is refused where a library returns it, or at the latest when
it meets an exact number.
"""

from __future__ import annotations

import builtins
import contextlib
import copy
import dis
import functools
import inspect
import math
import sys
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from exact_ucrl.core.errors import InputError
from exact_ucrl.inequalities.real import PI, E, Real, Whole, from_float, rounded
from exact_ucrl.inequalities.source import Source, may_hide_a_term, source_of
from exact_ucrl.inequalities.stand_ins import BUILTINS, NoFloats, integers, stand_in

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "mpmath", "pandas", "exact_ucrl"}
_LARGEST_TABLE = 100_000
_OURS = ("exact_ucrl.claims", "exact_ucrl.inequalities")


class Copier:
    """Makes exact copies. `floats` has, by name, each float whose text was not at hand."""

    def __init__(self) -> None:
        self.copies: dict[int, tuple[Any, Any]] = {}
        self.floats: dict[str, dict[float, Real]] = {}

    def side(self, value: Any, name: str) -> Any:
        """`value`, with every float that it holds, and every function that it calls, made exact."""
        if inspect.isfunction(getattr(type(value), "__call__", None)):  # noqa: B004
            value = value.__call__
        return self.copy(value, name)

    def copy(self, value: Any, name: str) -> Any:
        """The value itself where nothing in it changes, so that side effects stay visible."""
        if isinstance(value, float | np.floating):
            return value if math.isnan(value) else self._read(float(value), name)
        if type(value) is int or isinstance(value, np.integer):
            return Whole(value)
        if id(value) not in self.copies:
            self.copies[id(value)] = value, value
            self.copies[id(value)] = value, self._new(value, name)
        return self.copies[id(value)][1]

    def _read(self, stored: float, name: str) -> Real:
        number = rounded(stored) if type(stored) is _OnlyOnce else from_float(stored)
        if not number.is_infinite and number is not {"e": E, "pi": PI}.get(name):
            self.floats.setdefault(name, {})[stored] = number
        return number

    def _new(self, value: Any, name: str) -> Any:
        def part(item: Any) -> Any:
            return self.copy(item, name)

        if callable(value) and (exact := stand_in(value)):
            return exact
        if isinstance(value, FunctionType):
            # A function made inside a library may be a wrapper around one of the user's.
            module = value.__globals__.get("__name__", "")
            if "<" in value.__code__.co_qualname or not _is_library(module):
                return self._function(value, name)
            return value if module.startswith(_OURS) else NoFloats(value)
        if isinstance(value, ModuleType):
            return _Module(value, self.copy)
        if isinstance(value, MethodType):
            return MethodType(part(value.__func__), part(value.__self__))
        if isinstance(value, functools.partial):
            keywords = self._by_name(value.keywords)
            return functools.partial(part(value.func), *part(value.args), **keywords)
        if hasattr(value, "cache_info") and hasattr(value, "__wrapped__"):
            return _cached_on_whole_numbers(part(value.__wrapped__))
        if isinstance(value, np.ufunc) or inspect.isroutine(value):
            return NoFloats(value)
        if isinstance(value, np.ndarray):
            numeric = value.dtype.kind in "iuf" and value.size <= _LARGEST_TABLE
            if numeric and value.dtype.kind != "f":
                return integers(value)
            return np.frompyfunc(part, 1, 1)(value) if numeric else value
        if type(value) in (tuple, frozenset):
            return type(value)(map(part, value))
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return value._make(map(part, value))
        if type(value) in (list, set, dict) and len(value) <= _LARGEST_TABLE:
            items = list(value.items() if type(value) is dict else value)
            return type(value)(map(part, items)) if items else value
        if type(value) is SimpleNamespace or not _is_library(type(value).__module__):
            with contextlib.suppress(TypeError, AttributeError):
                return self._instance(value)
        return value

    def _by_name(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.copy(value, name) for name, value in values.items()}

    def _instance(self, value: Any) -> Any:
        """The copy holds exact forms of its class's methods and constants, which hide those."""
        if (twin := copy.copy(value)) is value:
            return value
        own = vars(twin)
        self.copies[id(value)] = value, twin
        for name in dir(type(value)):
            member = inspect.getattr_static(type(value), name)
            if isinstance(member, FunctionType) and not name.startswith("__"):
                own[name] = MethodType(self.copy(member, name), twin)
            elif isinstance(member, float) and name not in vars(value):
                own[name] = self.copy(member, name)
        own.update(self._by_name(vars(value)))
        return twin

    def _function(self, function: FunctionType, name: str) -> FunctionType:
        code, cells, source = function.__code__, function.__closure__ or (), source_of(function)
        names = {"__builtins__": {**vars(builtins), **BUILTINS, "__import__": self._import}}
        own_code = self._code(code, source, f"the constants of {name}")
        own_cells = tuple(CellType() for _ in cells)
        twin = FunctionType(own_code, names, closure=own_cells)
        self.copies[id(function)] = function, twin  # it may call itself
        used = sorted(_names(code) & function.__globals__.keys() - {"__builtins__"})
        names.update(self._by_name({key: function.__globals__[key] for key in used}))
        for key, cell, original in zip(code.co_freevars, own_cells, cells, strict=True):
            with contextlib.suppress(ValueError):  # a cell that is still empty
                cell.cell_contents = self.copy(original.cell_contents, key)

        positional, keywords = function.__defaults__ or (), function.__kwdefaults__ or {}
        written = source.defaults(code) if positional or keywords else {}

        def default(key: str, value: Any) -> Any:
            exact = source.exact(written.get(key), value)
            return self.copy(value, key) if exact is None else exact

        keys = code.co_varnames[code.co_argcount - len(positional) : code.co_argcount]
        twin.__defaults__ = tuple(map(default, keys, positional))
        twin.__kwdefaults__ = {key: default(key, value) for key, value in keywords.items()}
        return twin

    def _code(self, code: CodeType, source: Source, name: str) -> CodeType:
        """Python keeps `1.0` and `1 + 1e-20` as one constant, so each text gets one of its own."""
        constants, instructions = list(code.co_consts), bytearray(code.co_code)
        places: dict[int, dict[Any, int]] = {}
        for step in dis.get_instructions(code):
            if step.opcode in dis.hasconst and step.arg is not None:
                text, value = self._constant(code.co_consts[step.arg], step, source, name)
                own = places.setdefault(step.arg, {text: step.arg})
                index = own.setdefault(text, len(constants))
                constants[index : index + 1] = [value]
                if index != step.arg:
                    if index > 255:
                        raise InputError(f"{code.co_name} has too many constants: split it")
                    instructions[step.offset + 1] = index
        return code.replace(co_consts=tuple(constants), co_code=bytes(instructions))

    def _constant(self, stored: Any, step: Any, source: Source, name: str) -> tuple[Any, Any]:
        """What tells its text from the others that Python stored as the same, and its value."""
        if isinstance(stored, CodeType):
            return None, self._code(stored, source, name)
        node = source.at(step.positions)
        if (exact := source.exact(node, stored)) is not None:
            return source.text(node), exact
        simple = type(stored) is float and math.isfinite(stored) and from_float(stored).is_rational
        if simple and may_hide_a_term(stored, step.positions):
            return step.offset, self._read(_OnlyOnce(stored), name)
        return None, self.copy(stored, name)

    def _import(self, *arguments: Any, **keywords: Any) -> Any:
        return self.copy(__import__(*arguments, **keywords), "")


class _OnlyOnce(float):
    """A float that equals no other, since two texts that were rounded to it may have differed."""

    __eq__, __hash__ = object.__eq__, float.__hash__


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


class _Module:
    """A module whose attributes are made exact as they are read."""

    def __init__(self, module: ModuleType, make_exact: Callable[[Any, str], Any]) -> None:
        self.__module, self.__make_exact = module, make_exact

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := self.__make_exact(getattr(self.__module, name), name))
        return value


def _cached_on_whole_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    """A memo of its own: the user's may hold floats, and an unknown cannot be a key."""
    cached = functools.cache(function)

    def call(*arguments: Any, **keywords: Any) -> Any:
        numbers = (*arguments, *keywords.values())
        whole = all(isinstance(x, int) or getattr(x, "is_rational", False) for x in numbers)
        return (cached if whole else function)(*arguments, **keywords)

    return call


def _names(code: CodeType) -> set[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(_names, inner))

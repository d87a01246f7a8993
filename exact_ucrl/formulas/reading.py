"""A user's function, set in a scope where every name means what the table says.

Whatever the function reaches is admitted when it is reached. A number becomes a number of ours, a
function of the table its entry, and another function of the user's is read in the same way. The
rest can be looked into, and is refused by its name as soon as it is used.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import numbers
import sys
from collections.abc import Callable
from fractions import Fraction
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, NoReturn

import numpy as np

from exact_ucrl.formulas.arrays import uses_numpy, wrap
from exact_ucrl.formulas.literals import LIST, as_written
from exact_ucrl.formulas.number import EVALUATION, Number, refuse
from exact_ucrl.formulas.table import TABLE, Entry, entry_for

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "mpmath", "pandas", "numba"}


class Reading:
    """Reads functions that belong together, such as the sides of a lemma.

    `constant` makes a number of ours from one that the formula holds, and the name that holds it.
    With `literals`, the numbers in a function are taken from its text, where Python has kept it.
    `extend` is given a function and its entry in the table, and returns what is to be called.
    """

    def __init__(
        self,
        constant: Callable[[Any, str], Number],
        literals: bool = False,
        extend: Callable[[Any, Entry], Entry] = lambda function, entry: entry,
    ) -> None:
        self.constant, self.literals, self.extend = constant, literals, extend
        self.outer_numbers: dict[str, Any] = {}  # that globals and free variables held
        self.selects = self._holds_numpy = False  # whether it reached `np.where`; a numpy scalar
        self._admitted: dict[int, tuple[Any, Any]] = {}  # holds each value, so its id stays its own
        self._watched: list[tuple[str, Callable[[], list[Any]], list[Any]]] = []

    def call(self, function: Any, name: str, arguments: dict[str, Any]) -> Any:
        """What `function` means at these keywords. It needs an `Evaluation` around it."""
        if self._holds_numpy:
            uses_numpy()
        result = self.admit(function, name)(**arguments)
        for what, contents, before in self._watched:
            if [*map(id, contents())] != [*map(id, before)]:
                refuse(f"a change to {what}", "a formula has no effects, so pass values on")
        return result

    def admit(self, value: Any, name: str, is_variable: bool = False) -> Any:
        if value is None or value is ... or isinstance(value, bool | str):
            return value
        if isinstance(value, np.generic):
            self._holds_numpy = True
            uses_numpy()
        if isinstance(value, numbers.Real | Number):
            if is_variable:
                self.outer_numbers[name] = value
            return self.constant(value, name)
        if id(value) not in self._admitted:
            self._admitted[id(value)] = value, self._new(value, name)
        return self._admitted[id(value)][1]

    def _new(self, value: Any, name: str) -> Any:
        part = functools.partial(self.admit, name=name)
        if isinstance(value, type) and issubclass(value, Exception):
            return value
        if callable(value) and (entry := entry_for(value)):
            self.selects |= value is np.where
            return self.extend(value, entry)
        if _is_the_users(value):
            return self._function(value)
        if isinstance(value, MethodType) and _is_the_users(value.__func__):
            return functools.partial(part(value.__func__), part(value.__self__))
        if isinstance(value, functools.partial):
            keywords = {key: self.admit(item, key) for key, item in value.keywords.items()}
            return functools.partial(part(value.func), *part(value.args), **keywords)
        if type(value) is type(functools.cache(len)):  # its cache holds floats
            return part(value.__wrapped__)
        if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
            return part(value.py_func)
        if type(value) is range:
            return TABLE["builtins"]["range"](value.start, value.stop, value.step)
        if type(value) in (np.ndarray, np.bool_) and value.dtype.kind in "biufO":
            entries = np.array(value if value.dtype == bool else [*map(part, value.flat)])
            entries.flags.writeable = False
            return wrap(entries.reshape(value.shape), of_floats=value.dtype.kind == "f")
        if type(value) in (tuple, list, set, frozenset, dict):
            made = type(value)(map(part, list(value.items()) if type(value) is dict else value))
            self._watch(name, lambda: [*made, *made.values()] if type(made) is dict else [*made])
            return made
        if type(value) is CellType:  # which may hold the function that holds it
            self._admitted[id(value)] = value, (cell := CellType())
            with contextlib.suppress(ValueError):  # it is still empty
                cell.cell_contents = part(value.cell_contents, is_variable=True)
                self._watch(f"the variable {name}", lambda: [cell.cell_contents])
            return cell
        return View(value, name, self)

    def _watch(self, what: str, contents: Callable[[], list[Any]]) -> None:
        self._watched.append((what, contents, contents()))

    def _function(self, function: FunctionType) -> FunctionType:
        code, scope = function.__code__, _Scope(function.__globals__, self)
        read_code, written = (self.literals and as_written(function)) or (code, {})
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        closure = tuple(self.admit(cells[key], key) for key in read_code.co_freevars)
        read = FunctionType(read_code, scope, closure=closure)

        def default(key: str, value: Any) -> Any:
            is_literal = key in written and written[key][0] == value
            return eval(written[key][1], {}, scope) if is_literal else self.admit(value, key)

        positional, keywords = function.__defaults__ or (), function.__kwdefaults__ or {}
        keys = code.co_varnames[code.co_argcount - len(positional) : code.co_argcount]
        read.__defaults__ = tuple(map(default, keys, positional))
        read.__kwdefaults__ = {key: default(key, value) for key, value in keywords.items()}
        vars(read).update({key: self.admit(value, key) for key, value in vars(function).items()})
        self._watch(f"a global variable by {function.__name__}", lambda: list(scope))
        self._watch(f"an attribute of {function.__name__}", lambda: list(vars(read).values()))
        return read


def is_read(function: FunctionType) -> bool:
    """Whether a function that a formula holds is the user's, and not an entry of the table."""
    return isinstance(function.__globals__, _Scope)


def _is_the_users(value: Any) -> bool:
    """A library's function is not read, so that a refusal names it and not something inside it."""
    module = value.__globals__.get("__name__") if isinstance(value, FunctionType) else "builtins"
    return str(module).partition(".")[0] not in _LIBRARIES


class _Scope(dict):
    """The globals of a function that is read. It stores none, so an assignment to one shows."""

    def __init__(self, names: dict[str, Any], reading: Reading) -> None:
        super().__init__(__builtins__={"__import__": self._import})
        self.names, self.reading, self.find = names, reading, functools.cache(self._find)

    def __missing__(self, name: str) -> Any:
        EVALUATION.get().work()
        return self.find(name)

    def _find(self, name: str) -> Any:
        if name == LIST:
            return self.reading.admit(list, name)
        if not name.isidentifier():  # a literal
            return self.reading.constant(int(name) if name.isdigit() else Fraction(name), "")
        if name in self.names:
            return self.reading.admit(self.names[name], name, is_variable=True)
        if not hasattr(builtins, name):
            raise NameError(f"name {name!r} is not defined")
        return self.reading.admit(getattr(builtins, name), name)

    def _import(self, name: str, _: Any, __: Any, *arguments: Any) -> Any:
        module = __import__(name, self.names, None, *arguments)
        return self.reading.admit(module, module.__name__)


class View:
    """A module or an object from outside. Its attributes are admitted as they are read."""

    def __init__(self, value: Any, name: str, reading: Reading) -> None:
        object.__setattr__(self, "inside", (value, name, reading))

    def __getattribute__(self, attribute: str) -> Any:
        if attribute == "__class__":
            return View
        value, name, reading = object.__getattribute__(self, "inside")
        member = inspect.getattr_static(type(value), attribute, None)
        if isinstance(member, property):
            return reading.admit(member.fget, f"{name}.{attribute}")(self)
        if hasattr(type(value), "__getattr__") and not isinstance(value, ModuleType):
            refuse(f"{name}.{attribute}")
        found = getattr(value, attribute)
        is_number = isinstance(found, numbers.Real | np.ndarray)
        return reading.admit(found, attribute if is_number else f"{name}.{attribute}")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        value, name, reading = object.__getattribute__(self, "inside")
        if not _is_the_users(function := type(value).__call__):
            refuse(name)
        return reading.admit(function, name)(self, *arguments, **keywords)

    def _refuse(self, *arguments: Any) -> NoReturn:
        refuse(f"this use of {object.__getattribute__(self, 'inside')[1]}")

    __setattr__ = __getitem__ = __iter__ = __len__ = __bool__ = __eq__ = __enter__ = _refuse

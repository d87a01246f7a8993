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

from exact_ucrl.formulas.arrays import Array
from exact_ucrl.formulas.literals import LIST, as_written
from exact_ucrl.formulas.number import EVALUATION, Number, Truth, refuse
from exact_ucrl.formulas.table import TABLE, Entry, entry_for

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "mpmath", "pandas", "numba"}
_CONTAINERS = tuple, list, set, frozenset


class Reading:
    """Reads functions that belong together, such as the sides of a lemma.

    Parameters
    ----------
    constant : function
        Makes a number of ours from one that the formula holds, and the name that holds it.
    literals : bool
        Whether to take the numbers in a function from its text, where Python has kept it.
    extend : function
        Is given a function and its entry in the table, and returns what the formula is to call.
    """

    def __init__(
        self,
        constant: Callable[[Any, str], Number],
        literals: bool = False,
        extend: Callable[[Any, Entry], Entry] = lambda function, entry: entry,
    ) -> None:
        self.constant, self.literals, self.extend = constant, literals, extend
        self.outer_numbers: dict[str, Any] = {}  # that globals and free variables held
        self.selects = False  # whether `np.where` was reached
        self._holds_numpy = False
        self._admitted: dict[int, tuple[Any, Any]] = {}  # holds each value, so its id stays its own
        self._watched: list[tuple[str, Callable[[], bool]]] = []

    def function(self, function: Any, name: str) -> Callable[..., Any]:
        """What `function` means. It must be read and called inside an `Evaluation`."""
        admitted = self.admit(function, name)

        def call(*arguments: Any, **keywords: Any) -> Any:
            EVALUATION.get().used_numpy |= self._holds_numpy
            result = admitted(*arguments, **keywords)
            for what, is_unchanged in self._watched:
                if not is_unchanged():
                    refuse(f"a change to {what}", "a formula has no effects, so pass values on")
            return result

        return call

    def admit(self, value: Any, name: str) -> Any:
        if value is None or value is ... or isinstance(value, bool | str):
            return value
        self._holds_numpy |= isinstance(value, np.generic)
        EVALUATION.get().used_numpy |= self._holds_numpy
        if isinstance(value, np.bool_):
            return Truth(bool(value))
        if isinstance(value, numbers.Real | Number):
            return self.constant(value, name)
        if id(value) not in self._admitted:
            self._admitted[id(value)] = value, _View(value, name, self)  # if it holds itself
            self._admitted[id(value)] = value, self._new(value, name)
        return self._admitted[id(value)][1]

    def _new(self, value: Any, name: str) -> Any:
        def part(item: Any) -> Any:
            return self.admit(item, name)

        if isinstance(value, type) and issubclass(value, Exception):
            return value
        if callable(value) and (entry := entry_for(value)):
            self.selects |= value is np.where
            return self.extend(value, entry)
        if isinstance(value, FunctionType) and not _is_of_a_library(value):
            return self._function(value)
        if isinstance(value, MethodType) and not _is_of_a_library(value.__func__):
            return functools.partial(part(value.__func__), part(value.__self__))
        if isinstance(value, functools.partial):
            keywords = {key: self.admit(item, key) for key, item in value.keywords.items()}
            return functools.partial(part(value.func), *part(value.args), **keywords)
        if type(value) is type(functools.cache(len)):
            return _cached_on_known_numbers(part(value.__wrapped__))
        if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
            return part(value.py_func)
        if type(value) is range:
            return TABLE["builtins"]["range"](value.start, value.stop, value.step)
        if type(value) is np.ndarray and value.dtype.kind in "biufO":
            entries = value.copy()
            if value.dtype != bool:
                entries = np.fromiter(map(part, value.flat), object).reshape(value.shape)
            entries.flags.writeable = False
            return Array(entries, of_floats=value.dtype.kind == "f")
        if type(value) in (*_CONTAINERS, dict):
            made = type(value)(map(part, list(value.items()) if type(value) is dict else value))
            self._watch(name, lambda: [*made, *made.values()] if type(made) is dict else [*made])
            return made
        return self._admitted[id(value)][1]

    def _watch(self, what: str, contents: Callable[[], list[Any]]) -> None:
        before = contents()
        self._watched.append((what, lambda: [*map(id, contents())] == [*map(id, before)]))

    def _function(self, function: FunctionType) -> FunctionType:
        code, written = function.__code__, as_written(function) if self.literals else None
        own_code = written.code if written else code
        scope = _Scope(function.__globals__, self)
        originals = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        new = [key for key, cell in originals.items() if id(cell) not in self._admitted]
        self._admitted.update({id(originals[key]): (originals[key], CellType()) for key in new})
        cells = {key: self._admitted[id(cell)][1] for key, cell in originals.items()}
        read = FunctionType(own_code, scope, closure=tuple(cells[x] for x in own_code.co_freevars))
        self._admitted[id(function)] = function, read  # it may call itself
        for key in new:
            with contextlib.suppress(ValueError):  # a cell that is still empty
                cells[key].cell_contents = self.outer(originals[key].cell_contents, key)
                self._watch(f"the variable {key}", functools.partial(_contents, cells[key]))
        self._watch(f"a global variable by {function.__name__}", lambda: list(scope))

        def default(key: str, value: Any) -> Any:
            if written and key in written.defaults and written.defaults[key][0] == value:
                return eval(written.defaults[key][1], {}, scope)
            return self.admit(value, key)

        positional, keywords = function.__defaults__ or (), function.__kwdefaults__ or {}
        keys = code.co_varnames[code.co_argcount - len(positional) : code.co_argcount]
        read.__defaults__ = tuple(map(default, keys, positional))
        read.__kwdefaults__ = {key: default(key, value) for key, value in keywords.items()}
        vars(read).update({key: self.admit(value, key) for key, value in vars(function).items()})
        self._watch(f"an attribute of {function.__name__}", lambda: list(vars(read).values()))
        return read

    def outer(self, value: Any, name: str) -> Any:
        """Admit the value of a global or a free variable."""
        if isinstance(value, numbers.Real | Number):
            self.outer_numbers[name] = value
        return self.admit(value, name)


def is_read(function: FunctionType) -> bool:
    """Whether a function that a formula holds is the user's, and not an entry of the table."""
    return isinstance(function.__globals__, _Scope)


def is_view(value: Any) -> bool:
    """Whether it is a module or an object from outside the formula, which cannot be changed."""
    return type(value) is _View


def _contents(cell: CellType) -> list[Any]:
    return [cell.cell_contents]


def _is_of_a_library(function: Any) -> bool:
    """Only for the sake of the message, which should name it and not something inside it."""
    module = getattr(function, "__globals__", {}).get("__name__") or ""
    return module.partition(".")[0] in _LIBRARIES


class _Scope(dict):
    """The globals of a function that is read. It stores none, so an assignment to one shows."""

    def __init__(self, names: dict[str, Any], reading: Reading) -> None:
        super().__init__(__builtins__={"__import__": self._import})
        self.names, self.reading = names, reading
        self.found: dict[str, Any] = {}

    def __missing__(self, name: str) -> Any:
        EVALUATION.get().work()
        if name not in self.found:
            self.found[name] = self._find(name)
        return self.found[name]

    def _find(self, name: str) -> Any:
        if name == LIST:
            return self.reading.admit(list, name)
        if not name.isidentifier():  # a literal
            return self.reading.constant(int(name) if name.isdigit() else Fraction(name), "")
        if name in self.names:
            return self.reading.outer(self.names[name], name)
        if not hasattr(builtins, name):
            raise NameError(f"name {name!r} is not defined")
        return self.reading.admit(getattr(builtins, name), name)

    def _import(self, name: str, _: Any, __: Any, *arguments: Any) -> Any:
        module = __import__(name, self.names, None, *arguments)
        return self.reading.admit(module, module.__name__)


def _special(method: str) -> Callable[..., Any]:
    def call(self: _View, *arguments: Any, **keywords: Any) -> Any:
        value, name, reading = _inside(self)
        function: Any = getattr(type(value), method, None)
        if isinstance(value, tuple) and method in vars(tuple) and function is vars(tuple)[method]:
            items = tuple(reading.admit(item, name) for item in value)
            return getattr(items, method)(*arguments)
        if not isinstance(function, FunctionType) or _is_of_a_library(function):
            refuse(name)
        return reading.admit(function, name)(self, *arguments, **keywords)

    return call


class _View:
    """A module or an object, whose attributes are admitted as they are read."""

    def __init__(self, value: Any, name: str, reading: Reading) -> None:
        object.__setattr__(self, "inside", (value, name, reading))

    def __getattribute__(self, attribute: str) -> Any:
        if attribute == "__class__":
            return _View
        value, name, reading = _inside(self)
        member = inspect.getattr_static(type(value), attribute, None)
        if isinstance(member, property | functools.cached_property):
            getter = member.fget if isinstance(member, property) else member.func
            return reading.admit(getter, f"{name}.{attribute}")(self)
        if hasattr(type(value), "__getattr__") and not isinstance(value, ModuleType):
            refuse(f"{name}.{attribute}")
        found = getattr(value, attribute)
        is_number = isinstance(found, numbers.Real | np.ndarray)
        return reading.admit(found, attribute if is_number else f"{name}.{attribute}")

    def __setattr__(self, attribute: str, value: Any) -> NoReturn:
        refuse(f"a change to {_inside(self)[1]}.{attribute}")

    def __eq__(self, other: object) -> bool:
        value, name, _ = _inside(self)
        if type(value).__eq__ is not object.__eq__:
            refuse(f"comparing {name}")
        return self is other

    def __bool__(self) -> bool:
        value, name, _ = _inside(self)
        if hasattr(type(value), "__bool__") or hasattr(type(value), "__len__"):
            refuse(f"the truth of {name}")
        return True

    __hash__ = object.__hash__
    __call__, __getitem__ = _special("__call__"), _special("__getitem__")
    __iter__, __len__, __enter__ = _special("__iter__"), _special("__len__"), _special("__enter__")


def _inside(view: _View) -> tuple[Any, str, Reading]:
    return object.__getattribute__(view, "inside")


def _cached_on_known_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    """A cache of its own, for one run: the user's holds floats, and an unknown is no key."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        if keywords or not all(isinstance(x, Number) and x.is_rational for x in arguments):
            return function(*arguments, **keywords)
        cached, key = EVALUATION.get().cached, (function, arguments)
        if key not in cached:
            cached[key] = function(*arguments)
        return cached[key]

    return call

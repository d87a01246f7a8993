"""Send an object to another process, with the user's modules as they are in memory now.

Libraries go by name. The user's code goes by value, as cloudpickle sends it, and its files are not
run again. But each function keeps the globals of its module, and `import` finds that module.

A function takes along the globals that it names, and a module that it names goes whole, name by
name. What is left behind raises `NotSent` when it is used, and is never read from disk.
"""

import builtins
import contextlib
import ctypes
import functools
import inspect
import io
import pickle
import sys
import threading
import uuid
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from importlib.machinery import ModuleSpec
from types import CellType, CodeType, FunctionType, ModuleType, NoneType
from typing import Any, NewType

import cloudpickle
import numpy as np

from exact_ucrl.core.errors import InputError
from exact_ucrl.user_code.loading import (
    Namespace,
    Scope,
    is_users,
    namespace_of,
    users_files,
    users_modules,
)

NOT_SENT = "could not be sent to this process"

_Reduced = tuple[Any, ...]  # as `__reduce__` returns
_CachedFunction = type(functools.cache(len))
_READ_ANY_GLOBAL = {"globals", "eval", "exec", "modules"}
_IMPORT_ANY_MODULE = {"import_module", "__import__"}
_IDENTITY = ("__name__", "__file__", "__package__")
_OF_THE_IMPORTER = {"__builtins__", "__loader__", "__spec__", "__path__", "__cached__"}
_OF_A_FUNCTION = ("__module__", "__name__", "__qualname__", "__doc__", "__dict__")
_DEFAULTS = ("__defaults__", "__kwdefaults__")
_USES = ("getattr", "call", "getitem", "next", "bool", "eq", "instancecheck", "enter", "exit")
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_ONE_AT_A_TIME = threading.RLock()  # since the threads of a process share its modules
_PACKED_HERE: "weakref.WeakValueDictionary[str, Parcel]" = weakref.WeakValueDictionary()


class NotSent(BaseException):
    """No `except Exception` of the user's may hide that this copy lacks something."""


class Parcel:
    """A copy of `thing` as it is now, for plain pickle. The receiver will make those `imports`."""

    def __init__(self, thing: object, imports: Collection[str] = ()) -> None:
        self._token, self._original, self._path = uuid.uuid4().hex, thing, sys.path[:]
        _PACKED_HERE[self._token] = self
        with _ONE_AT_A_TIME, contextlib.ExitStack() as undo:
            registered = cloudpickle.list_registry_pickle_by_value()
            for name, module in users_modules().items():
                if name == module.__name__ and name not in registered:
                    cloudpickle.register_pickle_by_value(module)
                    undo.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                self._data = _Packer().pack(thing, imports)
            except Exception as error:
                raise InputError(f"cannot send the code to another process: {error}") from error

    def __getstate__(self) -> dict[str, object]:
        return {"_token": self._token, "_data": self._data, "_path": self._path}

    @contextlib.contextmanager
    def opened(self) -> Iterator[Any]:
        """A new copy among its own modules; but in the process that packed it, the original."""
        if home := _PACKED_HERE.get(self._token):
            yield home._original
            return
        with _ONE_AT_A_TIME, Scope():
            sys.path[:] = dict.fromkeys(self._path + sys.path)
            try:
                thing = pickle.loads(self._data)[-1]
            except Exception as error:
                raise NotSent(f"the code {NOT_SENT} ({error!r})") from error
            yield thing


class _Call:
    """It arrives as the result of this call."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._call = function, arguments

    def __reduce__(self) -> _Reduced:
        return self._call


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self) -> None:
        self._stream = io.BytesIO()
        super().__init__(self._stream)
        held = users_modules() | {"__main__": sys.modules["__main__"]}
        self._held = {name: namespace_of(module) for name, module in held.items()}
        self._modules: dict[int, tuple[Namespace, _Call]] = {}  # by the namespace's id
        self._waiting: list[tuple[Namespace, str]] = []
        self._words: set[str] = set()  # the names in all code that is sent
        self._looked_up: set[str] = set()  # on disk

    def pack(self, thing: object, imports: Collection[str]) -> bytes:
        """Try each global that is wanted, which shows those that it needs in turn. Then write them
        in the order in which they were defined, so that each can be rebuilt from the earlier."""
        modules = {name: self._module(namespace) for name, namespace in self._held.items()}
        self._follow(set(imports), None)
        self.dump(thing)
        values = {}
        for namespace, name in self._waiting:
            if (id(namespace), name) not in values:
                values[id(namespace), name] = self._copyable(namespace, name)
        entries = [
            _Call(setattr, module, name, values[key, name])
            for key, (namespace, module) in self._modules.items()
            for name in list(namespace)
            if (key, name) in values
        ]
        # For a.b.f(), it is not enough to import a.
        dotted = [name for name in sys.modules.copy() if "." in name and name not in modules]
        used = [_Call(__import__, name) for name in dotted if {*name.split(".")} <= self._words]
        self.clear_memo()
        start = self._stream.tell()
        self.dump([_Call(_install, modules), used, entries, thing])
        return bytes(self._stream.getbuffer()[start:])

    def _copyable(self, namespace: Namespace, name: str) -> object:
        try:
            self.dump(namespace[name])
        except Exception as error:
            self.clear_memo()
            return _Call(_stand_in, f"{namespace['__name__']}.{name} {NOT_SENT} ({error})")
        return namespace[name]

    def reducer_override(self, thing: Any) -> _Reduced:
        kind = type(thing)
        if is_users(namespace := namespace_of(thing)):
            self._want(namespace, namespace)
            return _same, (self._module(namespace),)
        if kind is FunctionType and is_users(thing.__globals__):
            return self._function(thing)
        if kind is CellType:  # filled afterwards, since it may hold its own function
            with contextlib.suppress(ValueError):
                return _new_cell, (), {"cell_contents": thing.cell_contents}, None, None, _fill
        return _reduce_special(thing) or super().reducer_override(thing)

    def _module(self, namespace: Namespace) -> _Call:
        """It arrives with a stand-in for each name."""
        if id(namespace) not in self._modules:
            identity = {name: namespace[name] for name in _IDENTITY if name in namespace}
            if "__path__" in namespace:
                identity["__path__"] = list(namespace["__path__"])
            names = [name for name in namespace if not name.startswith("__")]
            self._modules[id(namespace)] = namespace, _Call(_new_module, identity, names)
            # No stand-in could answer `is None` or `is True`.
            self._want(namespace, [n for n in names if type(namespace[n]) in (NoneType, bool)])
        return self._modules[id(namespace)][1]

    def _want(self, namespace: Namespace, names: Iterable[str]) -> None:
        wanted = (namespace.keys() & names) - _OF_THE_IMPORTER
        self._waiting += [(namespace, name) for name in sorted(wanted)]

    def _function(self, function: FunctionType) -> _Reduced:
        namespace, names = function.__globals__, _names_in(function.__code__)
        self._want(namespace, namespace if names & _READ_ANY_GLOBAL else names)
        self._follow(names, namespace.get("__package__"))
        fields = {name: getattr(function, name) for name in _OF_A_FUNCTION + _DEFAULTS}
        with contextlib.suppress(NameError):  # from Python 3.14 they are evaluated when asked for
            fields["__annotations__"] = function.__annotations__
        arguments = function.__code__, self._module(namespace), function.__closure__
        return _new_function, arguments, fields, None, None, _fill

    def _follow(self, names: set[str], package: str | None) -> None:
        """Send whole each module that code with these names may import, be it through a file that
        the caller has not imported, and that the receiver will therefore read from disk."""
        words = {word for name in names for word in name.split(".")}
        self._words |= words
        within_reach = words | {*(package or "").split(".")}
        for name, namespace in self._held.items():
            parts = name.split(".")
            is_named = {*parts} <= within_reach and (parts[-1] in words or "" in words)
            if is_named or (names & _IMPORT_ANY_MODULE and name != "__main__"):
                self._want(namespace, namespace)
        unread = {name for name in names - self._looked_up if name not in sys.modules}
        self._looked_up |= unread
        for name, file in users_files(unread):
            with contextlib.suppress(OSError, SyntaxError, ValueError):  # its import will say
                self._follow(_names_in(compile(file.read_bytes(), file, "exec")), name)


def _names_in(code: CodeType) -> set[str]:
    """Of globals, attributes and imports. `from . import x` has an empty one."""
    inner = [_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*inner)


def _reduce_special(thing: Any) -> _Reduced | None:
    """What pickle refuses, would tear apart, or would look up by name in the user's file."""
    kind = type(thing)
    if issubclass(kind, ctypes.CDLL):
        raise TypeError("a shared library keeps its state in its own process")
    if kind is np.ndarray and thing.size and _is_block_of_numbers(base := thing.base):
        layout = thing.shape, thing.dtype, base, thing.ctypes.data - base.ctypes.data, thing.strides
        return _new_view, (layout, thing.flags.writeable)
    if kind in _LOCKS:
        return _LOCKS[kind], ()
    if kind is NewType:
        return NewType, (thing.__name__, thing.__supertype__)
    if kind.__name__ == "JitClassType":
        from numba.experimental import jitclass

        return jitclass, (thing.__base__, list(thing.class_type.struct.items()))
    is_wrapper = kind is _CachedFunction or hasattr(kind, "_reduce_states")
    if is_wrapper and is_users(getattr(inspect.unwrap(thing), "__globals__", {})):
        if kind is _CachedFunction:
            return _new_cache, (thing.__wrapped__, thing.cache_parameters())
        # numba's own pickling hides the function from us, and reuses what it has compiled.
        states = thing._reduce_states()
        fresh = {"uuid": uuid.uuid4().hex} if "uuid" in states else {}
        return functools.partial(kind._rebuild, **states | fresh), ()
    return None


def _is_block_of_numbers(base: object) -> bool:
    """Pickle keeps the layout of such an array in memory, so a view of it can be made again."""
    return type(base) is np.ndarray and base.flags.forc and base.dtype.kind in "biufc"


# The rest runs in the process that receives.


def _install(modules: dict[str, ModuleType]) -> None:
    sys.modules.update(modules)


def _new_module(identity: Namespace, names: list[str]) -> ModuleType:
    module = ModuleType(identity["__name__"])
    module.__spec__ = ModuleSpec(module.__name__, None)
    module.__spec__.submodule_search_locations = identity.get("__path__")
    vars(module).update(identity, __builtins__=vars(builtins))
    for name in names:
        cause = f"{module.__name__}.{name} {NOT_SENT} (it was not known to be needed here)"
        setattr(module, name, _stand_in(cause))
    return module


def _stand_in(cause: str) -> object:
    def refuse(*_: object, **__: object) -> None:
        raise NotSent(cause)

    # Any other use raises a TypeError, which gives the name of the type.
    return type(cause, (), {f"__{use}__": refuse for use in _USES})()


def _new_function(
    code: CodeType, module: ModuleType, closure: tuple[CellType, ...] | None
) -> FunctionType:
    return FunctionType(code, vars(module), closure=closure)


def _new_cache(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def _new_view(layout: tuple[Any, ...], writeable: bool) -> object:
    view = np.ndarray(*layout)
    view.flags.writeable &= writeable
    return view


def _new_cell() -> CellType:
    return CellType()


def _same(thing: object) -> object:
    return thing


def _fill(thing: object, fields: Namespace) -> None:
    for name, value in fields.items():
        setattr(thing, name, value)

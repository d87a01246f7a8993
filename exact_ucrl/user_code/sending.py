"""Send an object to another process, with the user's modules as they are in memory now.

Libraries go by name. Functions, classes and modules of the user's go by value, and their files are
not run again. A function takes along the globals that it names, and a module that is named goes
whole. Whatever was left behind raises an error when it is asked for, and is never read from disk.
"""

import contextlib
import ctypes
import importlib.machinery
import io
import pickle
import sys
import threading
import uuid
import weakref
from collections.abc import Collection, Iterator
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from exact_ucrl.core.errors import InputError
from exact_ucrl.user_code.loading import (
    Scope,
    is_users,
    is_users_path,
    namespace_of,
    users_modules,
)
from exact_ucrl.user_code.reducers import is_wrapper, reduce_native, reduce_wrapper, set_fields

# Code with one of these may reach any name of its module, or any module.
_ANY_NAME = {"globals", "eval", "exec"}
_ANY_MODULE = {"import_module", "__import__", "modules"}
_IDENTITY = ("__name__", "__file__", "__package__")
_NOT_SENT = {"__builtins__", "__loader__", "__spec__", "__path__", "__cached__"}
_FUNCTION_FIELDS = ("__module__", "__name__", "__qualname__", "__doc__", "__dict__")
_DEFAULTS = ("__defaults__", "__kwdefaults__")

_BUSY = threading.RLock()
_PACKED_HERE: "weakref.WeakValueDictionary[str, Parcel]" = weakref.WeakValueDictionary()


class Parcel:
    """A copy of `thing` as it is now, which plain pickle can carry. `open` gives it back.

    Raises InputError, with the cause, if something that is needed cannot be copied. That includes
    a `ctypes` library, since it would be opened afresh, without the state that calls gave it. A
    caller that compares the copy with the original may say `checked`; `needs_check` then tells it
    whether there is such a library. `imports` names modules that the receiver will import.
    """

    def __init__(self, thing: object, imports: Collection[str] = (), checked: bool = False) -> None:
        self._token, self._original = uuid.uuid4().hex, thing
        with _BUSY, _classes_by_value():
            self._data, self.needs_check = _pack(thing, imports, checked)
        _PACKED_HERE[self._token] = self

    def __getstate__(self) -> dict[str, Any]:
        return {"_token": self._token, "_data": self._data}

    def open(self) -> Any:
        """A new copy of the object; but in the process that packed it, the original."""
        if home := _PACKED_HERE.get(self._token):
            return home._original
        with _BUSY:
            return _unpack(self._data)


@contextlib.contextmanager
def _classes_by_value() -> Iterator[None]:
    registered = cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as undo:
        for name, module in users_modules().items():
            if name == module.__name__ and name not in registered:
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _pack(thing: object, imports: Collection[str], checked: bool) -> tuple[bytes, bool]:
    """A stream of pickles: `thing`, the rest of each module that goes whole, and None."""
    left_behind: dict[tuple[int, str], str] = {}
    while True:
        stream = io.BytesIO()
        packer, entry = _Packer(stream, checked), None
        packer.follow(set(imports), packer.home, None)
        try:
            packer.dump((packer.shells(packer.home), thing))
            for module, name, value in packer.rest():
                entry = id(module.names), name
                if entry not in left_behind:
                    packer.dump((module, name, value))
            packer.dump(None)
        except Exception as error:
            cause = f"{packer.culprit()} cannot be copied ({error})"
            if entry is None:
                raise InputError(f"cannot send the code to another process: {cause}") from error
            left_behind[entry] = cause
            continue
        for (_, name), cause in left_behind.items():
            if name in packer.needed:
                raise InputError(f"cannot send the code to another process: {cause}")
        return stream.getvalue(), packer.has_library


def _unpack(data: bytes) -> Any:
    for name in users_modules():  # a worker may have served another job
        del sys.modules[name]
    unpickler = pickle.Unpickler(io.BytesIO(data))
    try:
        _, thing = unpickler.load()
        for module, name, value in iter(unpickler.load, None):
            vars(module)[name] = value
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"cannot rebuild the code in another process: {cause}") from error
    return thing


class _Module:
    """Stands for the globals of a module of the user's. It arrives as an empty module."""

    def __init__(self, names: dict[str, Any], scope: Scope) -> None:
        self.names, self.scope, self.whole = names, scope, False

    def __reduce__(self) -> tuple[Any, ...]:
        held = self.scope.modules.get(self.names.get("__name__", ""))
        importable = held is not None and namespace_of(held) is self.names
        identity = {name: self.names[name] for name in _IDENTITY if name in self.names}
        if "__path__" in self.names:
            identity["__path__"] = list(self.names["__path__"])
        return _new_module, (self.scope, identity, set(self.names) - _NOT_SENT, importable)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, checked: bool) -> None:
        super().__init__(stream)
        self.home = Scope(sys.path)
        self.home.modules = users_modules() | {"__main__": sys.modules["__main__"]}
        self.needed: set[str] = set()  # the names that `thing` itself uses
        self.has_library, self._checked = False, checked
        self._names: set[str] = set()
        self._followed: set[tuple[Scope, str]] = set()
        self._modules: dict[int, _Module] = {}
        self._last: object = None

    def shells(self, scope: Scope) -> list[_Module]:
        return [self._module(namespace_of(module)) for module in scope.modules.values()]

    def follow(self, names: set[str], scope: Scope, package: str | None) -> None:
        """Send whole each module that code with these names may import, be it through a file that
        the caller has not imported, and that the receiver will therefore read from disk."""
        self._names |= names
        imported = {full for name in names for full in _imports(name, package)}
        if names & _ANY_MODULE:
            imported |= scope.modules.keys() - {"__main__"}
        for name in imported:
            if (scope, name) in self._followed:
                continue
            self._followed.add((scope, name))
            if name in scope.modules:
                self._module(namespace_of(scope.modules[name])).whole = True
            elif (spec := _find(name, scope)) and spec.origin:
                with contextlib.suppress(OSError, SyntaxError, ValueError):  # its import will say
                    code = compile(Path(spec.origin).read_bytes(), spec.origin, "exec")
                    self.follow(set(_names_in(code)), scope, name)

    def rest(self) -> Iterator[tuple[_Module, str, object]]:
        """The entries of the modules that go whole. Sending one may add to them."""
        self.needed, done = set(self._names), set()
        while waiting := [m for m in self._modules.values() if m.whole and m not in done]:
            done.update(waiting)
            for module in waiting:
                for name in [name for name in module.names if name not in _NOT_SENT]:
                    yield module, name, module.names[name]

    def culprit(self) -> str:
        """The object that was being copied, by its name if a module holds it."""
        kind = f"an object of type {type(self._last).__name__}"
        for module in self._modules.values():
            for name, value in module.names.items():
                if value is self._last:
                    return f"{module.names.get('__name__')}.{name}, {kind},"
        return kind

    def reducer_override(self, thing: Any) -> Any:
        if not isinstance(thing, type | FunctionType):
            self._last = thing
        kind = type(thing)
        if kind is FunctionType and not _is_library(thing.__globals__):
            return self._function(thing)
        if issubclass(kind, ModuleType) and not _is_library(namespace_of(thing)):
            module = self._module(namespace_of(thing))
            module.whole = True
            return _same, (module,)
        if kind is Scope:
            shells = [] if thing is self.home else self.shells(thing)
            return _new_scope, (thing.path,), shells, None, None, _same
        if kind is CellType:
            with contextlib.suppress(ValueError):  # it is empty
                return _new_cell, (), {"cell_contents": thing.cell_contents}, None, None, set_fields
        if isinstance(thing, ctypes.CDLL):
            if not self._checked:
                raise TypeError("the state of a shared library stays in its own process")
            self.has_library = True
        if is_wrapper(thing) and not _is_library(getattr(thing.__wrapped__, "__globals__", None)):
            return reduce_wrapper(thing)
        return reduce_native(thing) or super().reducer_override(thing)

    def _module(self, names: dict[str, Any]) -> _Module:
        if id(names) not in self._modules:
            self._modules[id(names)] = _Module(names, Scope.of(names) or self.home)
        return self._modules[id(names)]

    def _function(self, function: FunctionType) -> tuple[Any, ...]:
        module, names = self._module(function.__globals__), set(_names_in(function.__code__))
        self.follow(names, module.scope, module.names.get("__package__"))
        module.whole |= bool(names & (_ANY_NAME | _ANY_MODULE))
        fields = {name: getattr(function, name) for name in _FUNCTION_FIELDS + _DEFAULTS}
        with contextlib.suppress(NameError):  # from Python 3.14 they are evaluated when asked for
            fields["__annotations__"] = function.__annotations__
        state = list(self._entries(module.names, names, set())), fields
        arguments = function.__code__, module, function.__closure__
        return _new_function, arguments, state, None, None, _fill_function

    def _entries(
        self, namespace: dict[str, Any], names: set[str], seen: set[int]
    ) -> Iterator[tuple[_Module | None, str, object]]:
        """What code with these names can read from a namespace, and from the modules in it."""
        seen.add(id(namespace))
        module = None if _is_library(namespace) else self._module(namespace)
        for name in sorted(names & namespace.keys() - _NOT_SENT):
            value = namespace[name]
            is_module = issubclass(type(value), ModuleType)
            if is_module and id(namespace_of(value)) not in seen:
                yield from self._entries(namespace_of(value), names, seen)
            if module or (is_module and value.__name__ in sys.modules):
                yield module, name, value  # a library's submodule need only be imported


def _is_library(namespace: dict[str, Any] | None) -> bool:
    """Are these the globals of a module that another process can import by its name?"""
    if namespace is None:
        return True
    name = namespace.get("__name__", "")
    module = sys.modules.get(name)
    if name == "__main__" or not isinstance(module, ModuleType) or is_users(module):
        return bool(namespace.get("__file__")) and not _written_by_user(namespace)
    made_by_hand = "." not in name and not (namespace.get("__spec__") or namespace.get("__file__"))
    return namespace_of(module) is namespace and not made_by_hand


def _written_by_user(namespace: dict[str, Any]) -> bool:
    return namespace.get("__name__") == "__main__" or is_users_path(namespace["__file__"])


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _imports(name: str, package: str | None) -> Iterator[str]:
    """The modules that an import of this name could run, be it absolute or relative."""
    packages = (package or "").split(".")
    for depth in range(len(packages) + 1):
        parts = [part for part in (*packages[:depth], *name.split(".")) if part]
        first = 1 if not name else depth + 1
        yield from (".".join(parts[:end]) for end in range(first, len(parts) + 1))


def _find(name: str, scope: Scope) -> importlib.machinery.ModuleSpec | None:
    """The file or the folder of the user's that has this name. Nothing is run to find it."""
    parent, _, last = name.rpartition(".")
    if parent:
        package = _find(parent, scope)
        folders = list(package.submodule_search_locations or ()) if package else []
    elif name in sys.modules and not is_users(sys.modules[name]):
        return None
    else:
        folders = scope.path
    spec = importlib.machinery.PathFinder.find_spec(last, folders)
    return spec if spec and (spec.origin is None or is_users_path(spec.origin)) else None


# The rest runs in the process that receives.


def _same(thing: Any, *_: object) -> Any:
    return thing


def _new_scope(path: list[str]) -> Scope:
    sys.path[:] = dict.fromkeys([*sys.path, *path])
    return Scope(path)


def _new_module(
    scope: Scope, identity: dict[str, Any], held: set[str], importable: bool
) -> ModuleType:
    module = ModuleType(identity.get("__name__", "__main__"))

    def missing(name: str) -> None:
        if name in held and not name.startswith("__"):
            raise InputError(f"{module.__name__}.{name} could not be sent to this process")
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module).update(identity, __builtins__=scope.builtins, __getattr__=missing)
    module.__spec__ = importlib.machinery.ModuleSpec(module.__name__, None)
    module.__spec__.submodule_search_locations = identity.get("__path__")
    if importable:
        sys.modules[module.__name__] = scope.modules[module.__name__] = module
    return module


def _new_function(
    code: CodeType, module: ModuleType, closure: tuple[CellType, ...] | None
) -> FunctionType:
    return FunctionType(code, vars(module), closure=closure)


def _fill_function(function: FunctionType, state: tuple[list[Any], dict[str, Any]]) -> None:
    entries, fields = state
    for module, name, value in entries:
        if module is not None:
            vars(module)[name] = value
    set_fields(function, fields)


def _new_cell() -> CellType:
    return CellType()

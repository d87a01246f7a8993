"""Objects of fast code that pickle refuses, or would look up by name in the user's file."""

import ctypes
import functools
import threading
import uuid
from collections.abc import Callable
from typing import Any

Reduced = tuple[Any, ...]  # as `__reduce__` returns

_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_CachedFunction = type(functools.cache(len))


def is_wrapper(thing: object) -> bool:
    """Is this a function under `functools.cache`, or under one of numba's decorators?"""
    known = type(thing) is _CachedFunction or hasattr(type(thing), "_reduce_states")
    return known and hasattr(thing, "__wrapped__")


def reduce_wrapper(wrapper: Any) -> Reduced:
    """numba's own pickling would send the user's modules by name, and reuse what it compiled."""
    if type(wrapper) is _CachedFunction:
        return _new_cache, (wrapper.__wrapped__, wrapper.cache_parameters())
    states = wrapper._reduce_states()
    if "uuid" in states:
        states["uuid"] = uuid.uuid4().hex
    return functools.partial(type(wrapper)._rebuild, **states), ()


def reduce_native(thing: Any) -> Reduced | None:
    """A lock, a shared library, one of its functions, or a type that is made on demand."""
    kind = type(thing)
    if kind in _LOCKS:
        return _LOCKS[kind], ()
    if issubclass(kind, ctypes.CDLL):
        functions = {k: v for k, v in vars(thing).items() if isinstance(v, thing._FuncPtr)}
        return kind, (thing._name,), functions, None, None, set_fields
    if issubclass(kind, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        # ctypes keeps the library alive among the function's objects.
        for library in (thing._objects or {}).values():
            if isinstance(library, ctypes.CDLL):
                fields = {k: getattr(thing, k) for k in ("argtypes", "restype", "errcheck")}
                fields = {k: v for k, v in fields.items() if v is not None or k == "restype"}
                return _new_c_function, (library, thing.__name__), fields, None, None, set_fields
    return _reduce_type(thing) if issubclass(kind, type) else None


def _reduce_type(kind: Any) -> Reduced | None:
    if type(kind).__name__ == "JitClassType":
        from numba.experimental import jitclass

        return jitclass, (kind.__base__, list(kind.class_type.struct.items()))
    if kind.__base__ is ctypes._Pointer:
        return ctypes.POINTER, (kind._type_,)
    if kind.__base__ is ctypes.Array:
        return _new_array_type, (kind._type_, kind._length_)
    if kind.__base__ is ctypes.Structure and hasattr(kind, "_fields_"):
        made = {"__dict__", "__weakref__", "_fields_", *(field[0] for field in kind._fields_)}
        members = {name: member for name, member in vars(kind).items() if name not in made}
        # The fields come last, since they fix the layout and may point to the structure itself.
        state = members | {"_fields_": kind._fields_}
        return _new_structure, (kind.__name__,), state, None, None, set_fields
    if issubclass(kind, ctypes.c_void_p) and hasattr(kind, "_dtype_"):
        from numpy.ctypeslib import ndpointer

        return ndpointer, (kind._dtype_, kind._ndim_, kind._shape_, kind._flags_)
    return None


def set_fields(thing: object, fields: dict[str, Any]) -> None:
    for name, value in fields.items():
        setattr(thing, name, value)


def _new_cache(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**parameters)(function)


def _new_c_function(library: ctypes.CDLL, name: str) -> Any:
    return library[name]


def _new_array_type(element: Any, length: int) -> Any:
    return element * length


def _new_structure(name: str) -> type:
    return type(name, (ctypes.Structure,), {})

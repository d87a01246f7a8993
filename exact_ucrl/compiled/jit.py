"""How this package compiles with numba.

Compiled code counts no references, since those atomic operations cost more than a whole backup of
a small model. So it creates no array, except within a function that is marked `allocating`.
Its +, −, × and ÷ round as Python's do. With NUMBA_DISABLE_JIT=1 everything runs as plain Python.
"""

import functools
import itertools
import json
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, overload_method

from exact_ucrl.compiled.cache import PACKAGE, DiskCache, package_of

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_HELPER = {**_OPTIONS, "no_cpython_wrapper": True}


def _compile(function: F, options: dict[str, Any]) -> F:
    if numba.config.DISABLE_JIT:
        return cast(F, np.errstate(all="ignore")(function))  # compiled code never warns either
    _record(function, options)
    dispatcher = numba.njit(nogil=True, **options)(function)
    dispatcher._cache = DiskCache(function)
    return cast(F, dispatcher)


def _record(function: Any, options: dict[str, Any]) -> None:
    """Leave the options where the cache's fingerprint finds them."""
    function.jit_options = json.dumps(options, default=sorted)


def jit(function: F) -> F:
    """Compile a function that Python calls. The machine code is cached on disk."""
    return _compile(function, _OPTIONS)


def allocating(function: F) -> F:
    """Like `jit`, for a function that creates arrays, sorts or solves. Compiled code may call it.

    It hands arrays back to a compiled caller by filling that caller's own.
    """
    return _compile(function, {**_OPTIONS, "_nrt": True})


def _stand_for(name: Callable[..., Any], function: Callable[..., Any], **more: Any) -> None:
    """Let compiled code that calls `name` run `function`."""
    options = {**_HELPER, **more}
    _record(function, options)
    choose = functools.wraps(function)(lambda *args: function)
    overload(name, jit_options=options, strict=False)(choose)


def inline(function: F) -> F:
    """A helper that is inlined into compiled callers, and is plain Python everywhere else."""
    _stand_for(function, function, forceinline=True)
    return function


def subroutine(function: F) -> F:
    """Like `inline`, but called and not copied: for a helper that is long or has many callers."""
    _stand_for(function, function, forceinline=False)
    return function


def vectorised(function: F) -> F:
    """A `subroutine` on finite numbers whose sums may be regrouped, to take several terms at once.

    Unlike all other code, it does not round as Python does.
    """
    _stand_for(function, function, fastmath={"reassoc", "contract", "nnan", "nsz"})
    return function


def method(declaration: F) -> F:
    """Let compiled code call the method of this name and signature on any NamedTuple that has it.

    The method is chosen by the tuple's class at compile time. Unlike a function passed as an
    argument, this leaves the caller cacheable.
    """
    name = declaration.__name__
    choose = functools.wraps(declaration)(
        lambda self, *args: getattr(self.instance_class, name, None)
    )
    options = {**_HELPER, "forceinline": True}
    overload_method(numba.types.BaseNamedTuple, name, jit_options=options, strict=False)(choose)
    return declaration


def generic(function: F) -> F:
    """Compiled for floats, but plain Python when the first argument is an array of Fractions."""
    compiled = jit(function)

    @functools.wraps(function)
    def call(first: Any, *rest: Any) -> Any:
        return (function if first.dtype == object else compiled)(first, *rest)

    _stand_for(call, function, forceinline=True)
    return cast(F, call)


_serial_numbers = itertools.count()


@functools.cache
def _renamed(kind: type, members: tuple[Any, ...]) -> Any:
    name = f"{kind.__name__}_{next(_serial_numbers)}"
    return type(name, (kind,), {"__slots__": (), "__module__": kind.__module__})


def distinct(kernel: T) -> T:
    """A user's NamedTuple, under a class name that no other version of its code has had.

    numba tells NamedTuples apart by name and fields, so a class that is defined again in the same
    process, as in a notebook, would run its old methods. Anything else is returned as it is.
    """
    kind: Any = type(kernel)
    if package_of(kind) == PACKAGE or not hasattr(kind, "_fields"):
        return kernel
    methods = tuple(member for member in vars(kind).values() if callable(member))
    return _renamed(kind, methods)._make(kernel)

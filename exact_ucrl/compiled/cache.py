"""The disk cache of our machine code.

numba's own cache watches only a function's file, so it keeps stale copies of callees; it stores
users' types in an index that later runs cannot unpickle; and a damaged file ends the program.
Here each specialisation is one checksummed file, named by a hash of all the code that went into
it. Whatever goes wrong, a change in numba's internals included, costs a compile and no more.
"""

import contextlib
import enum
import functools
import hashlib
import inspect
import logging
import pickle
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np

PACKAGE = __name__.partition(".")[0]
_LIBRARIES = {"numpy", "numba", "llvmlite", *sys.stdlib_module_names} - {"__main__"}
_DIGEST_SIZE = hashlib.sha256().digest_size


class UsersCode(Exception):
    """The machine code would hold code from outside this package, which may change unseen."""


def package_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", None)).partition(".")[0]


def _describe_code(code: types.CodeType, names: list[str]) -> str:
    """What a function does, whatever lines it stands on. Adds the names that it uses to `names`."""
    names += code.co_names
    constants = [
        _describe_code(constant, names) if isinstance(constant, types.CodeType) else repr(constant)
        for constant in code.co_consts
    ]
    return repr((code.co_code, code.co_names, code.co_varnames, constants))


def _used_by(function: types.FunctionType, names: list[str]) -> Iterator[Any]:
    """The globals, module attributes, closure and defaults that a function can read."""
    for name in dict.fromkeys(names):
        value = function.__globals__.get(name)
        if isinstance(value, types.ModuleType) and value.__name__.startswith(PACKAGE):
            yield tuple(vars(value).get(attribute) for attribute in names)
        else:
            yield value
    yield tuple(cell.cell_contents for cell in function.__closure__ or ())
    yield function.__defaults__
    yield getattr(function, "jit_options", None)


def _describe(thing: Any, seen: set[int]) -> Iterator[str]:
    """Text that changes whenever `thing`, or anything that it calls or reads, changes."""
    if thing is None or isinstance(thing, int | float | str | np.generic | np.dtype | enum.Enum):
        yield repr(thing)
    elif isinstance(thing, np.ndarray):
        yield repr((thing.dtype, thing.shape, thing.tobytes()))
    elif isinstance(thing, tuple):
        for part in (type(thing), *thing):
            yield from _describe(part, seen)
    elif isinstance(thing, numba.types.Type):
        yield str(thing)
        if isinstance(thing, numba.types.BaseTuple):
            yield from _describe((getattr(thing, "instance_class", None), *thing.types), seen)
        elif isinstance(thing, numba.types.Dispatcher | numba.types.ClassInstanceType):
            raise UsersCode
    elif callable(thing):
        yield from _describe_callable(inspect.unwrap(thing), seen)
    else:
        yield getattr(thing, "__name__", type(thing).__name__)


def _describe_callable(thing: Any, seen: set[int]) -> Iterator[str]:
    yield f"{getattr(thing, '__module__', '')}.{getattr(thing, '__name__', '')}"
    if id(thing) in seen or package_of(thing) in _LIBRARIES:
        return
    seen.add(id(thing))
    if isinstance(thing, type | types.FunctionType) and package_of(thing) != PACKAGE:
        raise UsersCode
    if isinstance(thing, types.FunctionType):
        names: list[str] = []
        yield _describe_code(thing.__code__, names)
        yield from _describe(tuple(_used_by(thing, names)), seen)
    elif isinstance(thing, enum.EnumType):
        yield repr(list(thing))
    elif isinstance(thing, type) and issubclass(thing, tuple):
        members = tuple(item for item in vars(thing).items() if not item[0].startswith("__"))
        yield from _describe((thing.__bases__, members), seen)


def fingerprint(function: Callable[..., Any], argument_types: tuple[Any, ...]) -> str:
    """A hash of all the code that compiling `function` for these types can reach."""
    text = "\n".join(_describe((function, argument_types), set()))
    return hashlib.sha256(text.encode()).hexdigest()


@functools.cache
def folder() -> Path:
    """Under NUMBA_CACHE_DIR, or else beside the package, or else in the user's cache folder."""
    return Path(numba.njit(cache=True)(package_of).stats.cache_path, "machine-code")


@functools.cache
def _announce_compiling() -> None:
    """Once in a process. Unless the program sets up logging, this goes to standard error."""
    logging.getLogger(PACKAGE).warning("compiling for this machine; later runs reuse the result")


class DiskCache:
    """Stands where a numba dispatcher keeps its cache."""

    cache_path = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def _file(self, signature: Any, context: Any) -> Path:
        versions = sys.implementation.cache_tag, numba.__version__, np.__version__
        settings = context.codegen().magic_tuple(), numba.config.OPT, numba.config.BOUNDSCHECK
        code = fingerprint(self.function, tuple(signature))
        key = hashlib.sha256(repr((versions, settings, code)).encode()).hexdigest()
        return folder() / f"{self.function.__name__[:30]}-{key[:32]}"

    def holds(self, signature: Any, context: Any) -> bool:
        with contextlib.suppress(Exception):
            return self._file(signature, context).exists()
        return False

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):
            from numba.core.compiler import CompileResult
            from numba.core.runtime import rtsys

            rtsys.initialize(context)  # all that stored code needs; the compiler takes 0.1 s more
            file = self._file(signature, context)
            if not file.exists():
                _announce_compiling()
            stored = file.read_bytes()
            digest, content = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
            if hashlib.sha256(content).digest() == digest:
                return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            from numba.core.serialize import dumps

            if not result.library.has_dynamic_globals:  # addresses that hold in one process only
                file = self._file(signature, result.target_context)
                content = dumps(result._reduce())
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(hashlib.sha256(content).digest() + content)

    def flush(self) -> None:
        """Nothing to forget: changed code has another name."""

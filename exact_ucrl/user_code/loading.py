"""Load `FILE.py:NAME` or `module:NAME`, and tell a user's modules from libraries."""

import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Collection, Iterator
from importlib import machinery
from itertools import product
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from exact_ucrl.core.errors import InputError

Namespace = dict[str, Any]  # the globals of a module

_LIBRARY_FOLDERS = (Path(os.__file__).resolve().parent, Path(__file__).resolve().parents[1])


def load(name: str) -> Any:
    """What `path/to/file.py:NAME` or `package.module:NAME` holds. NAME may have dots."""
    place, _, attribute = name.rpartition(":")
    if not (place and attribute):
        raise InputError(f"{name!r} is not FILE.py:NAME or MODULE:NAME")
    if place.endswith(".py") and not Path(place).is_file():
        raise InputError(f"there is no file {place}")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        module = _run(Path(place)) if place.endswith(".py") else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise InputError(f"loading {place} raised {type(error).__name__}: {error}") from error
    try:
        return functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise InputError(f"{place} has no {attribute!r}") from None


class _SourceLoader(machinery.SourceFileLoader):
    def get_code(self, name: str | None) -> CodeType:
        """Never from a .pyc, which misses an edit of the same length within a second."""
        return self.source_to_code(self.get_data(self.path), self.path)


def _run(file: Path) -> ModuleType:
    folder = str(file.resolve().parent)
    sys.path.insert(0, folder)
    sys.path_importer_cache[folder] = machinery.FileFinder(
        folder,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_SourceLoader, machinery.SOURCE_SUFFIXES),
    )
    loader = _SourceLoader(file.stem, str(file.resolve()))
    module = importlib.util.module_from_spec(importlib.util.spec_from_loader(file.stem, loader))  # type: ignore[arg-type]
    sys.modules.setdefault(file.stem, module)  # dataclasses and numba look a module up by name
    loader.exec_module(module)
    return module


class Scope:
    """A path and a set of the user's modules, at first empty, that replace the process's in `with`.

    So two files can each import a `config` of their own, from inside a function too.
    """

    def __init__(self) -> None:
        self._path, self._modules = sys.path[:], dict[str, ModuleType]()

    def __enter__(self) -> None:
        self._outside = sys.path[:], users_modules()
        for name in self._outside[1]:
            del sys.modules[name]
        sys.path[:] = self._path
        sys.modules.update(self._modules)

    def __exit__(self, *_: object) -> None:
        """What hides nothing stays in sight, since numba and pickle look modules up by name."""
        self._path, self._modules = sys.path[:], users_modules()
        sys.path[:] = dict.fromkeys(self._outside[0] + self._path)
        sys.modules.update(self._outside[1])


def users_modules() -> dict[str, ModuleType]:
    """Those that this process has imported, in that order, but for the running script."""
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if name not in ("__main__", "__mp_main__") and is_users(namespace_of(module))
    }


def users_files(modules: Collection[str]) -> Iterator[tuple[str, Path]]:
    """Those on the path from which a module of one of these names may be read."""
    for folder, name in product(filter(is_users_path, sys.path), modules):
        stem = os.path.join(folder, *name.split("."))
        for file in filter(os.path.isfile, (f"{stem}.py", f"{stem}/__init__.py")):
            yield name, Path(file)


def namespace_of(thing: object) -> Namespace:
    """As `vars` of a module, but a lazy one is not woken. Anything else has an empty one."""
    return object.__getattribute__(thing, "__dict__") if issubclass(type(thing), ModuleType) else {}


def is_users(namespace: Namespace) -> bool:
    location = namespace.get("__file__")
    if location is None and "__path__" in namespace:  # a package with no __init__.py
        with contextlib.suppress(KeyError, TypeError):  # its parent is out of sight
            location = next(iter(namespace["__path__"]), None)
    is_script = namespace.get("__name__") == "__main__"
    return is_script or (isinstance(location, str) and is_users_path(location))


@functools.cache
def is_users_path(location: str) -> bool:
    """Is this a Python file or a folder, outside Python, its libraries and ours?"""
    path = Path(location).resolve()
    if path.suffix and not path.is_dir():
        return path.suffix == ".py" and is_users_path(str(path.parent))
    if path in _LIBRARY_FOLDERS or path.name in ("site-packages", "dist-packages"):
        return False
    # `pip install --target` leaves its records beside the packages.
    if (path / "__init__.py").is_file() and any(path.parent.glob("*.dist-info")):
        return False
    return path == path.parent or is_users_path(str(path.parent))

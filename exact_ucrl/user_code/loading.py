"""Load `FILE.py:NAME` or `module:NAME`, and tell a user's modules from libraries."""

import builtins
import contextlib
import functools
import importlib.machinery
import importlib.util
import itertools
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from exact_ucrl.core.errors import InputError

_LIBRARY_FOLDERS = (Path(os.__file__).resolve().parent, Path(__file__).resolve().parents[1])
_IMPORTING = threading.RLock()


def load(name: str) -> Any:
    """What `path/to/file.py:NAME` or `package.module:NAME` holds. NAME may have dots.

    A file is read afresh, and has its own copy of each module of the user's that it imports. A
    module is imported as usual, from the working directory too, so it is the one the caller holds.
    """
    place, _, attribute = name.rpartition(":")
    if not (place and attribute):
        raise InputError(f"{name!r} is not FILE.py:NAME or MODULE:NAME")
    if place.endswith(".py") and not Path(place).is_file():
        raise InputError(f"there is no file {place}")
    try:
        if place.endswith(".py"):
            module = _run_file(Path(place).resolve())
        else:
            if os.getcwd() not in sys.path:
                sys.path.insert(0, os.getcwd())
            module = importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise InputError(f"loading {place} raised {type(error).__name__}: {error}") from error
    try:
        return functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise InputError(f"{place} has no {attribute!r}") from None


def _run_file(file: Path) -> ModuleType:
    scope = Scope([str(file.parent), os.getcwd(), *sys.path])
    loader = _Loader(file.stem, str(file), scope)
    spec = importlib.util.spec_from_file_location(file.stem, file, loader=loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    with scope.entered():
        sys.modules.setdefault(file.stem, module)
        loader.exec_module(module)
    return module


@functools.cache
def is_users_path(location: str) -> bool:
    """Is this a Python file or a package's folder, outside Python, its libraries and ours?"""
    path = Path(location).resolve()
    if path.suffix != ".py" and not path.is_dir():
        return False
    return not _is_library_folder(path if path.is_dir() else path.parent)


@functools.cache
def _is_library_folder(folder: Path) -> bool:
    if folder in _LIBRARY_FOLDERS or folder.name in ("site-packages", "dist-packages"):
        return True
    # `pip install --target` leaves its records beside the packages.
    if (folder / "__init__.py").is_file() and any(folder.parent.glob("*.dist-info")):
        return True
    return folder != folder.parent and _is_library_folder(folder.parent)


def namespace_of(module: ModuleType) -> dict[str, Any]:
    """As `vars`, but a lazy module is not woken."""
    return object.__getattribute__(module, "__dict__")  # type: ignore[no-any-return]


def is_users(module: object) -> bool:
    if not issubclass(type(module), ModuleType):
        return False
    names = namespace_of(module)  # type: ignore[arg-type]
    location = names.get("__file__")
    if location is None and names.get("__name__", "").partition(".")[0] in sys.modules:
        with contextlib.suppress(KeyError, TypeError):  # a folder whose parent is out of sight
            location = next(iter(names.get("__path__", ())), None)
    return isinstance(location, str) and is_users_path(location)


def users_modules() -> dict[str, ModuleType]:
    """The user's modules that this process has imported, but for the running script."""
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if name not in ("__main__", "__mp_main__") and is_users(module)
    }


class Scope:
    """Modules of a user's that import each other, and no other copy of the same name.

    Each gets an `__import__` of its own among its builtins, so this holds too for an import inside
    a function, which may run long after another file has brought another `config`.
    """

    def __init__(self, path: Sequence[str]) -> None:
        self.path = list(path)
        self.modules: dict[str, ModuleType] = {}
        self.builtins = {**vars(builtins), "__import__": self._import}
        self._answers: dict[tuple[object, ...], ModuleType] = {}

    @staticmethod
    def of(namespace: dict[str, Any]) -> "Scope | None":
        """The scope of the module with these globals, if it has one."""
        names = namespace.get("__builtins__")
        owner = getattr(names.get("__import__"), "__self__", None) if type(names) is dict else None
        return owner if isinstance(owner, Scope) else None

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Let Python's importer see these modules and this path, in place of the process's."""
        with _IMPORTING:
            if self in sys.meta_path:
                yield
                return
            # The code may have added to the path since, or put a module in place by hand.
            path = sys.path[:]
            in_front = itertools.takewhile(lambda folder: folder not in self.path, path)
            sys.path[:] = dict.fromkeys([*in_front, *self.path, *path])
            hidden = {k: module for k, module in users_modules().items() if _is_on_the_path(k)}
            for name in hidden:
                del sys.modules[name]
            sys.modules.update(self.modules)
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                self.modules, self.path = users_modules(), sys.path[:]
                # Names that were free stay taken, since numba and pickle look modules up by name.
                sys.modules.update(hidden)
                sys.path[:] = path + [folder for folder in self.path if folder not in path]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        for finder in sys.meta_path:
            if not isinstance(finder, Scope) and (spec := finder.find_spec(name, path, target)):
                if spec.has_location and spec.origin and is_users_path(spec.origin):
                    spec.loader = _Loader(name, spec.origin, self)
                return spec
        return None

    def _import(
        self,
        name: str,
        globals: dict[str, Any] | None = None,
        locals: dict[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        question = name, (globals or {}).get("__package__"), tuple(fromlist or ()), level
        if question not in self._answers:
            known = None if level else sys.modules.get(name.partition(".")[0])
            is_library = known is not None and not is_users(known) and name != "__main__"
            with contextlib.nullcontext() if is_library else self.entered():
                self._answers[question] = __import__(name, globals, locals, fromlist or (), level)
        return self._answers[question]


def _is_on_the_path(name: str) -> bool:
    return importlib.machinery.PathFinder.find_spec(name.partition(".")[0]) is not None


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, scope: Scope) -> None:
        super().__init__(name, path)
        self._builtins = scope.builtins

    def get_code(self, name: str | None) -> CodeType:
        """Never from a .pyc, which misses an edit of the same length within a second."""
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)

"""What runs in another process is what the caller holds."""

import importlib
import pickle
import subprocess
import sys
import textwrap

import pytest

from exact_ucrl.core.errors import InputError
from exact_ucrl.user_code.loading import Scope, load, users_modules
from exact_ucrl.user_code.sending import Parcel

CALL_EACH = """
import pickle, sys
def result(parcel):
    try:
        with parcel.opened() as function:
            return function()
    except BaseException as error:
        return str(error)
print([*map(result, pickle.load(sys.stdin.buffer))])
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes modules into a folder on the path, and forgets them afterwards."""
    monkeypatch.syspath_prepend(tmp_path)
    for name in users_modules():  # or a computed import would send every test along
        monkeypatch.delitem(sys.modules, name)

    def write(**sources):
        for name, source in sources.items():
            file = tmp_path / f"{name.replace('__', '/')}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(textwrap.dedent(source))
        importlib.invalidate_caches()

    yield write
    for name in users_modules():
        del sys.modules[name]


def elsewhere(*parcels):
    """What each parcel's function returns, in turn, in one new interpreter."""
    command = [sys.executable, "-c", CALL_EACH]
    done = subprocess.run(command, input=pickle.dumps(parcels), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return eval(done.stdout)


READERS = """
    import dataclasses, enum, functools, importlib, logging, os, sys, threading, typing
    import time, xml.dom.minidom
    import cfg, pkg.inner.deep
    from pkg.reader import relative

    OWN, LOCK, UNUSED = 1, threading.Lock(), (x for x in "no copy of this can be made")
    LOG, FILE, State = logging.getLogger(), open(os.devnull, "w"), typing.NewType("State", int)
    NOTHING = FILE.close()

    def own(state: State = 0): return print(file=FILE) if state else OWN
    def attribute(): return cfg.C if time.strptime("1", "%d") else None  # which imports, from C
    def dotted(): return pkg.inner.deep.C
    def computed(): return globals()["OW" + "N"]
    def by_frame(): return OWN if sys._getframe().f_globals["NOTHING"] is None else 0
    def by_getattr(): return getattr(cfg, "c".upper())
    def by_importlib(): return importlib.import_module("la" + "te").C
    def submodule(): return cfg.C if xml.dom.minidom.parseString("<a/>") else None
    def inside():
        from late import C
        return C
    def through_a_new_module():
        import never_imported
        return never_imported.C
    def locked():
        with LOCK:
            return cfg.C
    @functools.cache
    def cached(n=3): return cached(n - 1) if n else cfg.C
    def one_copy():
        cfg.C += 1
        result = cfg.read() - 1
        cfg.C -= 1
        return result
    def closure():
        def count(n): return count(n - 1) if n else OWN
        return lambda: count(2)
    recursive = closure()

    class Kind(enum.Enum):
        A = 1
    @dataclasses.dataclass(frozen=True)
    class Base:
        kind: Kind = Kind.A
        def __call__(self): return cfg.C
    class Child(Base):
        def __call__(self): return super().__call__() if {self: 1}[Child()] else None
    instance = Child()
"""


def test_every_way_to_read_a_setting_gives_its_value_in_memory(write, tmp_path):
    write(
        readers=READERS,
        cfg="C = 1\ndef read(): return C",
        late="C = 1",
        never_imported="from late import C",
        pkg__inner__deep="C = 1",
        pkg__reader="def relative():\n from .inner import deep\n return deep.C",
    )
    readers, cfg, late, deep = map(
        importlib.import_module, ["readers", "cfg", "late", "pkg.inner.deep"]
    )
    names = "own attribute dotted computed by_getattr by_importlib submodule inside locked cached"
    names += " through_a_new_module one_copy recursive instance relative by_frame"
    parcels = []
    for value in (7, 8):  # the same process serves both
        readers.OWN = cfg.C = late.C = deep.C = value
        parcels += [Parcel(getattr(readers, name)) for name in names.split()]
    (tmp_path / "readers.py").unlink()
    assert elsewhere(*parcels) == [7] * 16 + [8] * 16


def test_a_jitted_function_is_compiled_with_the_settings_in_memory(write):
    write(
        cfg="C = 1",
        fast="""
        import cfg, numba
        @numba.njit("i8()")
        def g(): return cfg.C
        @numba.experimental.jitclass([("c", numba.int64)])
        class Holder:
            def __init__(self): self.c = cfg.C
        def f(): return g(), Holder().c
        """,
    )
    fast, parcels = importlib.import_module("fast"), []
    for fast.cfg.C in (7, 8):
        parcels.append(Parcel(fast.f))
    assert elsewhere(*parcels) == [(7, 7), (8, 8)]


def test_each_file_has_its_own_neighbours(write, tmp_path):
    agent = "from config import C\ndef f():\n import helper\n return C, helper.late()"
    helper = "def late():\n import config\n return config.C"
    write(config="C = 0", v1__config="C = 1", v2__config="C = 2")
    write(v1__agent=agent, v2__agent=agent, v1__helper=helper, v2__helper=helper)
    own = importlib.import_module("config")
    scopes, functions, parcels = (Scope(), Scope()), [], []
    for version, scope in enumerate(scopes, 1):
        with scope:
            functions.append(load(f"{tmp_path}/v{version}/agent.py:f"))
            parcels.append(Parcel(functions[-1]))
    assert elsewhere(*parcels) == [(1, 1), (2, 2)]
    for version, scope in enumerate(scopes, 1):
        with scope:
            assert functions[version - 1]() == (version, version)
    assert sys.modules["config"] is own


def test_a_function_may_extend_the_path_or_place_a_module_by_hand(write, tmp_path):
    write(
        helper="C = 0",
        lib__helper="C = 1",
        far__away="C = 2",
        src__agent=f"""
        import sys
        from importlib.util import module_from_spec, spec_from_file_location
        def f():
            sys.path.insert(0, {str(tmp_path / "lib")!r})
            spec = spec_from_file_location("placed", {str(tmp_path / "far" / "away.py")!r})
            spec.loader.exec_module(sys.modules.setdefault("placed", module_from_spec(spec)))
            import helper, placed
            return helper.C, placed.C
        """,
    )
    function = load(f"{tmp_path / 'src' / 'agent.py'}:f")
    assert elsewhere(Parcel(function)) == [function()] == [(1, 2)]


def test_a_file_is_read_afresh_and_a_module_is_the_callers(write, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for value in (1, 2):
        write(cfg=f"C = {value}", agent="from cfg import C")
        with Scope():
            assert load(f"{tmp_path / 'agent.py'}:C") == value
    write(held="class A:\n C = 1")
    importlib.import_module("held").A.C = 3
    assert load("held:A.C") == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("agent.py", "is not FILE.py:NAME or MODULE:NAME"),
        ("absent.py:f", "there is no file absent.py"),
        ("math:absent", "math has no 'absent'"),
        ("exits:f", "loading exits raised SystemExit: 3"),
    ],
)
def test_what_cannot_be_loaded_is_named(write, name, message):
    write(exits="raise SystemExit(3)")
    with pytest.raises(InputError, match=message):
        load(name)


def test_what_cannot_be_copied_is_refused_by_name_where_it_is_used(write):
    write(
        cfg="import ctypes\nDRAWS, LIBRARY = (x for x in [1]), ctypes.pythonapi",
        other="C = 1",
        agent="""
        import cfg, sys, typing
        from cfg import DRAWS
        def attribute(): return next(cfg.DRAWS)
        def arithmetic(): return DRAWS + 1
        def library():
            try: return cfg.LIBRARY.Py_IsInitialized()
            except Exception: return 0
        def computed(): return sys.modules["ot" + "her"].C + 1
        def hinted(draws: "DRAWS" = None): return typing.get_type_hints(hinted)["draws"]()
        """,
    )
    importlib.import_module("other")
    names = {"attribute": "cfg.DRAWS", "arithmetic": "agent.DRAWS", "library": "cfg.LIBRARY"}
    names |= {"computed": "other.C", "hinted": "agent.DRAWS"}
    said = elsewhere(*(Parcel(load(f"agent:{function}")) for function in names))
    for text, name in zip(said, names.values(), strict=True):
        assert f"{name} could not be sent" in text


def test_in_the_process_that_packed_it_a_parcel_gives_the_original():
    thing = [lambda: 1]
    parcel = Parcel(thing)
    with pickle.loads(pickle.dumps(parcel)).opened() as opened:
        assert opened is thing

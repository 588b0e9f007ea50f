"""Starting and ending a command's process quickly.

These change the whole interpreter, so they are for the command line, and never for the library.
"""

import atexit
import gc
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

_SETTLED_SECONDS = 5
# SciPy asks for every attribute of NumPy, which loads these, and pytest too if it is installed.
_UNUSED_BY_SCIPY = ("f2py", "testing")
_ENVIRONMENT = {
    # OpenBLAS's idle threads spin for 2 ** this many cycles, on cores that the server needs.
    "OPENBLAS_THREAD_TIMEOUT": "20",
    # pydantic would read the metadata of every installed package, in search of plugins.
    "PYDANTIC_DISABLE_PLUGINS": "1",
}

_is_own_process = threading.Event()


@contextmanager
def own_process() -> Iterator[None]:
    """Run a program that ends by `sys.exit`, with cheaper imports and no teardown of modules."""
    _is_own_process.set()
    status: list[int] = []
    atexit.register(_exit_at_once, status)  # Handlers that are registered later run before it.
    gc.callbacks.append(_ImportFreezer())
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    numpy = import_module("numpy")
    for name in _UNUSED_BY_SCIPY:
        vars(numpy).setdefault(name, _on_first_use(f"numpy.{name}"))
    try:
        yield
    except SystemExit as request:
        if isinstance(request.code, int):
            status.append(request.code)
        raise


@contextmanager
def hiding(package: str) -> Iterator[None]:
    """In a command's own process, make a package look absent to this thread, unless it is loaded.

    Some libraries load a large one only to work with its types, and do without if it is absent.
    """
    if not _is_own_process.is_set():
        yield
        return
    finder = _Absent(package)
    # A new list, as other threads may be going through the old one.
    sys.meta_path = [finder, *sys.meta_path]
    try:
        yield
    finally:
        sys.meta_path = [other for other in sys.meta_path if other is not finder]


def load_driver_without_pandas() -> None:
    """The driver and pyarrow look for pandas once, so neither may be given its objects later."""
    with hiding("pandas"):
        with hiding("pyarrow.compute"):  # The driver needs it only to make vectors of Arrow arrays.
            import_module("neo4j")
        import_module("pyarrow").array([0])


class _Absent:
    """An import hook that refuses one package to the thread that made it."""

    def __init__(self, package: str) -> None:
        self._refused = (package, threading.get_ident())

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if (name, threading.get_ident()) == self._refused:
            raise ModuleNotFoundError(name=name)


class _ImportFreezer:
    """A garbage collector's callback that spares it the objects which imports make.

    Nearly all of them stay. They are handed back for a full collection, and once the imports have
    ended, so that a long run leaks nothing.
    """

    def __init__(self) -> None:
        self._modules, self._frozen_at = 0, 0.0

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        if phase != "start":
            return
        is_full, now = info["generation"] == 2, time.monotonic()
        if len(sys.modules) != self._modules and not is_full:
            self._modules, self._frozen_at = len(sys.modules), now
            gc.freeze()
        elif is_full or now > self._frozen_at + _SETTLED_SECONDS:
            gc.unfreeze()


def _on_first_use(name: str) -> ModuleType:
    stand_in = ModuleType(name)
    vars(stand_in)["__getattr__"] = lambda attribute: getattr(import_module(name), attribute)
    return stand_in


def _exit_at_once(status: list[int]) -> None:
    if status:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(status[0])

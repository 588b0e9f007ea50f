"""Finds the Python that can import each partitioning library."""

import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def python_for(module: str) -> str | None:
    """This Python, or that of a virtual environment named after the module, inside this one.

    KaMinPar has no wheel for Python 3.14 or later. It runs in a child process, so an older Python
    can serve it.
    """
    if find_spec(module):
        return sys.executable
    nested = Path(sys.prefix, module, "bin", "python")
    has_module = any(nested.parents[1].glob(f"lib/*/site-packages/{module}"))
    return str(nested) if has_module and nested.exists() else None


def is_installed(module: str) -> bool:
    return python_for(module) is not None

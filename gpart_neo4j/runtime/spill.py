"""Keeping large arrays in temporary files, so that they can leave memory for a while."""

import ctypes
import mmap
import sys
import tempfile
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

MIN_BYTES = 2**25
"""A smaller array is not worth a file."""

_mappings: WeakSet[mmap.mmap] = WeakSet()


def spilled[T: np.generic](array: NDArray[T]) -> NDArray[T]:
    """The same one-dimensional values, mapped from a file that goes when the array does.

    A small array stays as it is, and so does one for which the temporary folder has no room.
    """
    if array.nbytes < MIN_BYTES or not hasattr(mmap, "MADV_DONTNEED"):
        return array
    try:
        with tempfile.TemporaryFile() as file:
            file.write(np.ascontiguousarray(array).data)
            file.flush()
            mapping: Any = mmap.mmap(file.fileno(), 0)
    except OSError:
        return array
    _mappings.add(mapping)
    return np.frombuffer(mapping, array.dtype)


def page_out() -> None:
    """Give up the memory of all spilled arrays. Their values come back when they are next used.

    Where there are any, the graph is large, so the allocators give back what they have kept too.
    """
    if not (mappings := [*_mappings]):
        return
    for mapping in mappings:
        mapping.madvise(mmap.MADV_DONTNEED)
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)

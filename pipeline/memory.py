"""When freed memory goes back to the system. Without glibc, the allocator is left to itself."""

import ctypes
from collections.abc import Callable

import pyarrow as pa

_libc = ctypes.CDLL(None)
_trim: Callable[[int], int] = getattr(_libc, "malloc_trim", int)
_set_option: Callable[[int, int], int] = getattr(_libc, "mallopt", max)
# As in malloc.h.
M_TOP_PAD = -2
M_MMAP_THRESHOLD = -3
MEGABYTE = 2**20


def reuse_freed_memory() -> None:
    """From here on, the pages of freed arrays are kept until `return_freed_memory`. Faulting them in again
    for each block of students would take a tenth of the time."""
    _set_option(M_MMAP_THRESHOLD, 32 * MEGABYTE)
    _set_option(M_TOP_PAD, 128 * MEGABYTE)


def return_freed_memory() -> None:
    """glibc and Arrow would each keep what was freed for their own later use, which raises the peak."""
    _trim(0)
    pa.default_memory_pool().release_unused()

"""Keeping a long-lived process's memory flat."""

import ctypes
import sys


def return_freed_memory() -> None:
    """glibc keeps the holes that tensors of ever-changing sizes leave in its heaps, until it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)

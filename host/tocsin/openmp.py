"""Lets LightGBM load on a Linux system that has no OpenMP library."""

import ctypes
import os
import sys
from functools import cache
from importlib.metadata import files

_SONAME = "libgomp.so.1"


@cache
def provide_libgomp() -> None:
    """Call this before importing LightGBM, whose wheel expects the system to have libgomp.

    scikit-learn's wheel carries that library under a private name. Where the system has none, a
    copy in memory is given the usual name and loaded, and the dynamic linker then finds that.
    """
    if sys.platform != "linux":
        return
    try:
        ctypes.CDLL(_SONAME)
    except OSError:
        for path in files("scikit-learn") or ():
            if path.name.startswith("libgomp-"):
                private = path.name.encode()
                usual = _SONAME.encode().ljust(len(private), b"\0")
                with open(os.memfd_create(_SONAME), "wb", closefd=False) as copy:
                    copy.write(path.read_binary().replace(private, usual))
                    copy.flush()
                    ctypes.CDLL(f"/proc/self/fd/{copy.fileno()}")

"""Settings that suit a process of our own, and not a library."""

import ctypes
import gc
import os
import sys

# glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_KEEP_FREED_MEMORY = {-1: 128 * 2**20, -3: 32 * 2**20, -8: 1}


def tune_process() -> None:
    # pyogrio imports these wherever they are installed, which can take a second.
    sys.modules.update(dict.fromkeys(("geopandas", "pandas", "pyarrow")))  # type: ignore[arg-type]
    # Our own threads fill the cores, and idle pools of these libraries would spin beside them.
    for pool in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")
    # Most objects come with the imports and last to the end, so collecting finds little to free.
    gc.set_threshold(100_000)
    # Fresh pages for every tile cost a third as much as decoding it.
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        for setting in _KEEP_FREED_MEMORY.items():
            libc.mallopt(*setting)

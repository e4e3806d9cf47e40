"""The `skysift` program. What is set here suits a process of our own, and not a library."""

import gc
import os
import sys


def program() -> None:
    # pyogrio imports these wherever they are installed, which can take a second.
    sys.modules.update(dict.fromkeys(("geopandas", "pandas", "pyarrow")))  # type: ignore[arg-type]
    # Our own threads fill the cores, and idle pools of these libraries would spin beside them.
    for pool in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")
    # Most objects come with the imports and last to the end, so collecting finds little to free.
    gc.set_threshold(100_000)
    # A thread with pixels ready for an idle network must not wait 5 ms for the interpreter.
    sys.setswitchinterval(0.0003)
    from skysift.cli.main import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    program()

"""The `skysift` program."""

import atexit
import os
import sys
from contextlib import suppress

from skysift.tuning import tune_process


def program() -> None:
    tune_process()
    codes: list[int] = []
    atexit.register(_leave, codes)  # First, so that it runs after every other clean-up.
    from skysift.cli.main import main

    try:
        main()
    except SystemExit as stop:
        if isinstance(stop.code, int):
            codes.append(stop.code)
        raise


def _leave(codes: list[int]) -> None:
    """Taking the interpreter and its libraries apart would add a tenth of a second."""
    if codes:
        with suppress(OSError, ValueError):  # Python then reports a closed pipe as usual.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(codes[0])


if __name__ == "__main__":
    program()

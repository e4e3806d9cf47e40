"""Timing whole processes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

SKYSIFT = (sys.executable, "-m", "skysift")


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def timed(*command: str | Path | float) -> Run:
    """Run a command on Linux, where peak memory comes in kilobytes."""
    started = time.perf_counter()
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Run(time.perf_counter() - started, usage.ru_maxrss / 1024, output)

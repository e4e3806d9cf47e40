"""Timing whole processes."""

import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

SKYSIFT = (sys.executable, "-m", "skysift")
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def timed(*command: str | Path | float) -> Run:
    """Run a command on Linux.

    A small launcher starts it, since a child's peak memory starts from its parent's.
    """
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launcher, stdout=subprocess.PIPE, text=True, check=True)
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    return Run(*map(float, figures.split()), output)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, as the docs have it."""
    for row in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)

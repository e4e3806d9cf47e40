"""What the commands print: results to standard output, the rest to standard error."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def complain(text: str) -> None:
    print("skysift:", *text.splitlines(), file=sys.stderr)


def remark(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[object]], numbers: bool = True) -> None:
    """The first column to the left; the others to the right if they hold `numbers`."""
    texts = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    pad = str.rjust if numbers else str.ljust
    for first, *others in texts:
        cells = (pad(text, width) for text, width in zip(others, widths[1:], strict=True))
        print("  ".join([first.ljust(widths[0]), *cells]).rstrip())


def bars() -> Any:
    """Rich's progress display on standard error."""
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None] | None]:
    """On a terminal, yield a function that moves a bar on by a share of the whole."""
    if not sys.stderr.isatty():
        yield None
        return
    with bars() as display:
        task = display.add_task(title, total=1)
        yield lambda share: display.advance(task, share)

"""Reading text files, with failures that name the file and the line."""

import json
import math
from collections.abc import Iterable, Iterator
from importlib.resources.abc import Traversable
from typing import Any

from skysift.errors import LabelError


def read_text(path: Traversable) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise LabelError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise LabelError(f"cannot read {path}: {error.strerror}") from error


def read_json(path: Traversable) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise LabelError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from error


def numbered_lines(path: Traversable) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor a `#` comment, with their numbers."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if (stripped := line.strip()) and stripped[0] != "#":
            yield number, stripped


def finite(words: Iterable[Any]) -> list[float]:
    """The words as numbers. Raises ValueError unless all are finite ones."""
    numbers = list(map(float, words))
    if not math.isfinite(sum(numbers)):
        raise ValueError("a number is not finite")
    return numbers


def bad_line(path: Traversable, number: int, line: str, expected: str) -> LabelError:
    return LabelError(f"{path}, line {number}: expected {expected}, found {line[:80]!r}")

"""Columns to lines of text, with one `%` for each line: three times as fast as a cell at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from skysift.arrays import Array

Cells = tuple[Any, ...]
"""A `%` format, and a list of values for each of its places."""

_DECIMALS = {"score": 5, "axis_deg": 1, "heading_deg": 1, "lon": 8, "lat": 8}


def lines_of(template: str, columns: Sequence[Cells]) -> Iterator[str]:
    """`template` has a `{}` for each column."""
    line = template.format(*(form for form, *_ in columns))
    rows = zip(*(values for _, *lists in columns for values in lists), strict=True)
    return map(line.__mod__, rows)


def texts(column: Array, spell: Callable[[Any], str]) -> Cells:
    """A column of few different values, each spelt once."""
    values = column.tolist()
    spelt = {value: spell(value) for value in set(values)}
    return "%s", [spelt[value] for value in values]


def numbers(name: str, column: Array, unknown: str = "") -> Cells:
    """With as many decimals as the field of that name has; lengths and pixels have two."""
    if column.dtype.kind != "f":
        return "%d", column.tolist()
    form, known = f"%.{_DECIMALS.get(name, 2)}f", np.isfinite(column)
    if known.all():
        return form, column.tolist()
    cells = np.full(len(column), unknown, object)
    cells[known] = [form % value for value in column[known].tolist()]
    return "%s", cells.tolist()

"""Covering marked cells with rectangles, and packing those into one image for the detector.

Everything here is in cells.
"""

from collections.abc import Sequence
from functools import reduce
from operator import and_

import numpy as np

from skysift.arrays import Flags, Ints
from skysift.geometry.windows import Window

# The runtime sets itself up anew for each shape, in time and in memory, so shapes are kept few.
_CANVAS_WIDTH = 28
_CANVAS_STEP = 8


def cover(marked: Flags, margin: int) -> list[Window]:
    """Rectangles that do not overlap and hold every marked cell, cheap to read with `margin`.

    Each fits across a canvas with a margin of up to 2.
    """
    return _cover(marked, Window(0, 0, marked.shape[1], marked.shape[0]), margin)[1]


def _cover(marked: Flags, window: Window, margin: int) -> tuple[float, list[Window]]:
    part = marked[window.top : window.bottom, window.left : window.right]
    rows, columns = part.sum(axis=1), part.sum(axis=0)
    (ys,), (xs,) = rows.nonzero(), columns.nonzero()
    if not len(ys):
        return 0, []
    tight = Window(int(xs[0]), int(ys[0]), int(xs[-1]) + 1, int(ys[-1]) + 1)
    rows, columns = rows[tight.top : tight.bottom], columns[tight.left : tight.right]
    tight = tight.shifted(window.left, window.top)
    fits = tight.width <= _CANVAS_WIDTH - 4
    whole = tight.grown(margin).area if fits else np.inf
    # A cut adds two margins, which the unmarked cells must be able to pay for.
    full = tight.area - rows.sum() <= 2 * margin * (min(tight.width, tight.height) + 2 * margin)
    if full and fits:
        return whole, [tight]
    (row_cost, row), (column_cost, column) = _thinnest(rows), _thinnest(columns)
    if not full and (row_cost, tight.width) < (column_cost, tight.height):
        cut = tight.top + row
        halves = tight._replace(bottom=cut), tight._replace(top=cut)
    else:
        cut = tight.left + column
        halves = tight._replace(right=cut), tight._replace(left=cut)
    (first_cost, first), (second_cost, second) = (_cover(marked, half, margin) for half in halves)
    if first_cost + second_cost < whole:
        return first_cost + second_cost, first + second
    return whole, [tight]


def _thinnest(counts: Ints) -> tuple[float, int]:
    """Where to cut: through few marked cells, and near the middle rather than an end."""
    if len(counts) < 2:
        return np.inf, 0
    places = np.arange(1, len(counts))
    costs = (np.minimum(counts[:-1], counts[1:]) + 0.1) / np.minimum(places, len(counts) - places)
    best = int(costs.argmin())
    return float(costs[best]), best + 1


def pack(windows: Sequence[Window]) -> tuple[Window, list[Window]]:
    """A small canvas, and a place on it for each window."""
    if len(windows) == 1:
        return alone(windows[0])
    packings = (_pack(windows, order) for order in ("area", "height"))
    return min(packings, key=lambda packed: packed[0].area)


def alone(window: Window) -> tuple[Window, list[Window]]:
    """The same for one window of any width."""
    place = Window(0, 0, window.width, window.height)
    return place.snapped(4 if place.area > 100 else 2), [place]


def _pack(windows: Sequence[Window], order: str) -> tuple[Window, list[Window]]:
    """Largest `order` first, each window takes the first gap that holds it, from the top left."""
    free = [2**_CANVAS_WIDTH - 1] * sum(window.height for window in windows)  # A bit per cell.
    places = list(windows)
    for index in sorted(range(len(windows)), key=lambda index: -getattr(windows[index], order)):
        across, down = windows[index].width, windows[index].height
        top = 0
        while not (starts := _run_starts(reduce(and_, free[top : top + down]), across)):
            top += 1
        left = (starts & -starts).bit_length() - 1
        for row in range(top, top + down):
            free[row] ^= (2**across - 1) << left
        places[index] = Window(left, top, left + across, top + down)
    height = max(place.bottom for place in places)
    return Window(0, 0, _CANVAS_WIDTH, -(-height // _CANVAS_STEP) * _CANVAS_STEP), places


def _run_starts(bits: int, length: int) -> int:
    """The bits that begin a run of so many set bits."""
    for _ in range(length - 1):
        bits &= bits >> 1
    return bits

"""Covering marked cells with rectangles, and packing those onto pages for the detector.

Everything here is in cells. The runtime sets itself up anew for each shape of image, and is
fastest on a fixed one, so pages are all alike.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from skysift.arrays import Flags, Ints
from skysift.geometry.windows import Window
from skysift.models.networks import PAGE, SIZE_STEP

_SIDE = PAGE // SIZE_STEP


class Layout(NamedTuple):
    """Where some windows lie on one image, and the parts of it that are each shown apart."""

    places: list[Window]
    pages: list[Window]

    @property
    def canvas(self) -> Window:
        return self.pages[0]._replace(bottom=self.pages[-1].bottom)

    @property
    def area(self) -> int:
        return sum(page.area for page in self.pages)


def cover(marked: Flags, seen: Callable[[Window], Window]) -> list[Window]:
    """Rectangles that do not overlap and hold every marked cell.

    `seen` gives a rectangle with its context. Those are small in all, and each fits on a page.
    """
    return _cover(marked, Window(0, 0, marked.shape[1], marked.shape[0]), seen)[1]


def _cover(
    marked: Flags, window: Window, seen: Callable[[Window], Window]
) -> tuple[float, list[Window]]:
    part = marked[window.top : window.bottom, window.left : window.right]
    rows, columns = part.sum(axis=1), part.sum(axis=0)
    (ys,), (xs,) = rows.nonzero(), columns.nonzero()
    if not len(ys):
        return 0, []
    tight = Window(int(xs[0]), int(ys[0]), int(xs[-1]) + 1, int(ys[-1]) + 1)
    rows, columns = rows[tight.top : tight.bottom], columns[tight.left : tight.right]
    tight = tight.shifted(window.left, window.top)
    shown = seen(tight)
    whole = shown.area if max(shown.width, shown.height) <= _SIDE else np.inf
    # A cut adds two margins, which the unmarked cells must be able to pay for.
    if tight.area - rows.sum() <= 2 * (min(tight.width, tight.height) + 2):
        if whole < np.inf:
            return whole, [tight]
        is_row = shown.height > shown.width
        row = column = _even_cut(tight.height if is_row else tight.width)
    else:
        (row_cost, row), (column_cost, column) = _thinnest(rows), _thinnest(columns)
        is_row = (row_cost, tight.width) < (column_cost, tight.height)
    if is_row:
        halves = tight._replace(bottom=tight.top + row), tight._replace(top=tight.top + row)
    else:
        halves = tight._replace(right=tight.left + column), tight._replace(left=tight.left + column)
    (first_cost, first), (second_cost, second) = (_cover(marked, half, seen) for half in halves)
    if first_cost + second_cost < whole:
        return first_cost + second_cost, first + second
    return whole, [tight]


def _even_cut(length: int) -> int:
    """Where to cut a full rectangle, so that it falls into the fewest that fit."""
    parts = -(-length // (_SIDE - 4))
    return length * (parts // 2) // parts


def _thinnest(counts: Ints) -> tuple[float, int]:
    """Where to cut: through few marked cells, and near the middle rather than an end."""
    if len(counts) < 2:
        return np.inf, 0
    places = np.arange(1, len(counts))
    costs = (np.minimum(counts[:-1], counts[1:]) + 0.1) / np.minimum(places, len(counts) - places)
    best = int(costs.argmin())
    return float(costs[best]), best + 1


def alone(window: Window) -> Layout:
    """One page for one window of any size."""
    place = Window(0, 0, window.width, window.height)
    return Layout([place], [place.snapped(4 if place.area > 100 else 2)])


def pack(windows: Sequence[Window]) -> Layout:
    """Few pages, one below another. The last has half the side, if that is enough."""
    places, pages = min((_pack(windows, order, _SIDE) for order in ("area", "height")), key=_bulk)
    top = pages[-1].top
    last = [number for number, place in enumerate(places) if place.top >= top]
    if all(max(places[n].width, places[n].height) <= _SIDE // 2 for n in last):
        smaller = _pack([places[number] for number in last], "area", _SIDE // 2)
        if len(smaller.pages) == 1:
            pages[-1] = smaller.pages[0].shifted(0, top)
            for number, place in zip(last, smaller.places, strict=True):
                places[number] = place.shifted(0, top)
    return Layout(places, pages)


def _bulk(layout: Layout) -> tuple[int, int]:
    top = layout.pages[-1].top
    return top, sum(place.area for place in layout.places if place.top >= top)


def _pack(windows: Sequence[Window], order: str, side: int) -> Layout:
    """Largest `order` first, each window takes the first gap that holds it, from the top left."""
    places, pages = list(windows), list[Window]()
    free: list[int] = []  # A bit for each cell, and a row that is never free after each page.
    for number in sorted(range(len(windows)), key=lambda number: -getattr(windows[number], order)):
        across, down = windows[number].width, windows[number].height
        for top in range(len(free) + 1):
            if top == len(free):
                free += [2**side - 1] * side + [0]
                pages.append(Window(0, 0, side, side).shifted(0, side * len(pages)))
            if free[top].bit_count() >= across and (
                starts := _run_starts(reduce(and_, free[top : top + down]), across)
            ):
                break
        left = (starts & -starts).bit_length() - 1
        for row in range(top, top + down):
            free[row] ^= (2**across - 1) << left
        top -= top // (side + 1)
        places[number] = Window(left, top, left + across, top + down)
    return Layout(places, pages)


def _run_starts(bits: int, length: int) -> int:
    """The bits that begin a run of so many set bits."""
    for _ in range(length - 1):
        bits &= bits >> 1
    return bits

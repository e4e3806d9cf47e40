"""Cutting marked ground into regions of any shape, and fitting those together on pages.

Everything here is in cells. The runtime sets itself up anew for each shape of image, and is
fastest on a fixed one, so pages are all alike.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from skysift.arrays import Array, Flags
from skysift.geometry.windows import Window
from skysift.models.networks import MARGIN, PAGE, SIZE_STEP

REACH = MARGIN // SIZE_STEP
"""The most context that a marked cell needs."""

_SIDE = PAGE // SIZE_STEP
_ROW = _SIDE + 1  # In bits: the last is never free, and nor is a row after each page.
_FREE_PAGE = sum(2**_SIDE - 1 << _ROW * row for row in range(_SIDE))


class Region(NamedTuple):
    """Some connected ground. Both masks have the window's shape."""

    window: Window
    shown: Flags
    marked: Flags
    """The part of it that it answers for; the rest is context."""


class Layout(NamedTuple):
    """Where some windows lie on one image, and the parts of it that are each shown apart."""

    places: list[Window]
    pages: list[Window]

    @property
    def canvas(self) -> Window:
        return self.pages[0]._replace(bottom=self.pages[-1].bottom)


def grown(cells: Array, reach: int) -> Array:
    """Each cell takes the highest value within `reach` of it."""
    values = cells.view(np.uint8) if cells.dtype == bool else cells
    return cv2.dilate(values, np.ones((2 * reach + 1,) * 2, np.uint8)).view(cells.dtype)


def regions_of(marked: Flags, context: Flags, left: int = 0, top: int = 0) -> Iterator[Region]:
    """Regions that each fit on a page, and between them answer for every marked cell once.

    Each shows the `context` within `REACH` of its marks. The masks start at `left` and `top`.
    """
    shown = marked | (context & grown(marked, REACH))
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(shown.view(np.uint8), connectivity=4)
    for number, (x, y, across, down, _) in enumerate(boxes.tolist()[1:], 1):
        place = np.s_[y : y + down, x : x + across]
        part = numbers[place] == number
        own = marked[place] & part
        if max(across, down) > _SIDE:
            for half in _halves(own, part) if down > across else _halves(own.T, part.T).mT:
                yield from regions_of(np.ascontiguousarray(half), part, left + x, top + y)
        elif own.any():
            yield Region(Window(0, 0, across, down).shifted(left + x, top + y), part, own)


def _halves(marked: Flags, shown: Flags) -> Flags:
    """(2, h, w) the marks above and below a cut that leaves few parts, and crosses few marks."""
    rows = np.flatnonzero(marked.any(axis=1))
    if not len(rows):
        return np.zeros((0, *marked.shape), bool)
    cuts, room = np.arange(rows[0] + 1, rows[-1] + 1), _SIDE - REACH
    parts = np.ceil(cuts / room) + np.ceil((len(marked) - cuts) / room)
    crossed = (marked[cuts] & marked[cuts - 1]).sum(axis=1)
    cut = cuts[(2 * parts + crossed + shown[cuts].sum(axis=1) / 4).argmin()]
    above = (np.arange(len(marked)) < cut)[:, None]
    return np.stack([marked & above, marked & ~above])


def alone(window: Window) -> Layout:
    """One page for one window of any size."""
    place = Window(0, 0, window.width, window.height)
    return Layout([place], [place.snapped(4 if place.area > 100 else 2)])


def pack(regions: Sequence[Region]) -> Layout:
    """Few pages, one below another. The last has half the height, if that is enough.

    Largest first, each region takes the first gap that holds it. Their windows may overlap.
    """
    cells = [np.nonzero(region.shown) for region in regions]
    places, count, free = [region.window for region in regions], 0, 0
    for number in sorted(range(len(regions)), key=lambda number: -places[number].area):
        rows, columns = cells[number]
        bits = (rows * _ROW + columns).tolist()
        while not (starts := _starts(free, bits)):
            free |= _FREE_PAGE << count * _ROW * _ROW
            count += 1
        start = (starts & -starts).bit_length() - 1
        free ^= sum(1 << bit for bit in bits) << start
        top, left = divmod(start, _ROW)
        size = Window(0, 0, places[number].width, places[number].height)
        places[number] = size.shifted(left, top - top // _ROW)
    pages = [Window(0, 0, _SIDE, _SIDE).shifted(0, _SIDE * page) for page in range(count)]
    if max(place.bottom for place in places) <= (middle := pages[-1].top + _SIDE // 2):
        pages[-1] = pages[-1]._replace(bottom=middle)
    return Layout(places, pages)


def _starts(free: int, bits: Sequence[int]) -> int:
    """A bit for each place from which all of those are free."""
    starts = -1
    for bit in bits:
        starts &= free >> bit
    return starts

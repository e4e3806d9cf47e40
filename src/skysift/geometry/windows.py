"""Upright rectangles of whole pixels."""

from collections.abc import Iterator
from typing import NamedTuple


class Window(NamedTuple):
    """The pixels from `left` and `top` up to, and not including, `right` and `bottom`."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return max(self.right - self.left, 0)

    @property
    def height(self) -> int:
        return max(self.bottom - self.top, 0)

    @property
    def area(self) -> int:
        return self.width * self.height

    def __and__(self, other: Window) -> Window:
        return Window(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        )

    def grown(self, margin: int) -> Window:
        left, top, right, bottom = self
        return Window(left - margin, top - margin, right + margin, bottom + margin)

    def shifted(self, x: int, y: int) -> Window:
        return Window(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def scaled(self, factor: int) -> Window:
        left, top, right, bottom = self
        return Window(left * factor, top * factor, right * factor, bottom * factor)

    def reduced(self, factor: int) -> Window:
        """The cells of side `factor` that this window touches."""
        left, top, right, bottom = self
        return Window(left // factor, top // factor, -(-right // factor), -(-bottom // factor))

    def snapped(self, step: int) -> Window:
        """Grown outwards to multiples of `step`."""
        return self.reduced(step).scaled(step)

    def within(self, outer: Window) -> tuple[slice, slice]:
        """The rows and columns of this window in an array that holds `outer`."""
        top, left = self.top - outer.top, self.left - outer.left
        return slice(top, top + self.height), slice(left, left + self.width)

    def tiles(self, side: int) -> Iterator[Window]:
        """The squares of a grid anchored at (0, 0) that this window touches, row by row."""
        cells = self.reduced(side) if self.area else Window(0, 0, 0, 0)
        for row in range(cells.top, cells.bottom):
            for column in range(cells.left, cells.right):
                yield Window(column * side, row * side, (column + 1) * side, (row + 1) * side)

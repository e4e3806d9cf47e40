"""One search of one scene: what is wanted, and the blocks that the work falls into.

Each level of the scene's pyramid answers for a band of object sizes. The bands overlap, so an
object too large for the margin at one level is whole at the next.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from skysift.arrays import Flags, Floats
from skysift.geometry.windows import Window
from skysift.models.card import Card
from skysift.models.networks import BLOCK, MARGIN, Networks
from skysift.scenes.cache import ChunkCache
from skysift.scenes.scene import LEVEL_STEP, Scene

LEVELS = 3
LONGEST_AT_A_LEVEL = 384
_SWATH = 6
_SHORTEST_AT_LEVEL_1 = 2 * MARGIN


class Block(NamedTuple):
    level: int
    row: int
    column: int

    @property
    def window(self) -> Window:
        return Window(self.column, self.row, self.column + 1, self.row + 1).scaled(BLOCK)


@dataclass(frozen=True)
class Search:
    """A block's candidates are a pure function of this and the block."""

    scene: Scene
    card: Card
    networks: Networks
    classes: Sequence[int]
    thresholds: Floats
    """(all classes,) An unwanted class still competes for a box, so it has a threshold too."""
    screen: bool = True
    gsd_m: float | None = None
    """Of level 0."""
    area: shapely.Geometry | None = None
    """In level-0 pixels."""
    marks: ChunkCache = field(default_factory=lambda: ChunkCache(16 * 2**20))

    @cached_property
    def screened(self) -> bool:
        return self.screen and self.card.can_screen(self.classes)

    @property
    def levels(self) -> int:
        return 1 if self.card.networks.windows == "whole" else LEVELS

    def band(self, level: int) -> tuple[float, float]:
        """The lengths, in level-0 pixels, of the objects that a level answers for."""
        shortest = _SHORTEST_AT_LEVEL_1 * LEVEL_STEP ** (level - 1) if level else 0
        last = level == self.levels - 1
        return shortest, np.inf if last else LONGEST_AT_A_LEVEL * LEVEL_STEP**level

    def classes_at(self, level: int) -> Flags:
        """(all classes,) Which can be so large here that they need this level."""
        if self.gsd_m is None or level == 0:
            return np.ones(len(self.card.classes), bool)
        longest_m = np.array([entry.longest_m or np.inf for entry in self.card.classes])
        return np.asarray(longest_m / self.gsd_m > self.band(level - 1)[1])

    @cached_property
    def needed_levels(self) -> list[int]:
        """Level 0, and those for wanted objects that can be too large for the level below."""
        side = max(self.scene.width, self.scene.height)
        return [0] + [
            level
            for level in range(1, self.levels)
            if side > self.band(level - 1)[1] and self.classes_at(level)[self.classes].any()
        ]

    def blocks(self) -> Iterator[Block]:
        """Level by level, in swaths narrow enough for the cache to hold what neighbours share."""
        for level in self.needed_levels:
            grid = self.scene.extent(level).reduced(BLOCK)
            for left in range(0, grid.width, _SWATH):
                for row in range(grid.height):
                    columns = range(left, min(left + _SWATH, grid.width))
                    yield from (Block(level, row, column) for column in columns)

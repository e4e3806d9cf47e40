"""Joining what a scene's blocks returned into its objects, a row of blocks at a time.

Suppression is local, so a piece of ground is settled by the few blocks that reach it.
"""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import shapely

from skysift.arrays import Array, Flags, Floats
from skysift.geometry.candidates import Candidates
from skysift.geometry.suppression import survivors
from skysift.models.networks import BLOCK
from skysift.pipeline import fuzzy
from skysift.pipeline.blocks import Outcome, search_block
from skysift.pipeline.screening import CELL
from skysift.pipeline.search import Block, Search
from skysift.threads import in_order

_PIECE = np.array([8 * BLOCK, BLOCK])
"""The width and height of the ground that is settled at once."""

_LONG_ENOUGH_FOR_PARTS = 160


@dataclass(frozen=True)
class Findings:
    """A scene's objects in level-0 pixels, from the top down, and the `Ground` of its cells."""

    objects: Candidates
    ground: Array


def search_scene(search: Search, pool: Executor, advance: Callable[[float], None]) -> Findings:
    """Search one scene in memory, telling `advance` each share of it as it is done."""
    blocks = list(search.blocks())
    outcomes = {}
    with closing(in_order(pool, partial(search_block, search), blocks, ahead=32)) as done:
        for outcome in done:
            outcomes[outcome.block] = outcome
            advance(1 / len(blocks))
    joining = Joining(search, outcomes)
    return Findings(Candidates.joined(joining.rows(search.thresholds)), joining.ground)


class Joining:
    """The outcomes of all of a search's blocks. They may lie on disk: few are held at once."""

    def __init__(self, search: Search, outcomes: Mapping[Block, Outcome]) -> None:
        self._search, self._outcome = search, lru_cache(maxsize=32)(outcomes.__getitem__)
        cells = search.scene.extent().reduced(CELL)
        self.ground = np.zeros((cells.height, cells.width), np.uint8)
        self.histogram = np.zeros(len(fuzzy.SCORES), int)
        """Of the scores of all candidates, whatever their class."""
        self._blocks, reaches = [], []
        self._owners: dict[int, dict[int, list[Block]]] = {}
        for block in search.blocks():
            outcome = self._outcome(block)
            if block.level == 0:
                self.ground[(block.window.reduced(CELL) & cells).within(cells)] = outcome.ground
            if len(found := outcome.candidates):
                self.histogram += fuzzy.histogram_of(found.scores)
                self._blocks.append(block)
                reaches.append(_around(found))
                pieces = _pieces(found)
                (left, top), (right, bottom) = pieces.min(axis=0), pieces.max(axis=0)
                for row in range(top, bottom + 1):
                    for column in range(left, right + 1):
                        self._owners.setdefault(row, {}).setdefault(column, []).append(block)
        self._reaches = np.reshape(reaches, (-1, 4))

    def rows(self, thresholds: Floats) -> Iterator[Candidates]:
        """The objects that reach their class's threshold, in strips from the top down."""
        for row, columns in sorted(self._owners.items()):
            found = Candidates.joined(self._piece(row, column, thresholds) for column in columns)
            x, y = found.boxes[:, :2].T
            yield found[np.lexsort((found.labels, x, y.round(1)))]

    def _piece(self, row: int, column: int, thresholds: Floats) -> Candidates:
        def within(found: Candidates) -> Flags:
            return np.asarray((_pieces(found) == (column, row)).all(axis=1))

        if len(self._owners) == 1 and len(self._owners[row]) == 1:
            found = Candidates.joined(self._outcome(block).candidates for block in self._blocks)
        elif len(own := self._chosen(self._owners[row][column], within)):
            bounds = _around(own)
            near = [self._blocks[n] for n in np.flatnonzero(_meeting(self._reaches, bounds))]
            found = self._chosen(near, lambda some: _meeting(_reach(some), bounds))
        else:
            return own
        found = found[found.scores >= thresholds[found.labels]]
        wanted = within(found) & np.isin(found.labels, self._search.classes)
        # Piers lie within harbours, but what lies within a large plane is its tail or a wing.
        fronted = np.array([entry.fronted for entry in self._search.card.classes])
        solid = fronted[found.labels] & (found.boxes[:, 2:4].max(axis=1) > _LONG_ENOUGH_FOR_PARTS)
        found = found[survivors(found, wanted, solid)]
        if self._search.area is None:
            return found
        shapely.prepare(self._search.area)
        return found[shapely.intersects_xy(self._search.area, found.boxes[:, :2])]

    def _chosen(self, blocks: list[Block], choose: Callable[[Candidates], Flags]) -> Candidates:
        parts = (self._outcome(block).candidates for block in blocks)
        return Candidates.joined(part[choose(part)] for part in parts)


def _pieces(found: Candidates) -> Array:
    """(N, 2) the column and row of the piece that holds each centre, rounded as for sorting."""
    return np.asarray(np.maximum(found.boxes[:, :2].round(1) // _PIECE, 0), int)


def _reach(found: Candidates) -> Floats:
    """(N, 4) bounds that hold each box, however it is turned."""
    centres, radii = found.boxes[:, :2], np.hypot(found.boxes[:, 2:3], found.boxes[:, 3:4]) / 2
    return np.hstack([centres - radii, centres + radii])


def _around(found: Candidates) -> Floats:
    reach = _reach(found)
    return np.concatenate([reach[:, :2].min(axis=0), reach[:, 2:].max(axis=0)])


def _meeting(many: Floats, one: Floats) -> Flags:
    return np.asarray(((many[:, :2] <= one[2:]) & (many[:, 2:] >= one[:2])).all(axis=1))

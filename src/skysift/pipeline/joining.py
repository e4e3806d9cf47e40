"""Running a scene's blocks and joining what they return."""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely

from skysift.arrays import Array
from skysift.geometry.candidates import Candidates
from skysift.geometry.suppression import survivors
from skysift.pipeline.blocks import search_block
from skysift.pipeline.screening import CELL
from skysift.pipeline.search import Search
from skysift.threads import in_order


@dataclass(frozen=True)
class Findings:
    """A scene's objects in level-0 pixels, from the top down, and the `Ground` of its cells."""

    objects: Candidates
    ground: Array


def search_scene(search: Search, pool: Executor, advance: Callable[[float], None]) -> Findings:
    """Search every block on `pool`, telling `advance` each share of the scene as it is done."""
    blocks = list(search.blocks())
    cells = search.scene.extent().reduced(CELL)
    ground = np.zeros((cells.height, cells.width), np.uint8)
    parts = []
    with closing(in_order(pool, partial(search_block, search), blocks, ahead=32)) as outcomes:
        for outcome in outcomes:
            parts.append(outcome.candidates)
            if outcome.block.level == 0:
                ground[(outcome.block.window.reduced(CELL) & cells).within(cells)] = outcome.ground
            advance(1 / len(blocks))
    found = Candidates.joined(parts)
    found = found[survivors(found) & np.isin(found.labels, search.classes)]
    if search.area is not None:
        shapely.prepare(search.area)
        found = found[shapely.intersects_xy(search.area, found.boxes[:, :2])]
    x, y = found.boxes[:, :2].T
    return Findings(found[np.lexsort((found.labels, x, y.round(1)))], ground)

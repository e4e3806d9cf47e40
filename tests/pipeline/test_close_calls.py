"""A broad class is first shown with little context, and its close calls again with all of it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from skysift.pipeline.joining import search_scene
from skysift.pipeline.search import Search
from skysift.scenes.prepare import Reading, describe
from tests.painting import CARD, TANK, ColourReader, paint

TANKS = [(TANK, x, y, 50, 50, 0) for x, y in ((300, 200), (1530, 800), (900, 1300))]


class Wavering(ColourReader):
    """Gives one score in each block's first look, and another in a second one."""

    def __init__(self, first, second):
        super().__init__()
        self.first, self.second, self.second_looks = first, second, 0

    def detect(self, pixels, thresholds, pages=()):
        found, cells = super().detect(pixels, thresholds, pages)
        is_second = thresholds[TANK] == 0.4
        self.second_looks += is_second
        found.scores[:] = self.second if is_second else self.first
        kept = found.scores >= thresholds[found.labels]
        return found[kept], cells[kept]


def searched(networks, objects=TANKS, *, broad=True, black_from=2400):
    card = replace(CARD, classes=[replace(entry, broad=broad) for entry in CARD.classes])
    pixels = paint(2400, 1500, objects)
    pixels[:, black_from:] = 0
    with describe(pixels, Reading()).scene() as scene, ThreadPoolExecutor(1) as pool:
        search = Search(scene, card, networks, [TANK], np.full(3, 0.4), gsd_m=0.5)
        object.__setattr__(search, "needed_levels", [0])
        return search_scene(search, pool, lambda _: None).objects


@pytest.mark.parametrize(
    ("first", "second", "scores"),
    [(0.3, 0.45, [0.45] * 3), (0.45, 0.3, []), (0.45, 0.42, [0.42] * 3)],
)
def test_the_second_look_decides_a_close_call(first, second, scores):
    found = searched(Wavering(first, second))
    assert found.scores.tolist() == scores
    assert found.boxes[:, :4] == pytest.approx(np.array(TANKS)[: len(scores), 1:5], abs=1)
    assert not found.cut.any()


@pytest.mark.parametrize(("first", "count"), [(0.6, 3), (0.2, 0)])
def test_a_clear_call_gets_no_second_look(first, count):
    networks = Wavering(first, 0.9)
    assert (len(searched(networks)), networks.second_looks) == (count, 0)


def test_a_broad_class_is_shown_with_less_ground():
    grid = [(TANK, x, y, 50, 50, 0) for x in range(100, 1500, 250) for y in range(100, 1500, 250)]
    tight, roomy = ColourReader(), ColourReader()
    assert len(searched(tight, grid)) == len(searched(roomy, grid, broad=False)) == 36
    assert tight.searched_px <= roomy.searched_px / 2


@pytest.mark.parametrize("broad", [False, True])
def test_an_object_that_ends_where_a_tile_has_no_data_is_cut(broad):
    found = searched(ColourReader(), [(TANK, 487, 240, 50, 50, 0)], broad=broad, black_from=512)
    assert found.cut.tolist() == [True]

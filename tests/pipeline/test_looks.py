"""The window policies of DFS and YOLOv2, behind the colour reader."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from skysift.models.design import Design
from skysift.pipeline.joining import search_scene
from skysift.pipeline.search import Search
from skysift.scenes.prepare import Reading, describe
from tests.painting import CARD, SHIP, ColourReader, paint


class Recorder(ColourReader):
    def __init__(self):
        super().__init__()
        self.shapes = []

    def detect(self, pixels, thresholds, pages=()):
        self.shapes.append(pixels.shape[:2])
        return super().detect(pixels, thresholds)


def searched(windows, pixels, screen=False):
    card, networks = replace(CARD, networks=Design(windows=windows)), Recorder()
    with describe(pixels, Reading()).scene() as scene, ThreadPoolExecutor(1) as pool:
        search = Search(scene, card, networks, [SHIP], np.full(3, 0.4), screen)
        return search_scene(search, pool, lambda _: None).objects.boxes[:, :4], networks.shapes


@pytest.mark.parametrize("screen", [False, True])
def test_sliding_windows_give_each_object_once_and_whole(screen):
    sizes = [(x, 288, 90, 20) for x in (288, 560, 1440, 1550)] + [(900, 500, 500, 60)]
    boxes, shapes = searched("sliding", paint(1800, 700, [(SHIP, *s, 0) for s in sizes]), screen)
    assert boxes[:4] == pytest.approx(np.array(sizes[:4]), abs=1)
    assert boxes[4] == pytest.approx(sizes[4], abs=6)  # Two of level 1's pixels.
    assert set(shapes) == {(416, 416)}


def test_sliding_windows_pass_over_screened_ground():
    pixels = paint(1500, 1500, [(SHIP, 100, 100, 60, 12, 0)])
    assert len(searched("sliding", pixels, screen=True)[1]) <= 3


def test_the_shrunk_scene_gives_boxes_in_the_scenes_own_pixels():
    sizes = [(300, 200, 200, 80), (1536, 400, 400, 100), (1990, 620, 120, 60)]
    boxes, shapes = searched("whole", paint(2080, 700, [(SHIP, *size, 0) for size in sizes]))
    assert boxes == pytest.approx(np.array(sizes), abs=6)
    assert set(shapes) == {(416, 416)}

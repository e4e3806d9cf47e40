"""A broad class is first shown with little context, and its close calls again with all of it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import rasterio

from skysift.pipeline.joining import search_scene
from skysift.pipeline.search import Search
from skysift.scenes.file_raster import FileRaster
from skysift.scenes.prepare import Reading, describe
from skysift.scenes.stretch import Stretch
from tests.painting import CARD, TANK, UTM, ColourReader, paint, write_raster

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


def searched(networks, objects=TANKS, *, broad=True, black_from=2401, cog=None):
    card = replace(CARD, classes=[replace(entry, broad=broad) for entry in CARD.classes])
    pixels = paint(2401, 1503, objects)
    pixels[:, black_from:] = 0
    if cog:
        with rasterio.open(write_raster(cog, pixels, tiled=True, **UTM), "r+") as dataset:
            dataset.build_overviews([2], rasterio.enums.Resampling.average)
    with describe(cog or pixels, Reading()).scene() as scene, ThreadPoolExecutor(1) as pool:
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


@pytest.mark.parametrize(("side", "count"), [(24, 1), (50, 0)])
def test_a_small_one_is_doubted_at_a_far_lower_score(side, count):
    assert len(searched(Wavering(0.12, 0.9), [(TANK, 300, 200, side, side, 0)])) == count


@pytest.mark.parametrize(("broad", "overviews"), [(False, False), (True, False), (True, True)])
def test_an_object_that_ends_where_a_tile_has_no_data_is_cut(broad, overviews, tmp_path):
    tank, cog = (TANK, 487, 240, 50, 50, 0), tmp_path / "scene.tif" if overviews else None
    found = searched(ColourReader(), [tank], broad=broad, black_from=512, cog=cog)
    assert found.cut.tolist() == [True]


@pytest.mark.parametrize(
    ("broad", "first", "corners"),
    [
        (True, 0.9, set()),
        (True, 0.45, {(1024, 512), (2048, 1024)}),
        (False, 0.9, {(512, 512), (1024, 512), (2048, 1024)}),
    ],
)
def test_only_the_tiles_under_close_calls_are_decoded(broad, first, corners, tmp_path, monkeypatch):
    decoded, read = set(), FileRaster.read

    def watched(raster, bounds, width, height):
        decoded.update([bounds[:2]] * (bounds[2] - bounds[0] == width))
        return read(raster, bounds, width, height)

    monkeypatch.setattr(FileRaster, "read", watched)
    monkeypatch.setattr("skysift.scenes.scene.Scene.stretch", Stretch())
    tanks = [(TANK, 1060, 800, 50, 50, 0), (TANK, 2301, 1401, 50, 50, 0)]
    found = searched(Wavering(first, 0.9), tanks, broad=broad, cog=tmp_path / "scene.tif")
    assert found.boxes[:, :4] == pytest.approx(np.array(tanks)[:, 1:5], abs=1.5)
    assert decoded == corners

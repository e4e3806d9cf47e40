import numpy as np
import pytest

import skysift
from skysift.models.networks import BLOCK
from tests.painting import CAR, SHIP, TANK, ColourReader, assert_found, paint


@pytest.mark.parametrize("screen", [True, False])
@pytest.mark.parametrize("corner", [True, False])
@pytest.mark.parametrize("slide", [-45, -30, -14, -7, -1, 0, 1, 7, 14, 30, 45])
def test_case_1_two_boats_stay_whole_across_a_seam(model, slide, corner, screen):
    x, y = BLOCK + slide, BLOCK + slide if corner else 100
    boats = [(SHIP, x, y - 7, 60, 12, 0), (SHIP, x, y + 7, 60, 12, 0)]
    found = model.detect(paint(BLOCK + 150, y + 150, boats), classes="ship", screen=screen)
    assert_found(found, boats, tolerance=0.01)
    assert not found.cut.any()


@pytest.mark.parametrize("x", [800, BLOCK - 500, BLOCK, BLOCK + 610])
def test_case_3_a_huge_ship_among_cars(model, x):
    cars = [(CAR, column, row, 16, 8, 0) for column in range(40, 2900, 93) for row in (100, 500)]
    found = model.detect(paint(3000, 600, [(SHIP, x, 300, 1300, 180, 0), *cars]))
    assert_found(found.filter("small car"), cars)
    assert_found(found.filter("ship"), [(SHIP, x, 300, 1300, 180, 0)], tolerance=9)


@pytest.mark.parametrize("screen", [True, False])
@pytest.mark.parametrize("length", [100, 126, 140, 250, 380, 400, 900, 1150, 1200, 2500])
def test_every_size_is_found_once_on_a_seam(model, length, screen):
    ship = [(SHIP, BLOCK + 20, 300, length, length / 6, 0)]
    found = model.detect(paint(3000, 600, ship), classes="ship", screen=screen)
    assert_found(found, ship, tolerance=max(3, length / 100))


def test_case_5_there_is_no_cap(model):
    cars = [(CAR, 20 + 20 * (n % 50), 20 + 14 * (n // 50), 16, 8, 0) for n in range(2000)]
    assert model.detect(paint(1024, 1024, cars)).counts() == {"small-car": 2000}


@pytest.fixture
def scattered():
    places = np.random.default_rng(0).permutation(np.mgrid[1:20, 1:12].reshape(2, -1).T)[:24]
    shapes = [(SHIP, 70, 14, 30), (CAR, 16, 8, 0), (TANK, 30, 30, 0)]
    return [(s[0], x, y, *s[1:]) for (x, y), s in zip(places * 170, shapes * 8, strict=True)]


def test_asking_for_a_class_filters_the_all_class_result(model, scattered):
    pixels = paint(3400, 2040, scattered)
    everything = model.detect(pixels)
    assert_found(everything, scattered)
    for name in model.classes:
        asked = model.detect(pixels, classes=[name])
        assert asked.corners_px == pytest.approx(everything.filter(name).corners_px, abs=1e-3)


def test_the_screen_saves_most_of_the_search(model, reader, scattered):
    found = model.detect(paint(3400, 2040, scattered), classes="ship")
    assert found.counts() == {"ship": 8}
    assert found.skipped > 0.9
    assert reader.searched_px < 0.25 * 3400 * 2040


def test_a_class_that_the_screener_cannot_see_is_searched_everywhere(model, reader, scattered):
    found = model.detect(paint(3400, 2040, scattered), classes="ship,small-car")
    assert (found.skipped, reader.screened_px) == (0, 0)


def test_the_number_of_workers_changes_nothing(model, scattered):
    one, many = (model.detect(paint(3400, 2040, scattered), workers=n) for n in (1, 8))
    assert np.array_equal(one.corners_px, many.corners_px)
    assert one.id.tolist() == many.id.tolist() == list(range(1, 25))


def test_objects_at_the_edge_or_at_no_data_are_cut(model):
    ships = [(SHIP, 10, 50, 60, 12, 0), (SHIP, 150, 100, 60, 12, 0), (SHIP, 290, 150, 60, 12, 0)]
    pixels = paint(400, 200, ships)
    pixels[:, 300:] = 0
    assert model.detect(pixels).cut.tolist() == [True, False, True]


class Deferring(ColourReader):
    """Each window takes the cell towards its nearer edge for the one that sees an object best."""

    def detect(self, pixels, thresholds, pages=()):
        found, cells = super().detect(pixels, thresholds)
        return found, cells + np.sign(cells - np.array(pixels.shape[1::-1]) / 2) * 8


def test_an_object_that_each_block_leaves_to_its_neighbour_is_found(model, monkeypatch):
    monkeypatch.setattr(skysift.Model, "networks", lambda *_, **__: Deferring())
    ships = [(SHIP, 1538, 100, 60, 12, 0)]
    assert_found(model.detect(paint(3000, 200, ships)), ships)

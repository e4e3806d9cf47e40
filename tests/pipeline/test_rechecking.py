"""An uncommon class's candidates are looked at again, each on a chip of its own."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from skysift.geometry.candidates import Candidates
from skysift.models.networks import CHIP
from skysift.pipeline import rechecking
from skysift.pipeline.joining import search_scene
from skysift.pipeline.search import Search
from skysift.scenes.prepare import Reading, describe
from tests.painting import CAR, CARD, SHIP, TANK, ColourReader, paint

SHIPS = [
    (SHIP, 300, 200, 40, 16, 30),
    (SHIP, 1530, 400, 120, 30, 100),
    (SHIP, 700, 600, 500, 90, 5),
]


class TwoMinded(ColourReader):
    """Gives one score in a block and another on a chip, where its boxes are `longer` times so."""

    def __init__(self, first, second, longer=1.0):
        super().__init__()
        self.first, self.second, self.longer, self.chips = first, second, longer, 0

    def detect(self, pixels, thresholds, pages=()):
        found, cells = super().detect(pixels, np.zeros(3), pages)
        on_chips = bool(pages) and pages[0].width == CHIP
        self.chips += len(pages) * on_chips
        found.scores[:] = self.second if on_chips else self.first
        found.boxes[:, 2] *= self.longer if on_chips else 1
        kept = found.scores >= thresholds[found.labels]
        return found[kept], cells[kept]


class Confused(TwoMinded):
    """Also takes each ship for a car, with a score of 0.5."""

    def detect(self, pixels, thresholds, pages=()):
        ships, cells = super().detect(pixels, thresholds, pages)
        cars = replace(ships, labels=ships.labels + CAR, scores=np.full(len(ships), 0.5))
        return Candidates.joined([ships, cars]), np.vstack([cells, cells])


class Divided(TwoMinded):
    """On a chip, also gives each box half as long again, at half the score."""

    def detect(self, pixels, thresholds, pages=()):
        found, cells = super().detect(pixels, thresholds, pages)
        if not pages:
            return found, cells
        longer = replace(found, boxes=found.boxes * [1, 1, 1.5, 1, 1], scores=found.scores / 2)
        return Candidates.joined([found, longer]), np.vstack([cells, cells])


def searched(networks, objects, classes=(SHIP, CAR, TANK), size=(2000, 900), collar=0):
    pixels = paint(*size, objects)
    pixels[:, :collar] = 0
    entries = [replace(entry, rechecked=entry.name != "small-car") for entry in CARD.classes]
    with describe(pixels, Reading()).scene() as scene, ThreadPoolExecutor(1) as pool:
        card = replace(CARD, classes=entries)
        search = Search(scene, card, networks, list(classes), np.full(3, 0.4), screen=False)
        return search_scene(search, pool, lambda _: None).objects


@pytest.mark.parametrize(
    ("first", "second", "scores"),
    [(0.32, 0.68, [0.5] * 3), (0.5, 0.2, []), (0.9, 0.05, [0.45] * 3), (0.25, 0.9, [])],
)
def test_the_mean_of_both_scores_decides_at_any_level_and_on_a_seam(first, second, scores):
    found = searched(TwoMinded(first, second), SHIPS)
    assert found.scores == pytest.approx(scores)
    errors = abs(found.boxes[:, :4] - np.array(SHIPS)[: len(scores), 1:5])
    assert (errors < np.array([[2], [2], [6]])[: len(scores)]).all()  # The last is at level 1.
    assert np.degrees(found.boxes[:, 4]) % 180 == pytest.approx([30, 100, 5][: len(scores)], abs=2)


@pytest.mark.parametrize("collar", [0, 200])
@pytest.mark.parametrize(("room", "cut"), [(62, True), (65, True), (72, False)])
def test_the_box_leans_to_the_surer_look_and_is_cut_if_it_then_meets_an_edge(collar, room, cut):
    ships = [(SHIP, 900, 100, 100, 30, 0), (SHIP, collar + room, 300, 100, 30, 0)]
    found = searched(TwoMinded(0.3, 0.9, longer=1.4), ships, collar=collar)
    assert found.boxes[1, :4] == pytest.approx([collar + room, 300, 130, 30], abs=1.5)
    assert found.cut.tolist() == [False, cut]


def test_the_boxes_on_a_chip_vote_by_the_squares_of_their_scores():
    found = searched(Divided(0.8, 0.8), [(SHIP, 300, 300, 100, 30, 0)])
    assert found.boxes[:, 2] == pytest.approx([100 + 50 * 0.2 / 2], abs=1)
    assert found.scores == pytest.approx([0.8])


def test_a_neighbour_on_the_chip_is_not_taken_for_the_candidate():
    moored = [(SHIP, 300, 200 + 24 * n, 80 - 10 * n, 16, 0) for n in range(3)]
    found = searched(TwoMinded(0.5, 0.7), moored)
    assert found.boxes[:, :4] == pytest.approx(np.array(moored)[:, 1:5], abs=1)


def test_a_round_object_keeps_its_upright_box():
    assert searched(TwoMinded(0.5, 0.7), [(TANK, 300, 200, 50, 46, 20)]).boxes[:, 4].tolist() == [0]


def test_no_chip_is_made_for_a_class_that_is_common_or_not_asked_for():
    networks = TwoMinded(0.5, 0.9)
    found = searched(networks, [(CAR, 99, 99, 20, 10, 0), *SHIPS], [CAR])
    assert (found.scores.tolist(), len(searched(networks, SHIPS, [CAR]))) == ([0.5], 0)
    assert networks.chips == 0


@pytest.mark.parametrize(("first", "second", "cars"), [(0.6, 0.25, 1), (0.35, 0.95, 0)])
def test_the_classes_asked_for_do_not_change_what_an_object_is_called(first, second, cars):
    for classes in ([CAR], [SHIP, CAR]):
        found = searched(Confused(first, second), SHIPS[:1], classes)
        assert np.count_nonzero(found.labels == CAR) == cars


def test_past_the_limit_of_chips_the_first_look_stands(monkeypatch):
    monkeypatch.setattr(rechecking, "_MOST_CHIPS", 2)
    fleet = [(SHIP, 50 + 100 * n, 99, 40, 16, 0) for n in range(3)]
    found = searched(TwoMinded(0.5, 0.9), fleet, size=(350, 200))
    assert sorted(found.scores) == pytest.approx([0.5, 0.7, 0.7])

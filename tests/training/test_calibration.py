from dataclasses import replace

import numpy as np

from skysift.geometry.boxes import corners_of
from skysift.metrics.matching import Matches, Truths
from skysift.models.card import Card, ClassCard
from skysift.training import calibration
from skysift.training.calibration import Trial, with_rechecks, with_screen, with_thresholds

CARD = Card([ClassCard("a")])


def trial(length=60.0, kept=0.2):
    """500 objects scored from 0.5 up with a saliency from 0.4 up, and false alarms under 0.3."""
    boxes = np.tile([50, 50, length, length, 0], (500, 1))
    truths = Truths(corners_of(boxes), np.zeros(500, int), np.zeros(500, bool))
    scores = np.append(np.linspace(0.5, 0.9, 500), np.linspace(0.05, 0.3, 500))
    found = np.append(np.arange(500), np.full(500, -1))
    matches = Matches(np.zeros(1000, int), scores, found, np.ones(1000, bool))
    saliency = np.append(np.linspace(0.4, 1, 500), np.zeros(500))
    ground = np.where(calibration._LEVELS < 0.001, 1, kept)[None]
    return Trial(matches, truths, (matches, truths), saliency, ground)


def test_the_threshold_lies_midway_between_false_and_true():
    assert with_thresholds(CARD, [trial()]).classes[0].threshold == 0.4


def test_the_screen_lies_surely_under_the_faintest_hundredth_of_the_objects():
    """Of 500, under 2 are that faint in 4% of samples, and under 3 in 12%: so the second."""
    faint = replace(trial(), saliency=np.arange(1, 1001) / 1000)
    assert with_screen(CARD, [faint]).classes[0].screen_threshold == 0.002
    assert with_screen(CARD, [trial()]).classes[0].screen_threshold == 0.35


def test_a_class_that_is_found_only_narrowly_is_not_screened():
    assert with_screen(Card([ClassCard("a", threshold=0.7)]), [trial()]).can_screen([0]) is False
    assert with_screen(Card([ClassCard("a", threshold=0.5)]), [trial()]).can_screen([0])


def test_a_class_that_is_rare_tiny_or_marked_everywhere_is_not_screened():
    rarely_found = Card([ClassCard("a", threshold=0.85)])
    assert with_screen(rarely_found, [trial()]).classes[0].screen_threshold is None
    assert with_screen(CARD, [trial(length=10)]).classes[0].screen_threshold is None
    assert with_screen(CARD, [trial(kept=0.8)]).classes[0].screen_threshold is None


def test_only_uncommon_classes_that_are_searched_everywhere_are_rechecked():
    card = Card([ClassCard("common"), ClassCard("screened", screen_threshold=0.2), ClassCard("c")])
    entries = with_rechecks(card, np.repeat([0, 1, 2], [92, 4, 4])).classes
    assert [entry.rechecked for entry in entries] == [False, False, True]

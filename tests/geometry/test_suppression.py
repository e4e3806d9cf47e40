from dataclasses import replace

import numpy as np
import shapely

from skysift.geometry.boxes import corners_of
from skysift.geometry.candidates import Candidates
from skysift.geometry.suppression import ANY_CLASS_IOU, SAME_CLASS_IOU, survivors


def candidates(*rows):
    """Rows are (x, y, along, across, angle, label, score)."""
    table = np.array(rows, float).reshape(-1, 7)
    return Candidates.seen(table[:, :5], table[:, 5].astype(int), table[:, 6])


def crowd(count):
    random = np.random.default_rng(1)
    side = 25 * np.sqrt(count)
    low, high = [0, 0, 20, 8, 0, 0, 0], [side, side, 50, 30, 3, 2, 1]
    table = random.uniform(low, high, (count, 7))
    return candidates(*table)


def test_case_2_parallel_diagonal_boxes_all_survive():
    step = 14 / np.sqrt(2)
    rows = [(n * step, -n * step, 100, 12, np.pi / 4, 0, 0.9 - n / 100) for n in range(10)]
    assert survivors(candidates(*rows)).all()


def test_case_4_one_box_under_two_classes_counts_once():
    both = candidates((50, 50, 30, 12, 0, 0, 0.6), (50, 50, 30, 12, 0, 1, 0.5))
    assert survivors(both).tolist() == [True, False]


def test_case_4_a_ship_inside_a_harbour_stays():
    both = candidates((50, 50, 300, 120, 0, 0, 0.9), (50, 50, 60, 12, 0, 1, 0.5))
    assert survivors(both).all()


def test_case_6_a_large_crowd_agrees_with_brute_force():
    found = crowd(100_000)
    stays = survivors(found)
    polygons = shapely.polygons(corners_of(found.boxes))
    for row in range(0, len(found), 400):
        near = np.flatnonzero(np.hypot(*(found.boxes[:, :2] - found.boxes[row, :2]).T) < 60)
        shared = shapely.area(shapely.intersection(polygons[near], polygons[row]))
        overlap = shared / (shapely.area(polygons[near]) + polygons[row].area - shared)
        limit = np.where(found.labels[near] == found.labels[row], SAME_CLASS_IOU, ANY_CLASS_IOU)
        assert stays[row] == (
            not ((overlap > limit) & (found.scores[near] > found.scores[row])).any()
        )
    assert 0.5 < stays.mean() < 0.95


def test_the_order_does_not_matter_even_with_tied_scores():
    found = replace(crowd(2000), scores=np.full(2000, 0.5))
    order = np.random.default_rng(2).permutation(2000)
    assert (survivors(found)[order] == survivors(found[order])).all()


def test_a_fragment_yields_to_the_whole_object():
    both = candidates((0, 0, 1300, 180, 0, 0, 0.7), (500, 0, 250, 180, 0, 0, 0.8))
    assert survivors(replace(both, partial=np.array([False, True]))).tolist() == [True, False]


def test_a_tail_is_no_second_plane_but_a_doubtful_giant_swallows_nothing():
    tail, solid = (90, 0, 90, 110, 0, 0, 0.75), np.array([True, False])
    plane, giant = (candidates((0, 0, 260, 260, 0, 0, score), tail) for score in (0.7, 0.4))
    assert survivors(plane, solid=solid).tolist() == [True, False]
    assert survivors(plane).all()
    assert survivors(giant, solid=solid).all()


def test_no_candidates():
    assert survivors(candidates()).shape == (0,)

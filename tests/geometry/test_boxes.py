import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from skysift.geometry.boxes import boxes_of, corners_of, lengthwise, upright
from skysift.geometry.overlap import iou
from skysift.geometry.windows import Window

place, side = st.floats(-60, 60), st.floats(1, 120)
angle = st.floats(-3.1, 3.1) | st.sampled_from([0, np.pi / 2, np.pi / 4])
boxes = st.tuples(place, place, side, side, angle).map(lambda row: np.array([row]))


def test_the_front_edge_comes_first_and_corners_run_clockwise():
    corners = corners_of(np.array([[100, 50, 40, 10, 0.0]]))
    assert corners.tolist() == [[[120, 45], [120, 55], [80, 55], [80, 45]]]


@given(boxes)
def test_corners_give_the_box_back_in_either_winding(box):
    corners = corners_of(box)
    assert boxes_of(corners) == pytest.approx(box, abs=1e-6)
    assert boxes_of(corners[:, [1, 0, 3, 2]]) == pytest.approx(box, abs=1e-6)


@given(boxes)
def test_lengthwise_is_the_same_rectangle(box):
    turned = lengthwise(box)
    assert turned[0, 2] >= turned[0, 3]
    assert iou(corners_of(box), corners_of(turned)) == pytest.approx(1)


def test_upright_turns_the_short_way():
    assert upright(np.array([[5, 6, 40, 10, 1.5]])).tolist() == [[5, 6, 10, 40, 0]]


@pytest.mark.parametrize("offset", [(0, 0), (500_000, 5_000_000)])
def test_case_7_known_overlaps(offset):
    box, square, turned = corners_of(
        np.array([[*offset, 60, 12, 0.6], [*offset, 9, 9, 0], [*offset, 9, 9, np.pi / 4]])
    )[:, None]
    assert iou(box, box) == pytest.approx(1, abs=1e-6)
    assert iou(square, turned) == pytest.approx(0.7071, abs=1e-4)


@given(boxes, boxes, st.floats(0, 0.4))
def test_overlap_agrees_with_shapely(first, second, skew):
    ours, theirs = corners_of(first), corners_of(second)
    theirs[0, 0] += skew * (theirs[0, 2] - theirs[0, 0])  # Labels need not be rectangles.
    a, b = shapely.Polygon(ours[0]), shapely.Polygon(theirs[0])
    shared = shapely.intersection(a, b, grid_size=1e-9).area
    assert iou(ours, theirs) == pytest.approx(shared / (a.area + b.area - shared), abs=1e-6)


def test_a_box_with_no_area_overlaps_nothing():
    flat, box = corners_of(np.array([[0, 0, 10, 0, 0.0], [0, 0, 10, 10, 0.0]]))[:, None]
    assert iou(flat, box) == iou(box, flat) == iou(flat, flat) == 0


@given(st.integers(-99, 99), st.integers(-99, 99), st.integers(0, 99), st.integers(0, 99))
def test_tiles_cover_a_window_once(left, top, width, height):
    window = Window(left, top, left + width, top + height)
    shares = [(tile & window).area for tile in window.tiles(32)]
    assert sum(shares) == window.area
    assert all(shares)

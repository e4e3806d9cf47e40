import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skysift.geometry.windows import Window
from skysift.pipeline.regions import cover, pack
from skysift.pipeline.screening import on_cells

blobs = st.lists(
    st.tuples(st.integers(0, 47), st.integers(0, 47), st.integers(1, 12), st.integers(1, 12)),
    min_size=1,
    max_size=30,
)


def layers(windows, outer):
    count = np.zeros((outer.height, outer.width), int)
    for window in windows:
        count[window.within(outer)] += 1
    return count


@given(blobs, st.integers(0, 2))
def test_regions_hold_every_mark_once_and_fit_on_a_page(blobs, margin):
    block = Window(0, 0, 48, 48)
    marked = layers([Window(x, y, x + w, y + h) & block for x, y, w, h in blobs], block) > 0
    regions = cover(marked, lambda region: region.grown(margin))
    assert (layers(regions, block) >= marked).all()
    assert layers(regions, block).max() == 1
    assert max(max(one.width, one.height) for one in regions) + 2 * margin <= 16


def test_the_marks_of_a_levels_longest_object_are_not_cut():
    marked = np.zeros((48, 48), bool)
    marked[10:23, 10:23] = True
    assert cover(marked, lambda region: region.grown(1)) == [Window(10, 10, 23, 23)]


@given(blobs)
def test_each_window_is_on_one_page_at_its_size_and_none_overlap(blobs):
    windows = [Window(x, y, x + w, y + h) for x, y, w, h in blobs]
    layout = pack(windows)
    assert [(p.width, p.height) for p in layout.places] == [(w.width, w.height) for w in windows]
    assert all(any(place & page == place for page in layout.pages) for place in layout.places)
    assert layers(layout.places, layout.canvas).max() == 1
    assert layers(layout.pages, layout.canvas).max() == 1


def test_a_few_small_windows_take_a_small_page():
    assert pack([Window(0, 0, 4, 4)] * 19).pages == [Window(0, 0, 16, 16), Window(0, 16, 8, 24)]


@given(st.integers(0, 63), st.integers(0, 63), st.sampled_from([2, 3]))
def test_a_salient_spot_marks_exactly_the_cells_that_it_touches(x, y, shrink):
    saliency = np.zeros((192 // shrink,) * 2)
    saliency[y, x] = 1
    touched = Window(x, y, x + 1, y + 1).scaled(8 * shrink).reduced(32)
    assert (on_cells(saliency, shrink) == layers([touched], Window(0, 0, 48, 48))).all()

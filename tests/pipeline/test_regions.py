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


@given(blobs)
def test_regions_hold_every_mark_once_and_fit_on_a_canvas(blobs):
    block = Window(0, 0, 48, 48)
    marked = layers([Window(x, y, x + w, y + h) & block for x, y, w, h in blobs], block) > 0
    regions = cover(marked, 1)
    assert (layers(regions, block) >= marked).all()
    assert layers(regions, block).max() == 1
    canvas, places = pack([region.grown(2) for region in regions])
    assert all(place & canvas == place for place in places)


@given(blobs)
def test_packed_windows_keep_their_size_and_do_not_overlap(blobs):
    windows = [Window(x, y, x + w, y + h) for x, y, w, h in blobs]
    canvas, places = pack(windows)
    assert [(p.width, p.height) for p in places] == [(w.width, w.height) for w in windows]
    assert layers(places, canvas).max() == 1
    assert layers(places, canvas).sum() == sum(window.area for window in windows)


@given(st.integers(0, 63), st.integers(0, 63), st.sampled_from([2, 3]))
def test_a_salient_spot_marks_exactly_the_cells_that_it_touches(x, y, shrink):
    saliency = np.zeros((192 // shrink,) * 2)
    saliency[y, x] = 1
    touched = Window(x, y, x + 1, y + 1).scaled(8 * shrink).reduced(32)
    assert (on_cells(saliency, shrink) == layers([touched], Window(0, 0, 48, 48))).all()

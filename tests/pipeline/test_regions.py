import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skysift.geometry.windows import Window
from skysift.pipeline.regions import Region, grown, pack, regions_of
from skysift.pipeline.screening import on_cells

BLOCK = Window(0, 0, 48, 48)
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


def marks_of(blobs):
    return layers([Window(x, y, x + w, y + h) & BLOCK for x, y, w, h in blobs], BLOCK) > 0


@given(blobs, st.integers(0, 2))
def test_regions_hold_every_mark_once_with_its_context_and_fit_on_a_page(blobs, margin):
    marked = marks_of(blobs)
    answered = np.zeros(marked.shape, int)
    for window, shown, own in regions_of(marked, grown(marked, margin)):
        assert max(window.width, window.height) <= 16
        ours, seen = np.zeros((2, *marked.shape), bool)
        ours[window.within(BLOCK)], seen[window.within(BLOCK)] = own, shown
        assert (seen >= grown(ours, margin)).all()
        answered += ours
    assert (answered == marked).all()


def test_the_marks_of_a_levels_longest_object_are_not_cut():
    marked = marks_of([(10, 10, 13, 13)])
    assert [one.window for one in regions_of(marked, grown(marked, 1))] == [Window(9, 9, 24, 24)]


@given(blobs)
def test_each_region_is_on_one_page_in_its_shape_and_none_overlap(blobs):
    regions = list(regions_of(marked := marks_of(blobs), marked))
    layout = pack(regions)
    count = layers([], layout.canvas)
    for region, place in zip(regions, layout.places, strict=True):
        assert any(place & page == place for page in layout.pages)
        count[place.within(layout.canvas)] += region.shown
    assert count.max() == 1
    assert layers(layout.pages, layout.canvas).max() == 1


def test_a_few_small_regions_take_half_a_page():
    full = np.ones((4, 4), bool)
    pages = pack([Region(Window(0, 0, 4, 4), full, full)] * 19).pages
    assert pages == [Window(0, 0, 16, 16), Window(0, 16, 16, 24)]


def test_a_region_lies_in_the_hollow_of_another():
    corner = np.tri(16, dtype=bool)
    regions = [Region(Window(0, 0, 16, 16), corner, corner)]
    regions += [Region(Window(0, 0, 7, 7), *np.ones((2, 7, 7), bool))]
    assert len(pack(regions).pages) == 1


@given(st.integers(0, 63), st.integers(0, 63), st.sampled_from([2, 3]))
def test_a_salient_spot_marks_exactly_the_cells_that_it_touches(x, y, shrink):
    saliency = np.zeros((192 // shrink,) * 2)
    saliency[y, x] = 1
    touched = Window(x, y, x + 1, y + 1).scaled(8 * shrink).reduced(32)
    assert (on_cells(saliency, shrink) == layers([touched], Window(0, 0, 48, 48))).all()

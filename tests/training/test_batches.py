from contextlib import closing
from dataclasses import replace

import geopandas
import numpy as np
import pytest
import shapely
import torch

from skysift.api.data import dataset_at
from skysift.formats.labels.reading import read_dataset
from skysift.geometry.boxes import corners_of, points_in
from skysift.geometry.windows import Window
from skysift.models.design import Design
from skysift.training.corpus import gather_corpus
from skysift.training.describing import card_of
from skysift.training.losses import detector_loss
from skysift.training.recipe import DETECTOR_SAMPLING
from skysift.training.sampling import Batch
from skysift.training.sites import SiteReader
from skysift.training.targets import assign, saliency_emphasis, saliency_truth
from tests.painting import COLOURS, GROUND, SHIP, TANK, UTM, paint, write_dota, write_raster

PLAIN = replace(DETECTOR_SAMPLING, vary=lambda pixels, _: pixels)


def corpus_of(folder, scenes, **options):
    return gather_corpus(read_dataset(write_dota(folder, scenes, **options), "train"), [])


def batch_of(boxes):
    count = len(boxes)
    zeros, patches = np.zeros(count, int), np.tile([0, 0, 512, 512], (count, 1))
    pixels = np.zeros((1, 512, 512, 3), np.uint8)
    rows, shown = np.array(boxes, float).reshape(-1, 5), pixels[..., 0] + 1
    return Batch(pixels, shown, rows, zeros, zeros > 0, zeros + 1, zeros, patches)


def test_case_27_labels_stay_on_their_objects_however_a_patch_is_cut(tmp_path):
    ships = [(SHIP, x, y, 120, 30, 35) for x in range(100, 900, 170) for y in range(100, 900, 170)]
    corpus = corpus_of(tmp_path, {"a": (900, 900, ships)})
    shares = np.array([[0.42, 0.3], [-0.42, -0.3], [0.42, -0.3], [0, 0.8], [0.6, 0]])
    agreed, cut = [], 0
    with closing(SiteReader(2**26)) as reader:
        sampler = corpus.sampler(corpus.learnt, reader, replace(PLAIN, coarse_share=0))
        assert np.array_equal(sampler.batch(3).pixels, sampler.batch(3).pixels)
        for batch in map(sampler.batch, range(4)):
            assert batch.boxes[:, 2] / batch.boxes[:, 3] == pytest.approx(4, abs=0.01)
            points = points_in(batch.boxes, shares)
            on = (
                (points >= batch.patches[:, None, :2]) & (points < batch.patches[:, None, 2:])
            ).all(2)
            rows, probes = np.nonzero(on)
            x, y = points[on].astype(int).T
            agreed += list((batch.pixels[batch.canvases[rows], y, x, 0] > 170) == (probes < 3))
            cut += (~on.all(axis=1)).sum()
    assert cut > 20
    assert np.mean(agreed) > 0.99


def test_pasted_objects_stand_alone_and_under_their_labels(tmp_path):
    corpus = corpus_of(tmp_path, {"a": (1500, 1500, [(SHIP, 750, 750, 44, 14, 35)])})
    with closing(SiteReader(2**26)) as reader:
        batch = corpus.sampler(corpus.learnt, reader, replace(PLAIN, pastes=9)).batch(0)
    pasted = (batch.patches == [0, 0, 512, 512]).all(axis=1)
    assert pasted.sum() > 9
    x, y = points_in(batch.boxes[pasted], np.array([[0.3, 0], [-0.3, 0], [0, 1.1]])).astype(int).T
    assert ((batch.pixels[batch.canvases[pasted], y, x, 0] > 170).T == [True, True, False]).all()


def test_tiles_are_joined_and_their_shared_objects_listed_once(tmp_path):
    tiles = {f"P1__128__{x}___0": (128, 128, [(SHIP, 128 - x, 60, 80, 16, 10)]) for x in (0, 128)}
    (site,) = corpus_of(tmp_path, tiles).learnt
    assert site.boxes[:, :4] == pytest.approx(np.array([[128, 60, 80, 16]]), abs=0.01)


def test_no_scene_is_both_learnt_and_held_back(tmp_path):
    tile = (64, 64, [(SHIP, 30, 30, 40, 10, 10)])
    corpus = corpus_of(tmp_path, {f"P{n}__64__{x}___0": tile for n in range(20) for x in (0, 32)})
    learnt, held = ({site.scene_name for site in part} for part in (corpus.learnt, corpus.held))
    assert (len(learnt), len(held), learnt & held) == (18, 2, set())


def test_upright_labels_teach_no_angle_and_no_front(tmp_path):
    corpus = corpus_of(tmp_path, {"a": (300, 300, [(SHIP, 150, 150, 80, 20, 0)])})
    assert (corpus.fronted.tolist(), corpus.unturned.tolist()) == ([False], [True])
    with closing(SiteReader(2**26)) as reader:
        boxes = corpus.sampler(corpus.learnt, reader, PLAIN).batch(0).boxes
    assert set(boxes[:, 4]) == {0}
    assert set((boxes[:, 2] / boxes[:, 3]).round(2)) == {0.25, 4}


def test_round_classes_have_no_angle(tmp_path):
    objects = [(SHIP, 50, 50, 60, 12, 30), (TANK, 150, 150, 40, 40, 10)]
    corpus = corpus_of(tmp_path, {"a": (200, 200, objects)}, names=("ship", "", "Storage_Tank"))
    assert (corpus.fronted.tolist(), corpus.unturned.tolist()) == ([False, False], [False, True])


def test_a_class_is_broad_if_most_of_its_objects_are_wide(tmp_path):
    objects = [(SHIP, 100, 50, 150, 20, 30), (TANK, 150, 150, 60, 60, 0)]
    corpus = corpus_of(tmp_path, {"a": (200, 200, objects)})
    assert [entry.broad for entry in card_of(corpus, Design()).classes] == [False, True]


CROWD = [(6 + 8.3 * (n % 60), 6 + 10 * (n // 60), 7, 5, n) for n in range(3000)]


@pytest.mark.parametrize("boxes", [[], [(99, 99, 40, 1, 0), (200, 200, 1, 1, 0)], CROWD])
def test_case_28_gradients_are_finite(boxes):
    outputs = [torch.randn(1, 11, side, side, requires_grad=True) for side in (64, 32)]
    detector_loss(outputs, batch_of(boxes), np.ones(1)).backward()
    assert all(output.grad.isfinite().all() and output.grad.any() for output in outputs)


def test_case_28_no_object_in_a_crowd_goes_untaught():
    chosen = assign(batch_of(CROWD), lambda rows: np.zeros((len(rows), 11)), [(64, 64), (32, 32)])
    assert len(set(chosen.objects)) == len(CROWD)
    assert len(set(chosen.cells)) == len(chosen.cells)


def test_case_28_flat_and_repeated_corners_are_kept(tmp_path):
    write_dota(tmp_path, {"a": (99, 99, [])})
    (tmp_path / "labelTxt/a.txt").write_text("9 9 50 9 50 9 9 9 ship 0\n5 5 5 5 5 5 5 5 ship 0\n")
    (site,) = gather_corpus(read_dataset(tmp_path, "train"), []).learnt
    assert sorted(site.boxes[:, 2:4].tolist()) == [[1, 1], [41, 1]]


def test_saliency_is_the_union_of_the_boxes():
    batch = batch_of([(100, 60, 72, 24, 0), (300, 300, 2, 2, 0)])
    truth = saliency_truth(batch, 2, 8)[0]
    assert truth[0, 6:9, 8:17].all()
    assert truth[0, 37, 37] == 1
    assert (truth[0].sum() < 50, truth[1].sum()) == (True, 0)
    emphasis = saliency_emphasis(batch, 2, 8)[0, 0]
    assert np.argwhere(emphasis > 1).tolist() == [[7, 12], [37, 37]]
    batch.shown[0, :, 96:] = 2
    assert saliency_truth(batch, 2, 8)[0, 0].any(axis=0).nonzero()[0].max() == 11


def test_case_30_one_raster_is_split_by_ground_with_nothing_shared(tmp_path):
    places = np.random.default_rng(0).uniform(30, [1170, 570], (80, 2))
    corpus = corpus_of(tmp_path, {"a": (1200, 600, [(SHIP, x, y, 40, 10, 30) for x, y in places])})
    (learnt,), (held,) = corpus.learnt, corpus.held
    assert len(learnt.labels) + len(held.labels) == 80
    assert 5 <= len(held.labels) == len(held.tiles[0].image.names) <= 16
    with closing(SiteReader(2**26)) as reader:
        seen = [
            reader.read(site, Window(0, 0, 1200, 600), 0).any(axis=2) for site in (learnt, held)
        ]
    assert (seen[0] ^ seen[1]).all()
    for site, own in zip((learnt, held), seen, strict=True):
        x, y = np.clip(corners_of(site.boxes), 0, [1199, 599]).astype(int).T
        assert own[y, x].all()


def test_case_31_ground_outside_the_area_is_not_taught(tmp_path, monkeypatch):
    ships = [(SHIP, 100, y, 40, 10, 30) for y in (100, 300, 500)]
    unlabelled = [(TANK, x, y, 60, 60, 0) for x in (260, 400) for y in range(50, 600, 100)]
    site = write_raster(tmp_path / "site.tif", paint(500, 600, ships + unlabelled), **UTM)
    outlines = corners_of(np.array([[*ship[1:5], 0.52] for ship in ships]))
    for name, corners in (
        ("labels", outlines),
        ("area", corners_of(np.array([[100, 300, 200, 600, 0.0]]))),
    ):
        polygons = shapely.polygons(corners * [0.5, -0.5] + [500_000, 5_000_000])
        geopandas.GeoSeries(polygons, crs=32633).to_file(tmp_path / f"{name}.gpkg")
    dataset = dataset_at(site, "train", tmp_path / "labels.gpkg", area=tmp_path / "area.gpkg")
    corpus = gather_corpus(dataset, [])
    with closing(SiteReader(2**26)) as reader:
        batches = map(corpus.sampler(corpus.learnt, reader, PLAIN).batch, range(3))
        brightest = np.max([batch.pixels.max(axis=(0, 1, 2)) for batch in batches], axis=0)
    assert brightest.tolist() == [COLOURS[SHIP][0], GROUND, GROUND]


@pytest.mark.parametrize(("length", "zoom"), [(8, 3), (50, 1), (640, 0.2)])
def test_the_scale_follows_the_size_of_the_labels(tmp_path, length, zoom):
    corpus = corpus_of(tmp_path, {"a": (700, 700, [(SHIP, 350, 350, length, length / 2, 20)])})
    assert corpus.zoom == zoom


def test_an_image_that_decodes_only_in_order_is_decoded_once(tmp_path):
    (site,) = corpus_of(tmp_path, {"a": (1100, 600, [(SHIP, 1000, 550, 40, 10, 30)])}).learnt
    with closing(SiteReader(cache_bytes=0)) as reader:
        reader.read(site, Window(0, 0, 9, 9), 0)
        (tmp_path / "images/a.png").unlink()
        assert tuple(reader.read(site, Window(1000, 550, 1001, 551), 0)[0, 0]) == COLOURS[SHIP]

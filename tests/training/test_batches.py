from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from skysift.formats.datasets import read_dataset
from skysift.geometry.boxes import points_in
from skysift.training import sampling
from skysift.training.corpus import gather_corpus
from skysift.training.losses import detector_loss
from skysift.training.recipe import DETECTOR_SAMPLING, sampler_of
from skysift.training.sampling import Batch
from skysift.training.sites import SiteReader
from skysift.training.targets import assign, saliency_truth
from tests.painting import SHIP, TANK, write_dota


def corpus_of(folder, scenes, **options):
    return gather_corpus(read_dataset(write_dota(folder, scenes, **options), "train"), [])


def batch_of(boxes):
    count = len(boxes)
    zeros, patches = np.zeros(count, int), np.tile([0, 0, 512, 512], (count, 1))
    pixels = np.zeros((1, 512, 512, 3), np.uint8)
    return Batch(pixels, np.array(boxes, float).reshape(-1, 5), zeros, zeros > 0, zeros, patches)


def test_case_27_labels_stay_on_their_objects_however_a_patch_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "vary", lambda pixels, _: pixels)
    ships = [(SHIP, x, y, 120, 30, 35) for x in range(100, 900, 170) for y in range(100, 900, 170)]
    corpus = corpus_of(tmp_path, {"a": (900, 900, ships)})
    shares = np.array([[0.42, 0.3], [-0.42, -0.3], [0.42, -0.3], [0, 0.8], [0.6, 0]])
    agreed, cut = [], 0
    with closing(SiteReader(2**26)) as reader:
        sampler = sampler_of(
            corpus, corpus.learnt, reader, replace(DETECTOR_SAMPLING, coarse_share=0)
        )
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


def test_tiles_are_joined_and_their_shared_objects_listed_once(tmp_path):
    tiles = {f"P1__128__{x}___0": (128, 128, [(SHIP, 128 - x, 60, 80, 16, 10)]) for x in (0, 128)}
    (site,) = corpus_of(tmp_path, tiles).learnt
    assert site.boxes[:, :4] == pytest.approx(np.array([[128, 60, 80, 16]]), abs=0.01)
    assert site.fronted.tolist() == [True]


def test_no_scene_is_both_learnt_and_held_back(tmp_path):
    tile = (64, 64, [(SHIP, 30, 30, 40, 10, 10)])
    corpus = corpus_of(tmp_path, {f"P{n}__64__{x}___0": tile for n in range(20) for x in (0, 32)})
    learnt, held = ({site.scene_name for site in part} for part in (corpus.learnt, corpus.held))
    assert (len(learnt), len(held), learnt & held) == (18, 2, set())


def test_upright_labels_teach_no_angle_and_no_front(tmp_path):
    corpus = corpus_of(tmp_path, {"a": (300, 300, [(SHIP, 150, 150, 80, 20, 0)])})
    assert (corpus.fronted.tolist(), corpus.unturned.tolist()) == ([False], [True])
    with closing(SiteReader(2**26)) as reader:
        boxes = sampler_of(corpus, corpus.learnt, reader, DETECTOR_SAMPLING).batch(0).boxes
    assert set(boxes[:, 4]) == {0}
    assert set((boxes[:, 2] / boxes[:, 3]).round(2)) == {0.25, 4}


def test_round_classes_have_no_angle(tmp_path):
    objects = [(SHIP, 50, 50, 60, 12, 30), (TANK, 150, 150, 40, 40, 10)]
    corpus = corpus_of(tmp_path, {"a": (200, 200, objects)}, names=("ship", "", "Storage_Tank"))
    assert (corpus.fronted.tolist(), corpus.unturned.tolist()) == ([True, False], [False, True])


CROWD = [(6 + 8.3 * (n % 60), 6 + 10 * (n // 60), 7, 5, n) for n in range(3000)]


@pytest.mark.parametrize("boxes", [[], [(99, 99, 40, 1, 0), (200, 200, 1, 1, 0)], CROWD])
def test_case_28_gradients_are_finite(boxes):
    outputs = [torch.randn(1, 11, side, side, requires_grad=True) for side in (64, 32)]
    detector_loss(outputs, batch_of(boxes), np.ones(1)).backward()
    assert all(output.grad.isfinite().all() and output.grad.any() for output in outputs)


def test_case_28_no_object_in_a_crowd_goes_untaught():
    chosen = assign(batch_of(CROWD), np.zeros((64 * 64 + 32 * 32, 11)), [(64, 64), (32, 32)])
    assert len(set(chosen.objects)) == len(CROWD)
    assert len(set(chosen.cells)) == len(chosen.cells)


def test_case_28_flat_and_repeated_corners_are_kept(tmp_path):
    write_dota(tmp_path, {"a": (99, 99, [])})
    (tmp_path / "labelTxt/a.txt").write_text("9 9 50 9 50 9 9 9 ship 0\n5 5 5 5 5 5 5 5 ship 0\n")
    (site,) = gather_corpus(read_dataset(tmp_path, "train"), []).learnt
    assert sorted(site.boxes[:, 2:4].tolist()) == [[1, 1], [1, 41]]


def test_saliency_is_the_union_of_the_boxes():
    batch = batch_of([(100, 60, 72, 24, 0), (300, 300, 2, 2, 0)])
    truth = saliency_truth(batch, 2, 8)[0]
    assert truth[0, 6:9, 8:17].all()
    assert truth[0, 37, 37] == 1
    assert (truth[0].sum() < 50, truth[1].sum()) == (True, 0)

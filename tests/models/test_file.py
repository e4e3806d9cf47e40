import json
import zipfile

import numpy as np
import pytest

import skysift
from skysift.errors import ModelError
from skysift.geometry.boxes import corners_of
from skysift.geometry.overlap import iou
from skysift.models import file
from skysift.models.cells import decode_cells, read_cells
from skysift.models.decoding import passing_cells
from skysift.reports.drawn_scene import draw_scene
from tests.painting import CARD, paint


def archive(path, **parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as made:
        for name, content in parts.items():
            made.writestr(name.replace("_", "."), content)
    return path


def test_a_card_of_format_1_opens_whole(tmp_path):
    entry = {"name": "ship", "threshold": 0.4, "screen_threshold": 0.1, "fronted": True}
    entry |= {"unturned": False, "typical_m": 10.0, "longest_m": 200.0}
    stored = {"format": 1, "classes": [entry], "gsd_range_m": [0.1, 0.7], "coarsest_m": 4.0}
    stored |= {"networks": {"detector": "adfcn"}, "int8_is_sound": True, "training": {"images": 9}}
    stored |= {"zoom": 1.0, "terms": "None", "scores": {"val": {"map": 0.5}}}
    card = skysift.load(archive(tmp_path / "m", card_json=json.dumps(stored))).card
    read = json.loads(card.to_json()) | {"networks": {"detector": card.networks.detector}}
    assert read["classes"][0].pop("broad") is False  # Such a model gives every class its context.
    assert read["classes"][0].pop("rechecked") is False
    assert read == stored | {"format": 2}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({}, "no card.json"),
        ({"card_json": "[1"}, "damaged card"),
        ({"card_json": '{"format": 1, "classes": [{"name": 3}]}'}, "damaged card"),
        ({"card_json": '{"format": 99}'}, "newer skysift"),
        (
            {"card_json": CARD.to_json(), "detector_int8_onnx": "x", "detector_float_onnx": "x"},
            "cannot run",
        ),
        ({"card_json": CARD.to_json(), "padding": bytes(2**21)}, "the limit"),
    ],
)
def test_a_bad_model_is_refused_by_name(tmp_path, monkeypatch, parts, message):
    monkeypatch.setattr(file, "MOST_BYTES", 2**20)
    with pytest.raises(ModelError, match=f"mine.*{message}"):
        skysift.detect(paint(64, 64), model=archive(tmp_path / "mine", **parts))


def test_a_cut_off_model(tmp_path):
    (tmp_path / "m").write_bytes(file.BUNDLED.read_bytes()[:100_000])
    with pytest.raises(ModelError, match="cut off"):
        skysift.load(tmp_path / "m")


def test_the_bundled_model_is_small_and_int8_agrees_with_float():
    assert file.BUNDLED.stat().st_size < 20e6
    pixels = draw_scene()[0]
    int8, float32 = (
        skysift.load(precision=p).detect(pixels, classes="plane") for p in ("int8", "f32")
    )
    first, second = (
        found.corners_px[found.corners_px[:, :, 0].mean(1).argsort()] for found in (int8, float32)
    )
    assert len(first) == len(second) == 6
    assert iou(first, second).min() > 0.8


def geometry(angle, once=1.0, twice=1.0):
    vectors = np.exp(1j * angle * np.array([1, 2, 4])) * [once, twice, 1]
    return np.array(
        [[0.5, -0.25, np.log(2), 0, *np.column_stack([vectors.real, vectors.imag]).ravel()]]
    )


@pytest.mark.parametrize("angle", np.radians(np.arange(0, 360, 15)))
def test_a_cell_decodes_to_its_box_at_every_heading(angle):
    box = decode_cells(geometry(angle), np.array([[100.0, 60.0]]), 8)
    assert corners_of(box) == pytest.approx(corners_of(np.array([[104, 58, 64, 32, angle]])))
    # With no front and no axis, as for a square, the sides' directions still hold.
    square = decode_cells(geometry(angle, 0, 0), np.zeros((1, 2)), 8)
    assert np.sin(2 * (square[0, 4] - angle)) == pytest.approx(0, abs=1e-9)


def test_cells_offer_their_best_class_and_neighbours_do_not_repeat_each_other():
    output = np.full((4, 6, 12), -9, np.float32)
    for column, offset, logits in [(1, 0.5, (2, 1)), (2, -0.5, (1, -9)), (4, 0, (-9, 0.1))]:
        output[1, column] = [offset, *geometry(0)[0, 1:], *logits]
    output = passing_cells(output, np.zeros(12))
    found, cells = read_cells(output, 8, np.array([0.5, 0.5]))
    assert (found.labels.tolist(), cells.tolist()) == ([0, 1], [[12, 12], [36, 12]])
    assert read_cells(output, 8, np.array([0.5, 0.6]))[0].labels.tolist() == [0]

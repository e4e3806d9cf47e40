import warnings
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

import skysift
from skysift.errors import OutputError, RasterError
from skysift.models.decoding import read_saliency
from skysift.models.design import Design
from skysift.models.file import write_model
from skysift.scenes.georeference import georeference_of
from tests.painting import CARD, SHIP, TANK, UTM, paint, write_raster

OBJECTS = [(SHIP, 1656, 216, 96, 48, 0), (TANK, 312, 96, 48, 48, 0)]
PIXELS = paint(1900, 410, OBJECTS)
NORTH_UP = UTM["transform"]
POINTS = [GroundControlPoint(y, x, *(NORTH_UP @ (x, y))) for x in (0, 1900) for y in (0, 410)]


def bright_centre(path, band):
    """On the map."""
    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as dataset:
        rows, columns = np.nonzero(dataset.read(band) > 0.5)
        return georeference_of(dataset).to_map(np.array([columns.mean(), rows.mean()]) + 0.5)


@pytest.fixture
def screen(run, model, tmp_path):
    write_raster(tmp_path / "port.tif", PIXELS, **UTM)
    return lambda *words: run("screen", *words, "--model", model.file.path)


@pytest.mark.parametrize(
    ("model", "spot", "shape", "ship", "tank"),
    [
        (2, 16, (26, 119), np.s_[12:15, 100:107], np.s_[4:8, 18:21]),
        (3, 24, (18, 80), np.s_[8:10, 67:71], np.s_[3:5, 12:14]),
    ],
    indirect=["model"],
)
def test_each_class_asked_for_is_a_named_band(screen, tmp_path, spot, shape, ship, tank):
    assert screen("port.tif", "-o", "a.tif", "--classes", "Tank,ship")[0] == 0
    with rasterio.open(tmp_path / "a.tif") as dataset:
        assert (dataset.descriptions, dataset.crs) == (("ship", "tank"), UTM["crs"])
        assert dataset.transform.almost_equals(NORTH_UP @ Affine.scale(spot))
        expected = np.zeros((2, *shape))
        expected[0][ship] = expected[1][tank] = 1
        assert (dataset.read() == expected).all()


@pytest.mark.parametrize(
    "place",
    [
        pytest.param({"transform": NORTH_UP @ Affine.scale(1, -1)}, id="south-up"),
        pytest.param({"transform": NORTH_UP @ Affine.rotation(30)}, id="turned"),
        pytest.param({"transform": NORTH_UP @ Affine.scale(3, 2)}, id="resampled"),
        pytest.param({"transform": None, "gcps": POINTS}, id="GCPs"),
        pytest.param({"transform": None, "crs": None}, id="nowhere"),
    ],
)
@pytest.mark.parametrize("model", [2, 3], indirect=True)
def test_saliency_lies_where_detect_puts_the_object(model, tmp_path, place):
    source = write_raster(tmp_path / "port.tif", PIXELS, **UTM | place)
    made = skysift.screen(source, tmp_path / "a.tif", model=model)
    ship = model.detect(source, classes="ship").corners_map[0].mean(axis=0)
    assert bright_centre(made.path, 1) == pytest.approx(ship, abs=8)


@pytest.mark.parametrize("model", [3], indirect=True)
def test_ground_with_no_data_has_no_saliency(model, tmp_path):
    pixels = PIXELS.copy()
    pixels[:, :240] = 0
    shares = []
    skysift.screen(pixels, tmp_path / "a.tif", model=model, progress=shares.append)
    with rasterio.open(tmp_path / "a.tif") as dataset:
        assert dataset.read_masks(1).all(axis=0).tolist() == [False] * 10 + [True] * 70
    assert sum(shares) == pytest.approx(1)


def test_a_screener_with_one_channel_gives_one_band(reader, monkeypatch, tmp_path):
    card = replace(CARD, networks=Design(one_saliency=True))
    write_model(tmp_path / "one.skysift", card, {})
    each = reader.screen

    def screen(pixels, classes):
        logits = 100 * each(pixels, [0, 1, 2]).max(axis=2, keepdims=True) - 50
        return read_saliency(card, logits, classes)

    monkeypatch.setattr(reader, "screen", screen)
    skysift.screen(PIXELS, tmp_path / "a.tif", model=tmp_path / "one.skysift", classes="tank")
    with rasterio.open(tmp_path / "a.tif") as dataset:
        assert (dataset.descriptions, (dataset.read() > 0.5).sum()) == (("any class",), 12)


def test_a_file_is_replaced_only_when_asked_and_loses_its_old_overviews(screen, tmp_path):
    for name in ("a.tif", "a.tif.ovr"):
        (tmp_path / name).write_text("old")
    assert "--overwrite" in screen("port.tif", "-o", "a.tif")[2]
    assert (tmp_path / "a.tif").read_text() == "old"
    assert screen("port.tif", "-o", "a.tif", "--overwrite")[0] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tif", "port.tif"]


def test_a_failure_part_of_the_way_leaves_the_old_file(model, tmp_path):
    source = write_raster(tmp_path / "port.tif", paint(1600, 4000), tiled=True, **UTM)
    source.write_bytes(source.read_bytes()[:-500_000])
    (tmp_path / "a.tif").write_text("old")
    with pytest.raises(RasterError, match="cut off"):
        skysift.screen(source, tmp_path / "a.tif", model=model, overwrite=True)
    assert (tmp_path / "a.tif").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_disk_that_fills_at_the_last_byte_leaves_no_file(model, tmp_path):
    resource = pytest.importorskip("resource")
    whole = skysift.screen(PIXELS, tmp_path / "whole.tif", model=model).path.stat().st_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (whole - 1, limits[1]))
    try:
        with pytest.raises(OutputError, match="cannot write"):
            skysift.screen(PIXELS, tmp_path / "a.tif", model=model)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.iterdir()] == ["whole.tif"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("port.tif -o port.tif --overwrite", "is the input"),
        ("port.tif -o a.png", "must end in .tif"),
        ("port.tif -o a.tif --classes whale", "no class 'whale'"),
        ("port.tif -o a.tif --gsd 30", "too coarse"),
        ("gone.tif -o a.tif", "no such file"),
    ],
)
def test_bad_input_gets_one_line(screen, tmp_path, words, message):
    code, out, err = screen(*words.split())
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert [path.name for path in tmp_path.iterdir()] == ["port.tif"]

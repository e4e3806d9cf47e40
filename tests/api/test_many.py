"""Many inputs, and many objects."""

import json
import tracemalloc

import cv2
import numpy as np
import pyogrio
import pytest
import shapely

import skysift
from skysift.api import inputs
from skysift.formats.results import parts
from skysift.formats.results.choosing import read_result
from skysift.geometry.candidates import Candidates
from skysift.reports.drawn_scene import draw_scene
from tests.archiving import same_objects, write_coast
from tests.painting import SHIP, UTM, ColourReader, paint, write_raster


def test_an_image_has_the_same_objects_in_a_batch_as_alone():
    pixels = draw_scene()[0]
    corners = np.mgrid[0:600:200, 0:800:200].reshape(2, -1).T
    tiles = [pixels[y : y + 256, x : x + 256 + 32 * (n % 2)] for n, (y, x) in enumerate(corners)]
    together = skysift.detect(tiles, workers=1, threshold=0.1)
    alone = [skysift.detect(tile, workers=1, threshold=0.1) for tile in tiles]
    assert len(together) > 10
    for name in ("score", "corners_px"):
        assert np.array_equal(
            getattr(together, name), np.concatenate([getattr(a, name) for a in alone])
        )


def test_bad_files_among_many_are_named_and_the_rest_searched(run, model, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "_READ_FIRST", 3)
    (folder := tmp_path / "tiles").mkdir()
    for number in range(24):
        width = 1700 if number % 9 == 4 else 300
        pixels = paint(width, 100, [(SHIP, 100 + number, 50, 60, 12, 0)])
        write_raster(folder / f"{number:02}.tif", pixels, **UTM)
    for cut in (folder / "02.tif", folder / "13.tif"):
        cut.write_bytes(cut.read_bytes()[:50_000])
    (folder / "10.tif").write_text("not pixels")
    cv2.imwrite(str(folder / "20.tif"), paint(300, 100))  # It has no place in a map's layer.
    code, _, err = run("detect", "tiles", "-o", "a.gpkg", "--model", model.file.path)
    about = pyogrio.read_info(tmp_path / "a.gpkg", layer="objects")["layer_metadata"]
    bad = [f"tiles/{number:02}.tif" for number in (2, 10, 13, 20)]
    assert (code, err.count("\n"), sorted(json.loads(about["skysift"])["missing"])) == (1, 4, bad)
    assert all(name in err for name in bad)
    found = pyogrio.read_dataframe(tmp_path / "a.gpkg", layer="objects")
    good = [number for number in range(24) if number not in (2, 10, 13, 20)]
    assert list(found.source) == [f"tiles/{number:02}.tif" for number in good]
    assert list(found.centroid.x) == pytest.approx([500_050 + number / 2 for number in good])
    assert list(found.id) == list(range(1, 21))


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".fgb", ".shp", ".csv", ".zip"])
def test_a_result_in_many_parts_is_written_like_one(model, tmp_path, monkeypatch, suffix):
    coasts = [
        write_coast(tmp_path / 'cô,te "1".tif', 3),
        write_coast(tmp_path / "b.tif", 2, crs=32634),
    ]
    whole = model.detect(coasts, output=tmp_path / f"whole{suffix}")
    monkeypatch.setattr(parts, "PART", 4)
    monkeypatch.setattr(skysift.api.result, "_COVERAGE_POINTS_AT_ONCE", 1)
    found = model.detect(coasts, output=tmp_path / f"parts{suffix}")
    assert len(list(found.parts)) > 3
    assert same_objects(found, whole)
    assert found.counts() == whole.counts()
    paths = [tmp_path / f"{name}{suffix}" for name in ("whole", "parts")]
    ours, theirs = map(read_result, paths)
    assert len(ours.score) == 15
    assert 'cô,te "1"' in "".join(ours.source)
    for name in ("source", "label", "score", "corners"):
        assert np.array_equal(getattr(ours, name), getattr(theirs, name))
    if suffix in (".gpkg", ".fgb", ".shp"):
        for layer, _ in pyogrio.list_layers(paths[0])[:2]:
            one = pyogrio.read_dataframe(paths[0], layer=layer)
            many = pyogrio.read_dataframe(paths[1], layer=layer.replace("whole", "parts"))
            assert (one.equals(many), one.crs) == (True, many.crs)


def test_geojson_is_valid_and_wound_anticlockwise(model, tmp_path):
    found = model.detect(write_coast(tmp_path / "a.tif", 1), output=tmp_path / "a.geojson")
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    for ours, theirs in zip(features, found.__geo_interface__["features"], strict=True):
        assert ours["properties"] == theirs["properties"]
        polygon, expected = (shapely.geometry.shape(one["geometry"]) for one in (ours, theirs))
        assert polygon.exterior.is_ccw
        assert polygon.normalize().equals_exact(expected.normalize(), 1e-8)


class Crowds(ColourReader):
    """Finds a ship every 32 pixels."""

    def detect(self, pixels, thresholds, pages=()):
        cells = np.mgrid[4 : pixels.shape[1] : 32, 4 : pixels.shape[0] : 32].reshape(2, -1).T * 1.0
        boxes = np.column_stack([cells, np.tile([6, 4, 0], (len(cells), 1))])
        return Candidates.seen(boxes, np.zeros(len(cells), int), np.full(len(cells), 0.9)), cells


def test_a_result_holds_few_of_its_objects_in_memory(model, tmp_path, monkeypatch):
    monkeypatch.setattr(skysift.Model, "networks", lambda *_, **__: Crowds())
    monkeypatch.setattr(parts, "PART", 1000)
    pixels = np.broadcast_to(np.uint8(110), (40 * 1536, 96, 3))
    model.detect(pixels[:99])
    tracemalloc.start()
    found = model.detect(pixels)
    found.save(tmp_path / "a.csv")
    assert found.counts() == {"ship": 40 * 48 * 3}
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < sum(column.nbytes for column in vars(found.objects).values()) / 3

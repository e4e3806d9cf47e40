import csv
import html
import json
import os
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from rasterio.transform import from_origin

import skysift
from skysift.errors import LabelError, MissingInputWarning, OutputError
from skysift.formats.results import table
from skysift.formats.results.choosing import read_result
from skysift.formats.results.objects import FIELDS
from skysift.models.file import write_model
from tests.painting import CAR, CARD, SHIP, TANK, UTM, paint, write_raster

OBJECTS = [(SHIP, 200, 100, 80, 16, 0), (CAR, 500, 220, 16, 8, 90), (SHIP, 900, 300, 60, 12, 0)]
SUFFIXES = [".gpkg", ".geojson", ".fgb", ".shp", ".csv", ".zip"]


@pytest.fixture
def port(tmp_path):
    pixels = paint(1280, 384, OBJECTS)
    pixels[:, 1152:] = 0

    def edit(dataset):
        dataset.update_tags(ns="IMAGERY", ACQUISITIONDATETIME="2024-05-01 10:30:00")

    return write_raster(tmp_path / "port.tif", pixels, edit=edit, **UTM)


def strip(left, right):
    """The ground under these columns of the port."""
    return shapely.box(500_000 + left / 2, 4_999_000, 500_000 + right / 2, 5_001_000)


def test_fields(model, port):
    found = model.detect(port)
    assert found.id.tolist() == [1, 2, 3]
    assert found.label.tolist() == ["ship", "small-car", "ship"]
    assert found.length_m == pytest.approx([40, 8, 30], abs=0.03)
    assert found.width_m == pytest.approx([8, 4, 6], abs=0.03)
    assert found.axis_deg.tolist() == [90, 0, 90]
    assert np.isnan(found.heading_deg).all()
    assert found.counts() == {"ship": 2, "small-car": 1}
    assert found[found.length_m > 35].id.tolist() == [1]
    assert len(found.filter(min_score=0.95)) == 0


def test_a_heading_points_at_the_front_edge(model, port):
    model.card = replace(CARD, classes=[replace(entry, fronted=True) for entry in CARD.classes])
    found = model.detect(port)
    east, south = (found.corners_px[:, :2].mean(axis=1) - found.corners_px.mean(axis=1)).T
    assert found.heading_deg == pytest.approx(np.degrees(np.arctan2(east, -south)) % 360, abs=0.1)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_reads_back_and_records_its_making(model, port, tmp_path, suffix):
    found, path = model.detect(port, threshold=0.3), tmp_path / "out" / f"a{suffix}"
    found.save(path)
    assert sorted(read_result(path).label) == ["ship", "ship", "small-car"]
    assert any(model.file.fingerprint.encode() in f.read_bytes() for f in path.parent.iterdir())
    with pytest.raises(OutputError, match="--overwrite"):
        found.save(path)
    found.filter("ship").save(path, overwrite=True)
    assert list(read_result(path).label) == ["ship", "ship"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "pixels",
    [paint(700, 600), np.zeros((600, 700, 3), "uint8"), paint(10, 15), paint(1, 1)],
    ids=["sea", "no data", "tiny", "one pixel"],
)
def test_case_13_nothing_found_is_a_valid_empty_layer(run, model, tmp_path, pixels, suffix):
    write_raster(tmp_path / "a.tif", pixels, nodata=0, **UTM)
    code, out, err = run("detect", "a.tif", "-o", f"a{suffix}", "--model", model.file.path)
    assert (code, err, len(read_result(tmp_path / f"a{suffix}").score)) == (0, "", 0)
    assert out.startswith("0 objects")
    if suffix in (".gpkg", ".fgb"):
        about = pyogrio.read_info(tmp_path / f"a{suffix}", layer="objects")
        assert (tuple(about["fields"]), about["crs"]) == (FIELDS, "EPSG:32633")


def test_a_failed_write_keeps_the_old_file(model, port, tmp_path, monkeypatch):
    found, path = model.detect(port), tmp_path / "out" / "a.csv"
    found.save(path)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(table, "_cells", full)
    with pytest.raises(OutputError, match="No space"):
        found.save(path, overwrite=True)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_csv_columns(model, port, tmp_path):
    model.detect(port).save(tmp_path / "a.csv")
    first = next(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert list(first) == [*FIELDS, "lon", "lat", "x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"]
    assert {float(first[f"x{n}"]) for n in "1234"} == {160, 240}
    assert (first["heading_deg"], first["cut"]) == ("", "0")


def test_task_1_files(model, port, tmp_path):
    model.detect(port).save(tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert archive.namelist() == ["Task1_ship.txt", "Task1_small-car.txt", "Task1_tank.txt"]
        assert archive.read("Task1_small-car.txt").split()[:2] == [b"port", b"0.90000"]


def test_coverage_tells_not_seen_from_nothing_there(model, port, tmp_path):
    found = model.detect(port, classes="ship")
    found.save(tmp_path / "a.gpkg")
    coverage = pyogrio.read_dataframe(tmp_path / "a.gpkg", layer="coverage").set_index("status")
    assert coverage.area.sum() == pytest.approx(1280 * 384 / 4)
    assert coverage.area["no data"] == pytest.approx(128 * 384 / 4)
    assert coverage.area["screened out"] == pytest.approx(found.skipped * 1152 * 384 / 4)
    assert found.to_geopandas().within(coverage.geometry["searched"]).all()
    assert set(coverage.acquired) == {"2024-05-01 10:30:00"}


def test_a_geopackage_has_a_default_style_by_class(model, port, tmp_path):
    model.detect(port).save(tmp_path / "a.gpkg")
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        query = "select styleQML from layer_styles where f_table_name = 'objects' and useAsDefault"
        ((style,),) = database.execute(query)
    assert [c.get("value") for c in ElementTree.fromstring(style).iter("category")] == CARD.names


@pytest.mark.parametrize(
    ("name", "crs"), [("a.geojson", 4326), ("a.gpkg", 3857), ("a.shp", 32633), ("a.fgb", 32632)]
)
def test_areas_in_any_crs_are_counted(model, port, tmp_path, name, crs):
    polygons = [strip(0, 300), strip(100, 600), strip(600, 700), strip(9000, 9900)]
    names = {"name": ["west", "middle", "empty", "elsewhere"]}
    geopandas.GeoDataFrame(names, geometry=polygons, crs=32633).to_crs(crs).to_file(tmp_path / name)
    found = model.detect(port, area=tmp_path / name)
    assert found.counts() == {"ship": 1, "small-car": 1}
    assert found.counts_by_area() == {
        "west": {"ship": 1},
        "middle": {"ship": 1, "small-car": 1},
        "empty": {},
        "elsewhere": {},
    }
    found.save(tmp_path / "out.gpkg")
    areas = pyogrio.read_dataframe(tmp_path / "out.gpkg", layer="areas")
    assert dict(zip(areas["area"], areas.objects, strict=True))["middle"] == 2


def test_only_the_area_is_searched(model, reader, tmp_path):
    path = write_raster(tmp_path / "a.tif", paint(4000, 2000, OBJECTS), **UTM)
    geopandas.GeoSeries([strip(100, 300)], crs=32633).to_file(tmp_path / "a.gpkg")
    assert model.detect(path, area=tmp_path / "a.gpkg").counts() == {"ship": 1}
    assert reader.searched_px < 0.2 * 4000 * 2000


@pytest.mark.parametrize(
    ("shape", "message"), [(strip(9000, 9900), "no polygon"), (shapely.Point(1, 1), "feature 1")]
)
def test_an_area_that_cannot_serve(model, port, tmp_path, shape, message):
    geopandas.GeoSeries([shape], crs=32633).to_file(tmp_path / "a.gpkg")
    with pytest.raises(LabelError, match=message):
        model.detect(port, area=tmp_path / "a.gpkg")


def test_inputs_in_several_crss_share_one_layer(model, port, tmp_path):
    place = {"crs": "EPSG:32718", "transform": from_origin(500_000, 8_000_000, 0.5, 0.5)}
    other = write_raster(tmp_path / "b.tif", paint(200, 200, [(TANK, 99, 99, 40, 40, 0)]), **place)
    found = model.detect([port, other])
    found.save(tmp_path / "a.gpkg")
    layer = pyogrio.read_dataframe(tmp_path / "a.gpkg", layer="objects").to_crs(4326)
    centres = shapely.get_coordinates(shapely.centroid(layer.geometry.values))
    assert centres == pytest.approx(np.column_stack([found.lon, found.lat]), abs=1e-7)
    assert centres[[0, 3]].round().tolist() == [[15, 45], [-75, -18]]


def test_pixels_and_map_coordinates_never_share_a_layer(model, port, tmp_path):
    found = model.detect([port, paint(400, 200, OBJECTS[:1])])
    with pytest.raises(OutputError, match="cannot share"):
        found.save(tmp_path / "a.gpkg")
    found.save(tmp_path / "a.csv")
    assert len(read_result(tmp_path / "a.csv").score) == 4


def test_overlapping_rasters_in_a_vrt_count_each_object_once(model, tmp_path):
    pixels, bands = paint(1280, 384, OBJECTS), ""
    parts = {"west.tif": (0, 910), "east.tif": (480, 1280)}
    for name, (left, right) in parts.items():
        write_raster(tmp_path / name, pixels[:, left:right])
    for band in (1, 2, 3):
        sources = "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename>'
            f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" yOff="0" xSize="{right - left}" '
            f'ySize="384"/><DstRect xOff="{left}" yOff="0" xSize="{right - left}" ySize="384"/>'
            "</SimpleSource>"
            for name, (left, right) in parts.items()
        )
        bands += f'<VRTRasterBand dataType="Byte" band="{band}">{sources}</VRTRasterBand>'
    vrt = f'<VRTDataset rasterXSize="1280" rasterYSize="384">{bands}</VRTDataset>'
    (tmp_path / "all.vrt").write_text(vrt)
    assert np.array_equal(
        model.detect(tmp_path / "all.vrt").corners_px, model.detect(pixels).corners_px
    )


def test_one_bad_input_is_named_and_the_rest_searched(model, port, tmp_path):
    with pytest.warns(MissingInputWarning, match="gone.tif"):
        found = model.detect([tmp_path / "gone.tif", port, port])
    assert (len(found), list(found.missing)) == (3, [str(tmp_path / "gone.tif")])


def test_python_views(model, port):
    found = model.detect(port)
    frame = found.to_geopandas()
    assert (frame.crs, list(frame.columns)) == ("EPSG:32633", [*FIELDS, "geometry"])
    features = json.loads(json.dumps(found.__geo_interface__, allow_nan=False))["features"]
    centre = shapely.geometry.shape(features[0]["geometry"]).centroid
    assert (centre.x, centre.y) == pytest.approx((found.lon[0], found.lat[0]))
    assert features[1]["properties"]["label"] == "small-car"
    assert found._repr_jpeg_().startswith(b"\xff\xd8")


@pytest.fixture
def hostile(reader, port, tmp_path):
    names = ["=1+1", "<b>x</b>", "tank"]
    classes = [replace(entry, name=name) for entry, name in zip(CARD.classes, names, strict=True)]
    write_model(tmp_path / "m.skysift", replace(CARD, classes=classes), {})
    return skysift.detect(port, model=tmp_path / "m.skysift")


def test_case_33_text_stays_text(hostile, tmp_path):
    hostile.save(tmp_path / "a.csv")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [row["label"] for row in rows] == ["'=1+1", "<b>x</b>", "'=1+1"]
    assert read_result(tmp_path / "a.csv").label[0] == "=1+1"
    hostile.report(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "<b>x</b>" not in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_report_shows_in_a_browser_with_nothing_fetched(hostile, tmp_path):
    hostile.report(tmp_path / "a.html")
    probe = """<iframe src="a.html" onload="const page = this.contentDocument;
        document.title = JSON.stringify([[...page.images].map(image => image.naturalWidth),
        [...page.querySelectorAll('#counts td')].map(cell => cell.innerText),
        this.contentWindow.performance.getEntriesByType('resource').length])"></iframe>"""
    (tmp_path / "probe.html").write_text(probe)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--dump-dom"]
    flags += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=90, check=True).stdout
    seen = json.loads(html.unescape(dom.split("<title>")[1].split("</title>")[0]))
    assert seen == [[1280, 160, 160, 160], ["=1+1", "2", "<b>x</b>", "1"], 0]

"""The same ground gives the same places, lengths and bearings, however it is georeferenced."""

import json

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine, from_origin

from skysift.errors import OutputError, RasterError
from skysift.scenes.prepare import Reading, describe
from skysift.scenes.scene import Scene, View
from tests.painting import CAR, COLOURS, GROUND, SHIP, UTM, paint, write_raster

GEOD = pyproj.Geod(ellps="WGS84")
SIDE = 300
CENTRED = paint(SIDE, SIDE, [(SHIP, 150, 150, 80, 20, 0)])


def ship_at(path, lon, lat, crs, linear):
    """A 40 x 10 m ship on bearing 045, 30 m north of the centre of a raster with these axes."""
    to_map = pyproj.Transformer.from_crs(4326, crs, always_xy=True)
    transform = Affine.translation(*to_map.transform(lon, lat)) @ linear
    transform @= Affine.translation(-SIDE / 2, -SIDE / 2)
    y, x = np.mgrid[:SIDE, :SIDE] + 0.5
    lons, lats = to_map.transform(*(transform @ (x, y)), direction="INVERSE")
    ship = GEOD.fwd(lon, lat, 0, 30)[:2]
    bearing, _, far = GEOD.inv(*(np.full_like(lons, value) for value in ship), lons, lats)
    away = far * np.exp(1j * np.radians(bearing - 45))
    inside = (abs(away.real) < 20) & (abs(away.imag) < 5)
    pixels = np.where(inside[..., None], COLOURS[SHIP], GROUND).astype("uint8")
    return write_raster(path, pixels, crs=crs, transform=transform), ship


def assert_the_ship(found, place):
    assert len(found) == 1
    assert found.length_m[0] == pytest.approx(40, rel=0.05)
    assert found.width_m[0] == pytest.approx(10, rel=0.05)
    assert found.axis_deg[0] == pytest.approx(45, abs=2)
    assert GEOD.inv(*place, found.lon[0], found.lat[0])[2] < 0.3


@pytest.mark.parametrize(
    ("crs", "linear"),
    [
        ("EPSG:32633", Affine.scale(0.4, -0.4)),
        ("EPSG:4326", Affine.scale(5e-6, -5e-6)),
        ("EPSG:3857", Affine.scale(0.8, -0.8)),
        ("+proj=tmerc +lon_0=12 +lat_0=59 +datum=WGS84 +units=us-ft", Affine.scale(1.3, -1.3)),
        ("EPSG:32633", Affine.scale(0.4, 0.4)),
        ("EPSG:32633", Affine.scale(-0.4, -0.4)),
        ("EPSG:32633", Affine.scale(0.2, -0.4)),
        ("EPSG:32633", Affine.rotation(30) @ Affine.scale(0.4, -0.4)),
        ("EPSG:3413", Affine.scale(0.4, -0.4)),
    ],
)
def test_cases_16_and_18_metres_and_true_north(model, tmp_path, crs, linear):
    # Three degrees off the zone's meridian, grid north is 2.6 degrees from true north.
    path, ship = ship_at(tmp_path / "a.tif", 18, 60, crs, linear)
    assert_the_ship(model.detect(path), ship)


@pytest.mark.parametrize(
    ("crs", "east", "north", "lonlat"),
    [
        ("EPSG:32633", 500_000, 5_000_000, [15.0000, 45.1535]),
        ("EPSG:2180", 637_000, 487_000, [21.0067, 52.2320]),
    ],
)
def test_case_17_geojson_is_wgs84_and_a_geopackage_keeps_the_crs(
    model, tmp_path, crs, east, north, lonlat
):
    transform = from_origin(east - 75, north + 75, 0.5, 0.5)
    found = model.detect(write_raster(tmp_path / "a.tif", CENTRED, crs=crs, transform=transform))
    found.save(tmp_path / "a.geojson")
    found.save(tmp_path / "a.gpkg")
    ring = json.loads((tmp_path / "a.geojson").read_text())["features"][0]["geometry"][
        "coordinates"
    ][0]
    assert np.mean(ring[:4], axis=0) == pytest.approx(lonlat, abs=6e-5)
    assert shapely.LinearRing(ring).is_ccw
    layer = pyogrio.read_dataframe(tmp_path / "a.gpkg", layer="objects")
    assert layer.crs == crs
    assert layer.total_bounds == pytest.approx([east - 20, north - 5, east + 20, north + 5])


@pytest.mark.parametrize(
    ("crs", "linear"),
    [("EPSG:32660", Affine.scale(0.4, -0.4)), ("EPSG:4326", Affine.scale(5e-6, -5e-6))],
)
def test_case_18_the_antimeridian(model, tmp_path, crs, linear):
    path, ship = ship_at(tmp_path / "a.tif", 180, 52, crs, linear)
    found = model.detect(path)
    assert_the_ship(found, ship)
    found.save(tmp_path / "a.geojson")
    parts = pyogrio.read_dataframe(tmp_path / "a.geojson").explode().bounds
    assert len(parts) == 2
    assert (parts.maxx - parts.minx).max() < 0.001
    assert parts.maxx.max() <= 180


def test_case_18_a_world_file(model, tmp_path):
    path = write_raster(tmp_path / "a.png", CENTRED)
    (tmp_path / "a.pgw").write_text("0.5\n0\n0\n-0.5\n500000.25\n4999999.75\n")
    found = model.detect(path)
    assert found.corners_map[0].mean(axis=0) == pytest.approx([500_075, 4_999_925])
    assert (found.crs, found.axis_deg[0]) == (None, 90)
    assert np.isnan(found.length_m[0])


def test_a_south_up_raster_is_turned_before_the_networks_see_it(tmp_path):
    pixels = paint(200, 100, [(CAR, 30, 20, 16, 8, 0)])
    south_up = Affine(0.5, 0, 500_000, 0, 0.5, 5_000_000)
    path = write_raster(tmp_path / "a.tif", pixels[::-1], crs=UTM["crs"], transform=south_up)
    with describe(path, Reading()).scene() as scene:
        assert np.array_equal(scene.read(scene.extent()), pixels)


def test_case_19_ground_control_points(model, tmp_path):
    points = [
        GroundControlPoint(row, column, *(UTM["transform"] @ (column, row)))
        for row in (0, SIDE)
        for column in (0, SIDE)
    ]
    found = model.detect(write_raster(tmp_path / "a.tif", CENTRED, gcps=points, crs=UTM["crs"]))
    assert found.corners_map[0].mean(axis=0) == pytest.approx([500_075, 4_999_925], abs=0.01)
    assert found.length_m[0] == pytest.approx(40, abs=0.1)


def test_case_19_rpcs_at_a_stated_height_that_can_be_set(model, tmp_path):
    one = [1.0] + [0.0] * 19
    rpcs = RPC(
        height_off=100, height_scale=500,
        lat_off=45, lat_scale=0.0007, long_off=15, long_scale=0.001,
        line_off=149.5, line_scale=150, samp_off=149.5, samp_scale=150,
        line_num_coeff=[0, 0, -1.0] + [0.0] * 17, line_den_coeff=one,
        samp_num_coeff=[0, 1.0, 0, 0.5] + [0.0] * 16, samp_den_coeff=one,
    )  # fmt: skip
    path = write_raster(tmp_path / "a.tif", CENTRED, rpcs=rpcs)
    found = model.detect(path)
    assert (found.lon[0], found.lat[0]) == pytest.approx((15, 45), abs=1e-6)
    assert "height of 100 m" in found.notes[0]
    assert model.detect(path, height=600).lon[0] == pytest.approx(15 - 0.0005, abs=1e-6)


def test_case_19_no_georeference(model, tmp_path):
    found = model.detect(write_raster(tmp_path / "a.png", CENTRED))
    found.save(tmp_path / "a.gpkg")
    layer = pyogrio.read_dataframe(tmp_path / "a.gpkg", layer="objects")
    assert layer.crs is None
    assert layer.total_bounds.tolist() == [110, 140, 190, 160]
    assert layer.length_m.isna().all()
    with pytest.raises(OutputError, match="no georeference"):
        found.save(tmp_path / "a.geojson")
    assert model.detect(tmp_path / "a.png", gsd=0.25).length_m.tolist() == [20]


@pytest.mark.parametrize("gsd", [0.04, 0.15, 0.3, 1.5])
def test_case_20_any_pixel_size(model, tmp_path, gsd):
    ships = [(SHIP, x / gsd, 21 / gsd, 24 / gsd, 9 / gsd, 90) for x in (19.5, 49.5, 79.5)]
    pixels = paint(round(102 / gsd), round(42 / gsd), ships)
    place = {"crs": UTM["crs"], "transform": from_origin(500_000, 5_000_000, gsd, gsd)}
    found = model.detect(write_raster(tmp_path / "a.tif", pixels, **place))
    assert found.length_m == pytest.approx([24] * 3, rel=0.05)
    assert 0.12 <= 102 / found.scenes[0].scene.width <= 0.75
    assert ("too small to see: small-car" in " ".join(found.notes)) == (gsd == 1.5)


@pytest.mark.parametrize(("size", "message"), [(10, "10 m pixels, too coarse"), (5e-6, "its CRS")])
def test_case_20_pixels_that_the_model_cannot_use(model, tmp_path, size, message):
    place = {"crs": UTM["crs"], "transform": from_origin(500_000, 5_000_000, size, size)}
    with pytest.raises(RasterError, match=message):
        model.detect(write_raster(tmp_path / "a.tif", CENTRED, **place))


@given(st.floats(0.2, 4), st.floats(0.2, 4), st.booleans(), st.booleans())
def test_a_view_maps_points_to_the_pixels_that_it_shows(zoom_x, zoom_y, flip_x, flip_y):
    raster = describe(paint(200, 150, [(SHIP, 50, 40, 40, 30, 0)]), Reading()).raster
    with Scene(raster, View(zoom_x, zoom_y, flip_x, flip_y)) as scene:
        weights = np.maximum(scene.read(scene.extent())[..., 0].astype(float) - GROUND, 0)
    centre = (np.mgrid[: scene.height, : scene.width][::-1] * weights).sum(axis=(1, 2))
    centre = centre / weights.sum() + 0.5
    assert scene.to_raster(centre) == pytest.approx([50, 40], abs=0.5)
    assert scene.from_raster(scene.to_raster(centre)) == pytest.approx(centre)


@pytest.mark.parametrize("others", [0, 150])
def test_a_world_file_is_found_however_crowded_its_folder(others, tmp_path):
    for number in range(others):
        (tmp_path / f"{number}.png").touch()
    path = write_raster(tmp_path / "scene.png", paint(64, 64))
    path.with_suffix(".PGW").write_text("0.5\n0\n0\n-0.5\n100.25\n199.75\n")
    described = describe(path, Reading())
    described.raster.close()
    assert described.georeference.to_map(np.array([2.0, 4.0])).tolist() == [101, 198]

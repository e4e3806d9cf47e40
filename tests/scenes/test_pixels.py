"""The same ground gives the same objects, however its pixels are stored."""

import pickle
import struct
from contextlib import closing

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp as Tag
from rasterio.vrt import WarpedVRT

import skysift
from skysift.errors import RasterError
from skysift.geometry.windows import Window
from skysift.scenes import file_raster, spool
from skysift.scenes.cache import ChunkCache
from skysift.scenes.prepare import Reading, describe
from skysift.scenes.scene import Scene
from skysift.scenes.stretch import Stretch
from skysift.scenes.view import Preference
from tests.painting import CAR, COLOURS, GROUND, SHIP, TANK, UTM, assert_found, paint, write_raster

LEFT = [(SHIP, 200, 150, 80, 16, 25), (CAR, 500, 520, 16, 8, 0), (TANK, 600, 300, 60, 60, 0)]
OBJECTS = [*LEFT, (SHIP, 1540, 400, 300, 40, 0)]


@pytest.fixture
def pixels():
    return paint(1800, 700, OBJECTS)


def tagged(*tags):
    return lambda dataset: setattr(dataset, "colorinterp", tags)


def rendered(source, **reading):
    with describe(source, Reading(**reading)).scene() as scene:
        return scene.read(scene.extent()), scene.stretch


@pytest.mark.parametrize("classes", [None, "ship,tank"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("striped.tif", {"driver": "GTiff", "compress": "lzw"}),
        ("tiled.tif", {"driver": "GTiff", "tiled": True, "interleave": "band"}),
        ("cog.tif", {"driver": "COG"}),
        ("a.vrt", {"driver": "VRT"}),
        ("a.jp2", {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}),
        ("a.png", {"driver": "PNG"}),
    ],
)
@pytest.mark.parametrize("model", [2, 3], indirect=True)
def test_case_8_storage_does_not_matter(model, tmp_path, pixels, name, options, classes):
    rasterio.shutil.copy(
        write_raster(tmp_path / "plain.tif", pixels, **UTM), tmp_path / name, **options
    )
    wanted = [one for one in OBJECTS if classes is None or one[0] != CAR]
    assert_found(model.detect(tmp_path / name, classes=classes), wanted, tolerance=3)


@pytest.mark.parametrize("memory", [0, 2**30])
def test_case_8_a_file_in_strips_is_decoded_once(model, tmp_path, pixels, monkeypatch, memory):
    tops, decode = [], spool.Spool._decode
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", memory)
    monkeypatch.setattr(spool.Spool, "_decode", lambda one, y: (tops.append(y), decode(one, y)))
    assert_found(model.detect(write_raster(tmp_path / "a.png", pixels)), OBJECTS, tolerance=3)
    assert tops == [0, 512]


@pytest.mark.parametrize("side", [200, 500, 777])
def test_strips_read_as_tiles_do_before_all_are_decoded(tmp_path, monkeypatch, side):
    monkeypatch.setattr(spool, "_STEPS_AHEAD", 0)
    noise = np.random.default_rng(0).integers(0, 255, (2100, 600, 3), dtype="uint8")
    mask = {"edit": lambda dataset: dataset.write_mask(noise[..., 0] > 20)}
    strips, tiles = (
        file_raster.FileRaster(str(write_raster(tmp_path / f"{n}.tif", noise, tiled=n, **mask)))
        for n in (False, True)
    )
    for top, decoded in ((11, 512 if side == 500 else 1024), (1600, 2100)):
        bounds = (50, top, 550, top + 500)
        values, valid = strips.read(bounds, side, side)
        assert strips._spool._rows == decoded
        assert np.array_equal(valid, tiles.read(bounds, side, side)[1])
        assert np.array_equal(values[valid], tiles.read(bounds, side, side)[0][valid])
    strips.close()
    tiles.close()


@pytest.mark.parametrize("room", [10_000, 1_000_000, 3_500_000, 4_310_000])
def test_no_room_for_decoded_strips_is_an_error_and_not_empty_ground(
    tmp_path, pixels, monkeypatch, room
):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 0)
    raster = file_raster.FileRaster(str(write_raster(tmp_path / "a.png", pixels)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(skysift.SkysiftError), Scene(raster) as scene:
            scene.read(scene.extent())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_pickled_scene_reads_the_same_pixels_but_not_another_image(tmp_path, pixels):
    path = write_raster(tmp_path / "a.tif", pixels, tiled=True, **UTM)
    path.with_suffix(".tif.aux.xml").write_text(
        "<PAMDataset>"
        + "".join(
            f'<PAMRasterBand band="{n}"><NoDataValue>{GROUND}</NoDataValue></PAMRasterBand>'
            for n in (1, 2, 3)
        )
        + "</PAMDataset>"
    )
    with describe(path, Reading(gsd_m=0.05)).scene(Preference((0.1, 1))) as scene:
        packed, expected = pickle.dumps(scene), scene.read(scene.extent())
    with pickle.loads(packed) as copy:
        assert np.array_equal(copy.read(copy.extent()), expected)
    assert 0 < np.count_nonzero(expected) < expected.size / 20
    write_raster(path, pixels[:600], tiled=True, **UTM)
    with pickle.loads(packed) as copy, pytest.raises(RasterError, match="another image"):
        copy.read(copy.extent())


def test_gathered_squares_are_those_of_the_scene(pixels):
    random = np.random.default_rng(0)
    noise = random.integers(1, 255, pixels.shape, dtype="uint8")
    cells, wanted = random.integers(-2, 58, (9, 7, 2)) // [1, 2], random.random((9, 7)) < 0.8
    with describe(noise, Reading()).scene() as scene:
        gathered = np.zeros((9, 32, 7, 32, 3), np.uint8)
        scene.gather(cells, wanted, 0, gathered.reshape(9 * 32, -1, 3))
        for row, column in np.ndindex(9, 7):
            square = Window(0, 0, 1, 1).shifted(*cells[row, column].tolist()).scaled(32)
            assert np.array_equal(
                gathered[row, :, column], scene.read(square) * wanted[row, column]
            )


def test_a_png_with_a_hole_in_it_is_an_error_and_not_empty_ground(model, tmp_path):
    noise = np.random.default_rng(0).integers(90, 130, (700, 900, 3), dtype="uint8")
    whole = write_raster(path := tmp_path / "a.png", noise).read_bytes()
    path.write_bytes(whole[:500_000] + whole[550_000:])
    with pytest.raises(RasterError, match="damaged"):
        model.detect(path)


@pytest.mark.parametrize("bands", [1, 3, 4])
def test_a_damaged_png_is_an_error_and_not_other_ground(tmp_path, bands):
    random = np.random.default_rng(0)
    noise = random.integers(90, 130, (700, 600, bands), dtype="uint8")
    whole = write_raster(path := tmp_path / "a.png", noise).read_bytes()

    def read(content):
        path.write_bytes(content)
        raster = file_raster.FileRaster(str(path))
        with closing(raster):
            return raster.read((0, 0, 600, 700), 600, 700)[0]

    assert np.array_equal(read(whole), noise[..., :3])
    for at in random.integers(1000, len(whole) - 30_000, 4):
        for rest in (
            b"",
            whole[at + 20_000 :],
            bytes(100) + whole[at + 100 :],
            bytes([whole[at] ^ 4]) + whole[at + 1 :],
        ):
            with pytest.raises(RasterError, match="damaged"):
                read(whole[:at] + rest)


def test_a_chunk_that_was_sampled_for_the_stretch_is_not_decoded_again(tmp_path, pixels):
    deep = pixels[:600, :600].astype("uint16") * 8
    raster = file_raster.FileRaster(str(write_raster(tmp_path / "a.tif", deep, tiled=True)))
    with Scene(raster) as scene:
        stretch, raster.read = scene.stretch, None
        assert np.array_equal(scene.read(scene.extent()), stretch(deep))


def test_coarse_levels_do_not_decode_the_ground_again(tmp_path, pixels):
    raster = file_raster.FileRaster(str(write_raster(tmp_path / "a.tif", pixels, tiled=True)))
    with Scene(raster, cache=ChunkCache(limit_bytes=0)) as scene:
        first = scene.read(scene.extent(1), 1)
        raster.read = None
        assert np.array_equal(scene.read(scene.extent(1), 1), first)


@pytest.mark.parametrize(
    ("kind", "white", "glint"),
    [("uint16", 2047, 60000), ("float32", 1, 50), ("int16", 10000, 32767), ("float64", 0.3, 9)],
)
def test_case_9_any_depth(model, tmp_path, pixels, kind, white, glint):
    values = (pixels / 255 * white).astype(kind)
    values[600:603, 50:53] = glint
    assert_found(model.detect(write_raster(tmp_path / "a.tif", values)), OBJECTS, tolerance=3)


def test_case_9_one_stretch_for_the_whole_scene():
    values = np.tile(np.linspace(100, 2000, 2000).astype("uint16")[:, None], (600, 1, 3))
    steps = np.diff(rendered(values)[0][0, :, 0].astype(int))
    assert set(steps) == {0, 1}


def test_open_sea_is_not_stretched_into_noise():
    sea = np.random.default_rng(0).normal(200, 4, (600, 600, 3)).astype("uint16")
    assert rendered(sea)[0].std() < 5


def test_8_bit_pixels_are_left_alone_unless_dark_or_hazy(model, pixels):
    assert rendered(pixels)[1] == Stretch()
    assert_found(model.detect(pixels // 4), OBJECTS, tolerance=3)
    assert_found(model.detect(pixels // 3 + 130), OBJECTS, tolerance=3)
    assert rendered(pixels // 10 + 200)[1] == Stretch()


def test_case_10_tagged_bands_in_any_order(model, tmp_path, pixels):
    bands = np.dstack([pixels[..., ::-1], pixels[..., :1]]).astype("uint16") * 8
    edit = tagged(Tag.blue, Tag.green, Tag.red, Tag.undefined)
    found = model.detect(write_raster(tmp_path / "a.tif", bands, edit=edit))
    assert_found(found, OBJECTS, tolerance=3)
    assert found.notes == []


def test_case_10_band_descriptions_outrank_default_tags(model, tmp_path, pixels):
    def edit(dataset):
        dataset.descriptions = ("Blue", "Green", "Red")

    found = model.detect(write_raster(tmp_path / "a.tif", pixels[..., ::-1], edit=edit))
    assert_found(found, OBJECTS, tolerance=3)


@pytest.mark.parametrize(("count", "taken"), [(4, (1, 2, 3)), (8, (5, 3, 2))])
def test_case_10_untagged_bands_are_named_and_can_be_chosen(model, tmp_path, pixels, count, taken):
    bands = np.full((*pixels.shape[:2], count), 500, "uint16")
    bands[..., np.subtract(taken, 1)] = pixels
    path = write_raster(tmp_path / "a.tif", bands)
    found = model.detect(path)
    assert_found(found, OBJECTS, tolerance=3)
    assert "bands {},{},{} as red".format(*taken) in found.notes[0]
    swapped = model.detect(path, bands=taken[::-1])
    assert (swapped.counts(), swapped.notes) == ({"tank": 2, "ship": 1, "small-car": 1}, [])
    with pytest.raises(RasterError, match=f"from 1 to {count}"):
        model.detect(path, bands=(9, 2, 1))


def test_case_10_one_grey_band(tmp_path, pixels):
    grey = pixels[..., :1]
    assert np.array_equal(rendered(write_raster(tmp_path / "a.tif", grey))[0], grey.repeat(3, 2))


def test_case_10_a_palette(tmp_path, pixels):
    colours = np.array([(GROUND,) * 3, *COLOURS])
    index = (pixels[:, :, None] == colours).all(axis=3).argmax(axis=2).astype("uint8")
    table = dict(enumerate(map(tuple, colours)))
    path = write_raster(
        tmp_path / "a.tif", index[..., None], edit=lambda d: d.write_colormap(1, table)
    )
    assert np.array_equal(rendered(path)[0], pixels)


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_case_11_nothing_in_the_clear_half(model, tmp_path, pixels, name):
    alpha = np.full_like(pixels[..., :1], 255)
    alpha[:, 900:] = 0
    assert_found(model.detect(write_raster(tmp_path / name, np.dstack([pixels, alpha]))), LEFT)


def test_case_11_infrared_tagged_as_alpha(model, tmp_path, pixels):
    infrared = np.random.default_rng(0).integers(60, 200, (700, 1800, 1), dtype="uint8")
    infrared[:, 900:] = 0
    path = write_raster(tmp_path / "a.tif", np.dstack([pixels, infrared]), alpha="yes")
    assert_found(model.detect(path), OBJECTS, tolerance=3)


@pytest.mark.parametrize(
    ("kind", "fill", "nodata"),
    [
        ("uint16", 0, 0),
        ("uint16", 0, None),
        ("uint16", 65535, 65535),
        ("uint16", 65535, None),
        ("int16", -9999, -9999),
        ("float32", np.nan, np.nan),
        ("float32", np.nan, None),
        ("uint8", 0, None),
        ("uint8", 255, 255),
        ("uint8", 230, "mask"),
    ],
)
def test_case_12_a_collar_costs_nothing(model, reader, tmp_path, kind, fill, nodata):
    inner = paint(768, 640, LEFT).astype(kind)
    values = np.full((2000, 3300, 3), fill, kind)
    values[:640, :768] = inner
    options = {"nodata": nodata}
    if nodata == "mask":
        values[1000:1020, 2000:2100] = COLOURS[SHIP]
        mask = np.zeros(values.shape[:2], bool)
        mask[:640, :768] = True
        options = {"edit": lambda dataset: dataset.write_mask(mask)}
    path = write_raster(tmp_path / "a.tif", values, **options)
    assert_found(model.detect(path), LEFT)
    assert reader.searched_px < 0.2 * 2000 * 3300
    assert rendered(path)[1] == rendered(inner)[1]


@pytest.mark.parametrize("kind", ["uint8", "uint16"])
def test_case_12_one_band_at_the_nodata_value_is_valid(tmp_path, pixels, kind):
    pixels[5, 5] = (0, 40, 60)
    path = write_raster(tmp_path / "a.tif", pixels.astype(kind), nodata=0)
    assert rendered(path)[0][5, 5, 2] > 20


@pytest.mark.parametrize("orientation", range(1, 9))
def test_case_14_a_photograph_is_taken_as_viewers_show_it(model, tmp_path, orientation):
    stored = paint(700, 600, [(SHIP, 100, 60, 80, 16, 0)])
    jpeg = cv2.imencode(".jpg", stored[..., ::-1])[1].tobytes()
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIHHI", 8, 1, 0x112, 3, 1, orientation, 0, 0)
    path = tmp_path / "images" / "a.jpg"
    path.parent.mkdir()
    path.write_bytes(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:])
    shown = cv2.imread(str(path))[..., ::-1]  # OpenCV applies the orientation.
    x, y, width, height = cv2.boundingRect(cv2.inRange(shown, (180, 0, 0), (255, 90, 90)))
    x, y = x + width / 2, y + height / 2

    found = model.detect(path)
    assert_found(found, [(SHIP, x, y, 80, 16, 0)], tolerance=2.5)
    assert found.picture().shape == shown.shape
    assert found.picture()[int(y), int(x), 0] > 200
    (tmp_path / "data.yaml").write_text("val: images\nnames: [ship]")
    shares = np.divide([x, y, width, height], shown.shape[1::-1] * 2)
    path.with_suffix(".txt").write_text("0 " + " ".join(map(str, shares)))
    assert skysift.evaluate(tmp_path, model=model).map == 1


def test_open_datasets_and_arrays(model, tmp_path, pixels):
    with rasterio.open(write_raster(tmp_path / "a.tif", pixels, **UTM)) as dataset:
        assert_found(model.detect(dataset), OBJECTS, tolerance=3)
        with WarpedVRT(dataset, crs="EPSG:3857") as warped:
            assert sorted(model.detect(warped).length_m) == pytest.approx([8, 30, 40, 150], abs=1.5)
        with pytest.raises(RasterError, match="transpose"):
            model.detect(dataset.read())
        assert not dataset.closed
    with pytest.raises(RasterError, match="closed"):
        model.detect(dataset)


def test_a_window_beyond_the_scene_is_black(pixels):
    with describe(pixels, Reading()).scene() as scene:
        corner = scene.read(Window(-2, -2, 2, 2))[..., 0]
    assert corner.tolist() == [[0] * 4] * 2 + [[0, 0, GROUND, GROUND]] * 2


def test_an_absurd_header_is_refused(model, tmp_path):
    path = tmp_path / "a.vrt"
    band = '<VRTRasterBand dataType="Byte" band="1"/>'
    path.write_text(
        f'<VRTDataset rasterXSize="900000000" rasterYSize="900000000">{band}</VRTDataset>'
    )
    with pytest.raises(RasterError, match="limits"):
        model.detect(path)

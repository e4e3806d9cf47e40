"""Overviews are used only if they show the raster's own pixels."""

import pickle

import cv2
import numpy as np
import pytest
import rasterio
from rasterio.enums import Resampling

from skysift.scenes.prepare import Reading, describe
from skysift.scenes.scene import Scene, View
from tests.painting import UTM, write_raster


def ground(seed, width=1301, height=903):
    random = np.random.default_rng(seed)
    broad = cv2.resize(random.uniform(40, 200, (20, 30, 3)), (width, height))
    return (broad + random.uniform(-30, 30, broad.shape)).astype(np.uint8)


def with_ovr(path, pixels, resampling="average", **settings):
    write_raster(path, pixels, tiled=True, **UTM)
    with rasterio.Env(TIFF_USE_OVR=True, **settings), rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([2, 4], Resampling[resampling])
    return path


@pytest.mark.parametrize("size", [(1301, 903), (300, 40), (12, 12)])
@pytest.mark.parametrize("compression", ["deflate", "jpeg"])
@pytest.mark.parametrize("resampling", ["nearest", "average", "cubic"])
def test_true_overviews_are_used(resampling, compression, size, tmp_path):
    path = with_ovr(tmp_path / "a.tif", ground(0, *size), resampling, COMPRESS_OVERVIEW=compression)
    with describe(path, Reading()).scene() as scene:
        assert scene.uses_overviews


@pytest.mark.parametrize("zoom", [1, 0.4])
@pytest.mark.parametrize("earlier", [ground(1), np.zeros_like(ground(1))], ids=["other", "blank"])
def test_overviews_of_another_image_change_nothing(earlier, zoom, tmp_path):
    clean = write_raster(tmp_path / "clean.tif", ground(0), tiled=True, **UTM)
    stale = with_ovr(tmp_path / "stale.tif", earlier)
    stale.write_bytes(clean.read_bytes())

    def seen(path):
        scene = Scene(describe(path, Reading()).raster, View(zoom, zoom))
        with scene, pickle.loads(pickle.dumps(scene)) as copy:
            return [
                pixels
                for one in (scene, copy)
                for pixels in (one.read(one.extent()), one.read_shrunk(one.extent().reduced(2), 2))
            ]

    assert all(map(np.array_equal, seen(stale), seen(clean), strict=True))


@pytest.mark.parametrize("stale", [False, True])
def test_a_jpeg_is_checked_only_if_it_has_overviews_beside_it(stale, tmp_path, monkeypatch):
    checked, path = [], tmp_path / "a.jpg"
    monkeypatch.setattr("skysift.scenes.file_raster.overviews_match", lambda *a: checked.append(a))
    cv2.imwrite(str(path), ground(0, 512, 512))
    if stale:
        with_ovr(tmp_path / "b.tif", ground(1, 512, 512))
        (tmp_path / "b.tif.ovr").rename(tmp_path / "a.jpg.ovr")
    with describe(path, Reading()).scene() as scene:
        assert bool(scene.uses_overviews) != stale
    assert len(checked) == stale

"""One 8-bit RGB scene, stored in each of the ways that rasters are delivered in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pyproj
import rasterio
import rasterio.shutil
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp as Tag
from rasterio.enums import Resampling
from rasterio.rpc import RPC
from rasterio.transform import Affine, from_origin
from rasterio.vrt import WarpedVRT

from tests.painting import write_raster

CRS = "EPSG:32633"
FEET = "+proj=utm +zone=33 +datum=WGS84 +units=us-ft"
SUFFIXES = {"VRT": ".vrt", "PNG": ".png", "JPEG": ".jpg", "JPEG 2000": ".jp2"}


def writers(pixels: np.ndarray, gsd_m: float, tiled: Path) -> dict[str, Callable[[Path], object]]:
    """What writes each form to a path. Several copy the plain form, which goes to `tiled`."""
    north_up = from_origin(500_000, 6_650_000, gsd_m, gsd_m)
    height, width, _ = pixels.shape

    def write(values, transform=north_up, **profile):
        place = {"crs": CRS, "transform": transform, "tiled": True, "compress": "deflate"}
        return lambda path: write_raster(path, values(), **place | profile)

    def copy(**options):
        return partial(rasterio.shutil.copy, tiled, **options)

    def warp(**grid):
        def save(path):
            # Left to itself, GDAL takes a turned block's larger bounds for shrinking, and blurs.
            sharp = {"resampling": Resampling.cubic, "XSCALE": 1, "YSCALE": 1}
            with rasterio.open(tiled) as flat, WarpedVRT(flat, **sharp, **grid) as vrt:
                rasterio.shutil.copy(vrt, path, driver="GTiff", tiled=True, compress="deflate")

        return save

    def deep():
        values = pixels.astype("uint16") * 8
        values[:3, :3] = 60_000
        return values

    def collared(values, fill):
        return np.pad(values, ((0, 500), (0, 700), (0, 0)), constant_values=fill)

    def palette(path):
        numbers, colours = _quantised(pixels)
        write(lambda: numbers, edit=lambda d: d.write_colormap(1, colours))(path)

    if not tiled.exists():
        write(lambda: pixels)(tiled)
    corners = [(column, row) for row in (0, height) for column in (0, width)]
    places = np.array([north_up @ corner for corner in corners])
    points = [GroundControlPoint(*c[::-1], *p) for c, p in zip(corners, places, strict=True)]
    to_degrees = pyproj.Transformer.from_crs(CRS, "EPSG:4326", always_xy=True)
    west, south, east, north = to_degrees.transform_bounds(*places.min(0), *places.max(0))
    degrees = rasterio.transform.from_bounds(west, south, east, north, width, height)
    side = int(np.hypot(width, height))
    turned = north_up @ Affine.translation(width / 2, height / 2) @ Affine.rotation(30)
    turned @= Affine.translation(-side / 2, -side / 2)
    tags = (Tag.blue, Tag.green, Tag.red, Tag.undefined)
    opaque = np.full_like(pixels[..., 0], 255)
    return {
        "COG": copy(driver="COG", compress="deflate"),
        "tiled": write(lambda: pixels),
        "striped raw": write(lambda: pixels, tiled=False, compress=None),
        "striped LZW": write(lambda: pixels, tiled=False, compress="lzw"),
        "VRT": copy(driver="VRT"),
        "PNG": copy(driver="PNG", zlevel=1),
        "JPEG": copy(driver="JPEG", quality=95),
        "JPEG 2000": copy(driver="JP2OpenJPEG", reversible=True, quality=100),
        "uint16": write(deep),
        "float32": write(lambda: deep().astype("float32") / 2040),
        "BGRN uint16": write(
            lambda: deep()[..., [2, 1, 0, 0]], edit=lambda d: setattr(d, "colorinterp", tags)
        ),
        "8 bands uint16": write(lambda: deep()[..., [2, 2, 1, 1, 0, 0, 0, 0]]),
        "RGBA": write(lambda: np.dstack([pixels, opaque]), alpha="yes"),
        "palette": palette,
        "grey": write(lambda: cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]),
        "collar of 0": write(lambda: collared(pixels, 0), nodata=0),
        "collar of 65535": write(lambda: collared(deep(), 65535), nodata=65535),
        "dark": write(lambda: pixels // 3),
        "hazy": write(lambda: pixels // 2 + 110),
        "south-up": write(lambda: pixels[::-1], north_up @ Affine(1, 0, 0, 0, -1, height)),
        "feet": write(lambda: pixels, Affine.scale(3937 / 1200) @ north_up, crs=FEET),
        "GCPs": write(lambda: pixels, None, gcps=points),
        "RPCs": write(lambda: pixels, None, crs=None, rpcs=_rpcs(corners, places, to_degrees)),
        # No pixel changes here, so this shows what the model alone does on another grid.
        "moved by 3 and 5 px": write(
            lambda: np.pad(pixels, ((5, 0), (3, 0), (0, 0))), north_up @ Affine.translation(-3, -5)
        ),
        "EPSG 3857": warp(crs="EPSG:3857"),
        "EPSG 4326": warp(crs="EPSG:4326", transform=degrees, width=width, height=height),
        "EPSG 4326, square degrees": warp(crs="EPSG:4326"),
        "turned 30°": warp(crs=CRS, transform=turned, width=side, height=side),
        "twice as fine": write(
            lambda: cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC),
            north_up @ Affine.scale(0.5),
        ),
    }


def _quantised(pixels: np.ndarray) -> tuple[np.ndarray, dict[int, tuple[int, ...]]]:
    """(H, W, 1) numbers, and their 256 colours."""
    cv2.setRNGSeed(0)
    sample = np.random.default_rng(0).choice(pixels.reshape(-1, 3), 30_000).astype("float32")
    rounds = (cv2.TERM_CRITERIA_MAX_ITER, 10, 0)
    colours = cv2.kmeans(sample, 256, None, rounds, 1, cv2.KMEANS_PP_CENTERS)[2]
    cube = np.mgrid[2:256:4, 2:256:4, 2:256:4].reshape(3, -1).T.astype("float32")
    nearest = cv2.batchDistance(cube, colours, cv2.CV_32F, K=1)[1].reshape(64, 64, 64)
    numbers = nearest.astype("uint8")[*(pixels // 4).transpose(2, 0, 1)]
    return numbers[..., None], dict(enumerate(map(tuple, colours.round().astype(int).tolist())))


def _rpcs(corners: list, places: np.ndarray, to_degrees: pyproj.Transformer) -> RPC:
    """Bilinear ones, through the four corners."""
    lon, lat = to_degrees.transform(*places.T)
    x, y = (lon - lon.mean()) / 0.1, (lat - lat.mean()) / 0.1
    terms = np.column_stack([np.ones(4), x, y, x * y])
    fitted = np.zeros((20, 2))
    fitted[[0, 1, 2, 4]] = np.linalg.solve(terms, np.array(corners) - 0.5)
    sample, line, one = *fitted.T.tolist(), [1] + [0] * 19
    return RPC(0, 1, lat.mean(), 0.1, one, line, 0, 1, lon.mean(), 0.1, one, sample, 0, 1)

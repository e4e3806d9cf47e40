"""One real scene stored in many ways: are the objects the same, and what does each form cost?"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp as Tag
from rasterio.enums import Resampling
from rasterio.transform import Affine, from_origin
from rasterio.vrt import WarpedVRT

import skysift
from skysift.geometry.overlap import iou, touching_pairs
from skysift.scenes.frames import moved
from tests.painting import write_raster

CRS = "EPSG:32633"


def forms(pixels: np.ndarray, gsd_m: float, folder: Path) -> Iterator[tuple[str, Path]]:
    north_up = from_origin(500_000, 6_650_000, gsd_m, gsd_m)
    height, width, _ = pixels.shape

    def write(name, values, transform=north_up, **profile):
        place = {"crs": CRS, "transform": transform, "tiled": True, "compress": "deflate"}
        return name, write_raster(folder / f"{name}.tif", values, **place | profile)

    def copy(name, suffix, source=None, **options):
        rasterio.shutil.copy(source or tiled, folder / f"{name}{suffix}", **options)
        return name, folder / f"{name}{suffix}"

    tiled = write("tiled", pixels)[1]
    yield copy("COG", ".tif", driver="COG", compress="deflate")
    yield "tiled", tiled
    yield write("striped LZW", pixels, tiled=False, compress="lzw")
    yield copy("VRT", ".vrt", driver="VRT")
    yield copy("PNG", ".png", driver="PNG", zlevel=1)
    yield copy("JPEG 2000", ".jp2", driver="JP2OpenJPEG", reversible=True, quality=100)
    deep = pixels.astype("uint16") * 8
    deep[:3, :3] = 60_000
    yield write("uint16", deep)
    yield write("float32", deep.astype("float32") / 2040)
    tags = (Tag.blue, Tag.green, Tag.red, Tag.undefined)
    yield write(
        "BGRN uint16", deep[..., [2, 1, 0, 0]], edit=lambda d: setattr(d, "colorinterp", tags)
    )
    yield write("RGBA", np.dstack([pixels, np.full_like(pixels[..., 0], 255)]), alpha="yes")
    collar = ((0, 500), (0, 700), (0, 0))
    yield write("collar", np.pad(pixels, collar), nodata=0)
    yield write("dark", pixels // 3)
    yield write("hazy", (pixels * 0.5 + 110).astype("uint8"))
    yield write("south-up", pixels[::-1], north_up @ Affine(1, 0, 0, 0, -1, height))
    corners = [(row, column) for row in (0, height) for column in (0, width)]
    points = [GroundControlPoint(*corner, *(north_up @ corner[::-1])) for corner in corners]
    yield write("GCPs", pixels, None, gcps=points)
    finer = cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    yield write("twice as fine", finer, north_up @ Affine.scale(0.5))
    side = int(np.hypot(width, height))
    turned = north_up @ Affine.translation(width / 2, height / 2) @ Affine.rotation(30)
    turned @= Affine.translation(-side / 2, -side / 2)
    warps = {
        "EPSG 4326": {"crs": "EPSG:4326"},
        "EPSG 3857": {"crs": "EPSG:3857"},
        "turned 30°": {"crs": CRS, "transform": turned, "width": side, "height": side},
    }
    for name, warp in warps.items():
        with (
            rasterio.open(tiled) as flat,
            WarpedVRT(flat, resampling=Resampling.cubic, **warp) as vrt,
        ):
            yield copy(name, ".tif", vrt, driver="GTiff", tiled=True, compress="deflate")


def shared(first: skysift.Result, second: skysift.Result) -> float:
    """The share of the first's objects that the second has, by class and an IoU over 0.5."""
    ours, theirs = (moved(found.corners_map, found.crs, CRS) for found in (first, second))
    i, j, _ = touching_pairs(ours, theirs)
    same = (first.label[i] == second.label[j]) & (iou(ours[i], theirs[j]) > 0.5)
    return len(set(i[same])) / len(first)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", help="an 8-bit RGB image")
    parser.add_argument("gsd", type=float, help="its pixel size in metres")
    parser.add_argument("work", type=Path, help="a folder for the copies")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    first = None
    print("| Form | Objects | Of the COG's | Detecting, s | Decoding alone, s |")
    for name, path in forms(cv2.imread(options.image)[..., ::-1], options.gsd, options.work):
        first = skysift.detect(path) if first is None else first
        started = time.perf_counter()
        found = skysift.detect(path)
        between = time.perf_counter()
        with rasterio.open(path) as dataset:
            dataset.read()
        times = f"{between - started:.2f} | {time.perf_counter() - between:.2f}"
        print(f"| {name} | {len(found)} | {shared(first, found):.1%} | {times} |", flush=True)


if __name__ == "__main__":
    main()

"""Large deflate COGs joined from labelled images, laid out as DOTA datasets."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import cv2
import rasterio
import rasterio.shutil
from rasterio.transform import from_origin
from rasterio.windows import Window

from skysift.formats.labels.dataset import LabelledImage


def join(images: Sequence[LabelledImage], across: int, gsd_m: float, folder: Path) -> Path:
    """Lay square images of one size on a grid, repeating them as needed. Return the raster."""
    raster = folder / "images" / "mosaic.tif"
    if raster.exists():
        return raster
    side = len(cv2.imread(str(images[0].path)))
    plain = folder / "plain.tif"
    raster.parent.mkdir(parents=True, exist_ok=True)
    profile = {"width": across * side, "height": across * side, "count": 3, "dtype": "uint8"}
    place = {"crs": "EPSG:32633", "transform": from_origin(500_000, 5_000_000, gsd_m, gsd_m)}
    lines = []
    with rasterio.open(plain, "w", tiled=True, bigtiff="yes", **profile, **place) as dataset:
        for number in range(across * across):
            image = images[number % len(images)]
            top, left = (side * step for step in divmod(number, across))
            pixels = cv2.imread(str(image.path))[..., ::-1].transpose(2, 0, 1)
            dataset.write(pixels, window=Window(left, top, side, side))
            lines += label_lines(image, left, top)
    write_labels(folder, "mosaic", lines)
    rasterio.shutil.copy(plain, folder / "cog.tif", driver="COG", compress="deflate")
    plain.unlink()
    return (folder / "cog.tif").rename(raster)


def singles(images: Sequence[LabelledImage], count: int, folder: Path) -> Path:
    """The images of a mosaic one by one, each as often as it is in there. Return their folder."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        image = images[number % len(images)]
        shutil.copyfile(image.path, folder / "images" / f"{number}{image.path.suffix}")
        write_labels(folder, str(number), label_lines(image))
    return folder / "images"


def label_lines(image: LabelledImage, left: int = 0, top: int = 0) -> list[str]:
    corners = (image.corners_px + [left, top]).reshape(-1, 8)
    return [
        f"{' '.join(map(str, numbers))} {name} {int(ignored)}\n"
        for numbers, name, ignored in zip(corners, image.names, image.ignored, strict=True)
    ]


def write_labels(folder: Path, stem: str, lines: Sequence[str]) -> None:
    (folder / "labelTxt").mkdir(exist_ok=True)
    (folder / "labelTxt" / f"{stem}.txt").write_text("".join(lines))

"""Writing a dataset in another layout, and saying what that layout cannot hold."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from skysift.errors import OptionError, OutputError
from skysift.files import staged
from skysift.formats.labels import coco, dota, gis, voc, yolo
from skysift.formats.labels.dataset import Dataset, LabelledImage
from skysift.geometry.boxes import are_upright
from skysift.geometry.overlap import areas_of
from skysift.names import folded
from skysift.scenes.gdal import copy_raster


@dataclass(frozen=True)
class _Layout:
    write: Callable[[Dataset, Path], None]
    holds: set[str]
    images: str = "images"


_LAYOUTS = {
    "dota": _Layout(dota.write, {"rotation", "skew", "front", "flag", "gsd", "empty"}),
    "yolo-obb": _Layout(yolo.write, {"rotation", "space", "empty"}),
    "coco": _Layout(coco.write, {"rotation", "flag", "space", "empty"}),
    "voc": _Layout(voc.write, {"flag", "space", "empty"}, "JPEGImages"),
    "vector": _Layout(gis.write, {"rotation", "front", "flag", "space"}),
}


def write_dataset(dataset: Dataset, folder: Path, layout: str) -> list[str]:
    """Write labels and copies of their images into a new folder. Return what was lost."""
    if layout not in _LAYOUTS:
        raise OptionError(f"--to is one of {', '.join(_LAYOUTS)}, not {layout}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OutputError(f"{folder} exists; name a new folder")
    chosen = _LAYOUTS[layout]
    with staged(folder.resolve()) as target:
        (target / chosen.images).mkdir(parents=True)
        chosen.write(replace(dataset, images=_copied(dataset, target / chosen.images)), target)
    return [
        f"{layout} cannot hold {what}: {count:,}"
        for feature, (count, what) in _features(dataset).items()
        if count and feature not in chosen.holds
    ]


def _copied(dataset: Dataset, folder: Path) -> list[LabelledImage]:
    """Images that share a stem get their place in the dataset after it."""
    stems = Counter(folded(image.path.stem) for image in dataset.images)
    copies = []
    for number, image in enumerate(dataset.images, 1):
        stem = image.path.stem + f"~{number}" * (stems[folded(image.path.stem)] > 1)
        copies.append(replace(image, path=folder / image.path.with_stem(stem).name))
        copy_raster(str(image.path), str(copies[-1].path))
    return copies


def _features(dataset: Dataset) -> dict[str, tuple[int, str]]:
    corners, images = dataset.corners_px, dataset.images
    sides = np.hypot(*(corners - np.roll(corners, 1, axis=1)).T)
    skewed = ~np.isclose(sides[:2], sides[2:], atol=0.5).all(axis=0)
    skewed |= ~np.isclose(areas_of(corners), sides[0] * sides[1], rtol=0.01)
    return {
        "rotation": (
            int((~are_upright(corners)).sum()),
            "rotation, so boxes became their envelopes",
        ),
        "skew": (int(skewed.sum()), "quadrilaterals, which are read back as rectangles"),
        "front": (sum(int(image.fronted.sum()) for image in images), "the fronts of objects"),
        "flag": (sum(int(image.ignored.sum()) for image in images), "flags for difficult objects"),
        "gsd": (sum(image.gsd_m is not None for image in images), "the pixel sizes of images"),
        "space": (
            sum(" " in name for name in dataset.classes),
            "class names with spaces, now dashes",
        ),
        "empty": (sum(not image.names for image in images), "that images were seen to be empty"),
    }

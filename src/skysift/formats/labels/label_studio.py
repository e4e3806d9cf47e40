"""Label Studio's JSON export: rectangles and polygons, in percent of the image."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from skysift.errors import LabelError
from skysift.formats.images import ImageIndex, header_of
from skysift.formats.labels.coco import MALFORMED
from skysift.formats.labels.dataset import Dataset, LabelledImage, Shape
from skysift.formats.text import finite
from skysift.names import class_name

_NAMING = ("rectanglelabels", "polygonlabels", "labels")


def fits(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and "data" in first


def read_content(content: Any, file: Path, images: Sequence[Path]) -> Dataset:
    """A task's last annotation counts. A task with none was never labelled, and is left out."""
    index, labelled, others = ImageIndex(images), [], 0
    for number, task in enumerate(content, 1):
        try:
            done = [one for one in task.get("annotations", []) if not one.get("was_cancelled")]
            if not done:
                continue
            image = _image(task["data"], index, file)
            raster = header_of(image).raster
            # A region and its label may be separate results that share an id.
            regions: dict[object, dict[str, Any]] = {}
            for place, result in enumerate(done[-1]["result"]):
                regions.setdefault(result.get("id", place), {}).update(result.get("value", {}))
            drawn = [one for one in regions.values() if one.keys() & {"points", "height"}]
            others += len(regions) - len(drawn)
            shapes = [_shape(region, raster.width, raster.height) for region in drawn]
        except (*MALFORMED, StopIteration) as error:
            raise LabelError(f"{file}, task {number}: a missing or bad value ({error})") from error
        labelled.append(LabelledImage.of(image, shapes))
    dataset = Dataset(labelled).noting(len(content) - len(labelled), "unlabelled tasks, left out")
    return dataset.noting(others, "results that are neither rectangles nor polygons, left out")


def _image(data: dict[str, Any], index: ImageIndex, file: Path) -> Path:
    url = str(data.get("image") or next(iter(data.values())))
    name = unquote(url.partition("?d=")[2] or url.partition("?")[0])
    # An upload gets eight hexadecimal digits before its name.
    return index.find(
        name if index.fitting(name) else re.sub(r"(^|/)[0-9a-f]{8}-", r"\1", name), file
    )


def _shape(region: dict[str, Any], width: int, height: int) -> Shape:
    names = [name for key in _NAMING for name in region.get(key, [])]
    if len(names) != 1:
        raise ValueError(f"a region has {len(names)} labels")
    pixels = np.array([width, height]) / 100
    if "points" in region:
        points = np.reshape(finite(np.ravel(region["points"])), (-1, 2))
        return Shape(class_name(names[0]), np.vstack([points, points]) * pixels, is_outline=True)
    x, y, across, down = finite(region[key] for key in ("x", "y", "width", "height"))
    # It turns clockwise about its top left corner.
    turn = np.exp(1j * np.radians(finite([region.get("rotation") or 0])[0]))
    offsets = np.array([[0, 0], [across, 0], [across, down], [0, down]]) * pixels @ [1, 1j] * turn
    return Shape(
        class_name(names[0]), np.column_stack([offsets.real, offsets.imag]) + (x, y) * pixels
    )

"""COCO JSON: boxes, outlines, and boxes turned as CVAT exports them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skysift.errors import LabelError
from skysift.formats.images import ImageIndex, header_of
from skysift.formats.labels.dataset import Dataset, LabelledImage, Shape, check_size
from skysift.formats.text import finite
from skysift.geometry.boxes import corners_of, envelopes_of
from skysift.geometry.overlap import areas_of
from skysift.names import class_name, numbers_of

MALFORMED = (KeyError, TypeError, ValueError, AttributeError)


def fits(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "annotations", "categories"} <= content.keys()


def read_content(content: Any, file: Path, images: Sequence[Path]) -> Dataset:
    index, place = ImageIndex(images), "its categories or images"
    try:
        names = {entry["id"]: class_name(entry["name"]) for entry in content["categories"]}
        paths = {entry["id"]: index.find(entry["file_name"], file) for entry in content["images"]}
        for entry in content["images"]:
            check_size(
                paths[entry["id"]],
                float(entry.get("width") or 0),
                float(entry.get("height") or 0),
                file,
            )
        shapes: dict[Any, list[Shape]] = {number: [] for number in paths}
        for number, entry in enumerate(content["annotations"], 1):
            place = f"annotation {number}"
            shapes[entry["image_id"]].append(_shape(names[entry["category_id"]], entry))
    except MALFORMED as error:
        raise LabelError(f"{file}, {place}: a missing or bad value ({error})") from error
    return Dataset([LabelledImage.of(paths[number], some) for number, some in shapes.items()])


def _shape(name: str, entry: dict[str, Any]) -> Shape:
    ignored = bool(entry.get("iscrowd") or entry.get("ignore"))
    turn = (entry.get("attributes") or {}).get("rotation") or 0
    outline = entry.get("segmentation")
    if outline and isinstance(outline, list) and not turn:  # A run-length mask leaves the box.
        points = np.reshape(finite(np.hstack(outline)), (-1, 2))
        if len(points) > 2:
            return Shape(name, points, ignored, is_outline=True)
    left, top, width, height, degrees = finite([*entry["bbox"], turn])
    box = [left + width / 2, top + height / 2, width, height, np.radians(degrees)]
    return Shape(name, corners_of(np.array([box]))[0], ignored)


def write(dataset: Dataset, folder: Path) -> None:
    classes = dataset.classes
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, image in enumerate(dataset.images, 1):
        raster = header_of(image.path).raster
        size = {"width": raster.width, "height": raster.height}
        images.append({"id": number, "file_name": image.path.name, **size})
        bounds = envelopes_of(image.corners_px)
        columns = {
            "category_id": numbers_of(image.names, classes) + 1,
            "bbox": np.hstack([bounds[:, :2], bounds[:, 2:] - bounds[:, :2]]).round(2),
            "segmentation": image.corners_px.reshape(-1, 1, 8).round(2),
            "area": areas_of(image.corners_px).round(2),
            "iscrowd": image.ignored.astype(int),
        }
        for row in zip(*(column.tolist() for column in columns.values()), strict=True):
            fields = dict(zip(columns, row, strict=True))
            annotations.append({"id": len(annotations) + 1, "image_id": number, **fields})
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(content), encoding="utf-8")

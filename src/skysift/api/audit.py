"""Checking labels before any time is spent on training."""

import difflib
import tempfile
from collections.abc import Iterator
from itertools import combinations, zip_longest
from pathlib import Path

import numpy as np

from skysift.api.inspection import Rows
from skysift.arrays import Flags, Pixels
from skysift.errors import OutputError
from skysift.files import check_writable, staged
from skysift.formats.images import header_of
from skysift.formats.labels.dataset import Dataset, LabelledImage
from skysift.geometry.boxes import boxes_of, corners_of
from skysift.geometry.overlap import iou, touching_pairs
from skysift.names import class_key, numbers_of
from skysift.reports.picture import Marks, chip, contact_sheet, encoded

_SAME_IOU = 0.9
_MOST_CHIPS = 60


def class_table(dataset: Dataset) -> Rows:
    labels = numbers_of(dataset.names, dataset.classes)
    lengths = boxes_of(dataset.corners_px)[:, 2:4].max(axis=1)
    ignored = np.concatenate([image.ignored for image in dataset.images])
    table: Rows = [("class", "objects", "not scored", "shortest px", "median px", "longest px")]
    for number, name in enumerate(dataset.classes):
        own = labels == number
        figures = (own.sum(), ignored[own].sum(), *np.quantile(lengths[own], [0, 0.5, 1]))
        table.append((name, *(f"{figure:,.0f}" for figure in figures)))
    return table


def findings(dataset: Dataset) -> Rows:
    """Facts and likely mistakes, each with a count and where the first is."""
    found: dict[str, list[LabelledImage]] = {
        "images with no labels": [image for image in dataset.images if not image.names]
    }
    for image in dataset.images:
        for what, flags in _oddities(image):
            found.setdefault(what, []).extend([image] * int(flags.sum()))
    rows: Rows = [("images", f"{len(dataset.images):,}")]
    rows.append(("boxes", "upright" if dataset.upright else "oriented"))
    rows += [
        (what, f"{len(images):,}, first {images[0].path.name}" if images else "0")
        for what, images in found.items()
    ]
    spellings = sorted(set(dataset.names))
    alike = [pair for pair in combinations(spellings, 2) if _alike(*pair)]
    rows.append(("near-identical names", "; ".join(" and ".join(pair) for pair in alike) or "none"))
    return rows + [("note", note) for note in dataset.notes]


def _oddities(image: LabelledImage) -> Iterator[tuple[str, Flags]]:
    raster, corners = header_of(image.path).raster, image.corners_px
    size = (raster.width, raster.height)
    off = ((corners.max(axis=1) <= 0) | (corners.min(axis=1) >= size)).any(axis=1)
    yield "boxes off the image", off
    yield "boxes over its edge", ((corners < -1) | (corners - 1 > size)).any(axis=(1, 2)) & ~off
    boxes = boxes_of(corners)
    yield "boxes under a pixel wide", boxes[:, 2:4].min(axis=1) < 1
    rectangles = corners_of(boxes)
    first, second, _ = touching_pairs(rectangles, rectangles)
    first, second = first[first < second], second[first < second]
    twins = second[iou(rectangles[first], rectangles[second]) > _SAME_IOU]
    yield "duplicates", np.isin(np.arange(len(boxes)), twins)


def _alike(first: str, second: str) -> bool:
    return difflib.SequenceMatcher(None, class_key(first), class_key(second)).ratio() >= 0.85


def write_sheet(dataset: Dataset, path: Path | None, *, overwrite: bool) -> Path:
    """Write the contact sheet, into a temporary folder if there is no path."""
    path = path or Path(tempfile.mkdtemp(prefix="skysift-"), "labels.jpg")
    if path.suffix.lower() not in (".jpg", ".png"):
        raise OutputError(f"{path} must end in .jpg or .png")
    check_writable(path, overwrite=overwrite)
    with staged(path) as target:
        target.write_bytes(encoded(_sheet(dataset), path.suffix.lower()))
    return path


def _sheet(dataset: Dataset) -> Pixels:
    """Objects of each class in turn, with the boxes around them drawn."""
    classes = dataset.classes
    labels = numbers_of(dataset.names, classes)
    places = [(image, row) for image in dataset.images for row in range(len(image.names))]
    random = np.random.default_rng(0)
    turns = zip_longest(
        *(
            random.permutation(np.flatnonzero(labels == n))[:_MOST_CHIPS]
            for n in range(len(classes))
        )
    )
    chosen = [index for turn in turns for index in turn if index is not None][:_MOST_CHIPS]
    chips = []
    for index in sorted(chosen, key=lambda index: labels[index]):
        image, row = places[index]
        marks = Marks(image.corners_px, numbers_of(image.names, classes), image.fronted)
        with header_of(image.path).scene() as scene:
            chips.append((image.names[row], chip(scene, image.corners_px[row], marks)))
    return contact_sheet(chips)

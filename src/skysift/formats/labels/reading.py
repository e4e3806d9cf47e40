"""Choosing the reader for a dataset, from its folders or its file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from skysift.errors import LabelError, OptionError
from skysift.formats.areas import read_areas
from skysift.formats.images import IMAGE_SUFFIXES, header_of, images_in, subfolder
from skysift.formats.labels import coco, dota, gis, label_studio, nwpu, ucas, voc, yolo
from skysift.formats.labels.dataset import Dataset
from skysift.formats.text import read_json
from skysift.geometry.boxes import boxes_of
from skysift.names import numbers_of

LABEL_SUFFIXES = (".json", *yolo.SUFFIXES)
"""Of the files that stand for a whole dataset."""

_SPLIT_FOLDERS = {"train": ("train",), "val": ("val", "valid", "validation")}
_JSON_KINDS = (coco, label_studio)


@dataclass(frozen=True)
class Labelling:
    """Labels that are kept apart from their images, and the ground that they cover."""

    labels: Path | None = None
    label_field: str | None = None
    area: Path | None = None


def read_dataset(data: Path, split: str, labelling: Labelling | None = None) -> Dataset:
    """Read a folder, a label file, or rasters with their labels.

    `split`, "train" or "val", chooses the part where the dataset holds several.
    """
    labelling = labelling or Labelling()
    for path in (data, labelling.labels):
        if path is not None and not path.exists():
            raise LabelError(f"{path} does not exist")
    if labelling.labels is not None:
        dataset = _read_file(labelling.labels, images_in(data), split, labelling)
    elif data.is_dir():
        dataset = _read_folder(data, split, labelling)
    elif data.suffix.lower() in IMAGE_SUFFIXES:
        raise OptionError(f"{data} is an image; name its labels with --labels")
    else:
        beside = [] if data.suffix.lower() in yolo.SUFFIXES else images_in(data.parent)
        if not beside and data.resolve().parent.name.lower() == "annotations":
            beside = images_in(data.resolve().parent.parent)
        dataset = _read_file(data, beside, split, labelling)
    if labelling.area is not None:
        dataset = _within(dataset, labelling.area)
    if not dataset.names:
        raise LabelError(f"{data} has no labelled objects")
    return _with_true_fronts(dataset)


def _read_folder(folder: Path, split: str, labelling: Labelling) -> Dataset:
    for read in (dota.read, nwpu.read, yolo.read, ucas.read):
        if dataset := read(folder, split):
            return dataset
    part = next(filter(None, (subfolder(folder, name) for name in _SPLIT_FOLDERS[split])), None)
    files = [
        file
        for file in _label_files(folder, {".json"}, split, named_only=part is not None)
        if any(kind.fits(read_json(file)) for kind in _JSON_KINDS)
    ]
    if not files and part is not None:
        return _read_folder(part, split, labelling)
    if not files and (dataset := voc.read(folder, split)):
        return dataset
    # Vector files come last, since one may as well be a result that was saved there.
    files = files or _label_files(folder, set(gis.SUFFIXES), split)
    if len(files) > 1:
        raise LabelError(
            f"{folder} has both {files[0].name} and {files[1].name}; choose with --labels"
        )
    if not files:
        raise LabelError(
            f"{folder} holds no labels that skysift reads: DOTA, NWPU VHR-10, UCAS-AOD, VOC, "
            "YOLO, COCO, Label Studio, or a vector file named with --labels"
        )
    dataset = _read_file(files[0], images_in(folder), split, labelling)
    if files[0].suffix.lower() in gis.SUFFIXES:
        return replace(dataset, notes=[f"took the labels from {files[0]}", *dataset.notes])
    return dataset


def _label_files(
    folder: Path, suffixes: set[str], split: str, *, named_only: bool = False
) -> list[Path]:
    """The files in a folder or its `annotations`; only those named for the split, if any are."""
    places = filter(None, (folder, subfolder(folder, "annotations")))
    paths = sorted(path for place in places for path in place.iterdir() if path.name[0] != ".")
    files = [path for path in paths if path.suffix.lower() in suffixes]
    named = [file for file in files if split in file.stem.lower()]
    return named if named or named_only else files


def _read_file(file: Path, images: Sequence[Path], split: str, labelling: Labelling) -> Dataset:
    suffix = file.suffix.lower()
    if suffix in yolo.SUFFIXES:
        return yolo.read_file(file, split)
    if not images:
        raise LabelError(f"there are no images for {file}; pass their folder, and it as --labels")
    if suffix == ".xml":
        return voc.read_files([file], images)
    if suffix == ".csv":
        return gis.read_table(file, images)
    if suffix == ".json":
        content = read_json(file)
        for kind in _JSON_KINDS:
            if kind.fits(content):
                dataset: Dataset = kind.read_content(content, file, images)
                return dataset
    dataset = gis.read_file(file, images, labelling.label_field)
    if labelling.area is not None:
        return dataset
    # Nothing says that anyone looked at a raster with no labels, so it cannot be taught as empty.
    seen = [image for image in dataset.images if image.names]
    return replace(dataset, images=seen).noting(
        len(images) - len(seen), "rasters with no labels, left out"
    )


def _within(dataset: Dataset, path: Path) -> Dataset:
    areas = read_areas(path)
    parts = [image.within(areas.on_raster(header_of(image.path))) for image in dataset.images]
    kept = replace(dataset, images=[part for part in parts if part.area_px and part.area_px.area])
    if not kept.names:
        raise LabelError(f"no label lies in the polygons of {path}")
    return kept.noting(len(dataset.names) - len(kept.names), "labels outside the area, left out")


def _with_true_fronts(dataset: Dataset) -> Dataset:
    """Real fronts face all ways. Tools that know of none keep the first edge to half the circle."""
    fronted = np.concatenate([image.fronted for image in dataset.images])
    if not fronted.any():
        return dataset
    labels, angles = numbers_of(dataset.names, dataset.classes), boxes_of(dataset.corners_px)[:, 4]
    for label in np.unique(labels[fronted]):
        faced = np.sort(angles[fronted & (labels == label)])
        if dataset.upright or np.diff(faced, append=faced[0] + 2 * np.pi).max() > 0.95 * np.pi:
            fronted[labels == label] = False
    parts = np.split(fronted, np.cumsum([len(image.names) for image in dataset.images])[:-1])
    images = zip(dataset.images, parts, strict=True)
    return replace(dataset, images=[replace(image, fronted=part) for image, part in images])

"""YOLO's layout: a `data.yaml`, and boxes, oriented boxes or outlines in shares of the image."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from skysift.errors import LabelError
from skysift.formats.images import files_in, header_of, images_in, paired
from skysift.formats.labels.dataset import Dataset, LabelledImage, Shape
from skysift.formats.text import bad_line, finite, numbered_lines, read_text
from skysift.geometry.boxes import corners_of
from skysift.names import class_name, numbers_of

SUFFIXES = (".yaml", ".yml")
_FAR_OFF = 10  # Shares this far off the image can only be pixels.


def read(folder: Path, split: str) -> Dataset | None:
    files = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in SUFFIXES]
    files = [file for file in files if file.name[0] != "." and "names" in _settings(file)]
    if len(files) > 1:
        raise LabelError(f"{folder} has both {files[0].name} and {files[1].name}; name one")
    return read_file(files[0], split) if files else None


def read_file(file: Path, split: str) -> Dataset:
    settings = _settings(file)
    names = settings.get("names")
    if not isinstance(names, list | dict):
        raise LabelError(f"{file} has no list of names")
    names = {str(k): v for k, v in (enumerate(names) if isinstance(names, list) else names.items())}
    entries = settings.get(split)
    if not entries:
        raise LabelError(f"{file} has no {split} images")
    labelled = []
    for entry in entries if isinstance(entries, list) else [entries]:
        place = _located(file, str(settings.get("path", "")), str(entry))
        if place.is_dir():
            images = images_in(place)
            texts = files_in(_labels_for(place), {".txt"})
        else:
            images = [_located(place, "", line) for _, line in numbered_lines(place)]
            texts = [_labels_for(image.parent) / f"{image.stem}.txt" for image in images]
        texts = [text for text in texts if text.is_file() and text.name != "classes.txt"]
        labelled += [
            LabelledImage.of(image, _shapes(image, text, names) if text else [])
            for image, text in paired(images, texts)
        ]
    return Dataset(labelled)


def _settings(file: Path) -> dict[str, Any]:
    try:
        # Every value stays text: a class called "no" is not a boolean.
        settings = yaml.load(read_text(file), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise LabelError(f"{file} is not YAML: {' '.join(str(error).split())}") from error
    return settings if isinstance(settings, dict) else {}


def _located(file: Path, root: str, entry: str) -> Path:
    """A dataset that has moved keeps its old `path`, and Roboflow's entries start with `../`."""
    entry = entry.replace("\\", "/")
    for path in (entry.removeprefix("../"), Path(root, entry), entry):
        if (file.parent / path).exists():
            return file.parent / path
    raise LabelError(f"{file} names {entry}, which is not there")


def _labels_for(images: Path) -> Path:
    parts = list(images.parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts) if Path(*parts).is_dir() else images


def _shapes(image: Path, text: Path, names: dict[str, Any]) -> Sequence[Shape]:
    raster, shapes = header_of(image).raster, []
    for number, line in numbered_lines(text):
        try:
            label, *numbers = finite(line.split())
            name = class_name(names[f"{label:g}"])
            if len(numbers) == 4:
                points = corners_of(np.array([[*numbers, 0]]))[0]
            else:
                points = np.reshape(numbers, (max(len(numbers) // 2, 3), 2))
            if max(map(abs, numbers)) > _FAR_OFF:
                raise ValueError(line)
        except ValueError, KeyError:
            expected = "a class number from the names, then a box or corners in shares of the image"
            raise bad_line(text, number, line, expected) from None
        shapes.append(Shape(name, points * (raster.width, raster.height), False, len(numbers) != 4))
    return shapes


def write(dataset: Dataset, folder: Path) -> None:
    (folder / "labels").mkdir()
    classes = dataset.classes
    settings = {"train": "images", "val": "images", "names": dict(enumerate(classes))}
    text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    (folder / "data.yaml").write_text(text, encoding="utf-8")
    for image in dataset.images:
        raster = header_of(image.path).raster
        shares = (image.corners_px / (raster.width, raster.height)).reshape(-1, 8)
        rows = np.column_stack([numbers_of(image.names, classes), shares])
        np.savetxt(folder / "labels" / f"{image.path.stem}.txt", rows, "%d" + " %.8f" * 8)

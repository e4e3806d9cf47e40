"""UCAS-AOD's layout: a folder for each class, with a text file beside each image."""

from pathlib import Path

import numpy as np

from skysift.formats.images import files_in, images_in, paired, subfolder
from skysift.formats.labels.dataset import Dataset, LabelledImage, Shape
from skysift.formats.text import bad_line, finite, numbered_lines


def read(folder: Path, split: str) -> Dataset | None:
    places = {name: place for name in ("car", "plane") if (place := subfolder(folder, name))}
    if not any(files_in(place, {".txt"}) for place in places.values()):
        return None
    images = [
        LabelledImage.of(image, _shapes(text, name) if text else [])
        for name, place in places.items()
        for image, text in paired(images_in(place), files_in(place, {".txt"}))
    ]
    if negative := subfolder(folder, "neg"):
        images += map(LabelledImage, images_in(negative))
    return Dataset(images)


def _shapes(text: Path, name: str) -> list[Shape]:
    shapes = []
    for number, line in numbered_lines(text):
        try:
            corners = np.reshape(finite(line.split()), 13)[:8].reshape(4, 2)
        except ValueError:
            raise bad_line(text, number, line, "x1 y1 ... x4 y4 angle x y width height") from None
        shapes.append(Shape(name, corners))
    return shapes

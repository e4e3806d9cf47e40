"""Pascal VOC XML, as in RSOD and HRRSD, with the rotated boxes of DIOR-R and roLabelImg."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from skysift.arrays import Floats
from skysift.errors import LabelError
from skysift.formats.images import ImageIndex, files_in, header_of, images_in, subfolder
from skysift.formats.labels.dataset import Dataset, LabelledImage, Shape, check_size
from skysift.formats.text import finite, numbered_lines
from skysift.geometry.boxes import corners_of, corners_of_envelopes, envelopes_of
from skysift.names import class_name

_BOUNDS = ("xmin", "ymin", "xmax", "ymax")
_TURNED = ("cx", "cy", "w", "h", "angle")
_CORNERS = tuple(
    f"{axis}_{corner}"
    for corner in ("left_top", "right_top", "right_bottom", "left_bottom")
    for axis in "xy"
)


def read(folder: Path, split: str) -> Dataset | None:
    annotations = subfolder(folder, "Annotations") or folder
    # DIOR-R has every image twice, and its oriented boxes are the better ones.
    annotations = subfolder(annotations, "Oriented Bounding Boxes") or annotations
    files = [file for file in files_in(annotations, {".xml"}) if not file.stem.endswith(".aux")]
    listing = folder / "ImageSets" / "Main" / f"{split}.txt"
    if listing.is_file():
        listed = {line for _, line in numbered_lines(listing)}
        if absent := listed - {file.stem for file in files}:
            raise LabelError(f"{listing} lists {min(absent)}, which has no XML file")
        files = [file for file in files if file.stem in listed]
    images = images_in(subfolder(folder, "JPEGImages") or folder)
    dataset = read_files(files, images)
    if not dataset.images:
        return None
    left_out = 0 if listing.is_file() else len(images) - len(dataset.images)
    return dataset.noting(left_out, "images with no XML file, left out")


def read_files(files: Sequence[Path], images: Sequence[Path]) -> Dataset:
    """XML of other kinds, such as a raster's metadata, is passed over."""
    index, labelled = ImageIndex(images), []
    for file in files:
        try:
            root = ElementTree.parse(file).getroot()
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise LabelError(f"{file} is not well-formed XML: {error}") from error
        if root.tag != "annotation":
            continue
        # The name inside is often stale, from before the files were renamed.
        beside = file.with_suffix("").as_posix()
        named = beside if index.fitting(beside) else root.findtext("filename", file.stem).strip()
        image = index.find(named, file)
        try:
            size = finite(root.findtext(f"size/{side}") or 0 for side in ("width", "height"))
        except ValueError as error:
            raise LabelError(f"{file} has a size that is not a number") from error
        check_size(image, size[0], size[1], file)
        objects = enumerate(root.findall("object"), 1)
        labelled.append(LabelledImage.of(image, [_shape(file, *one) for one in objects]))
    return Dataset(labelled)


def _shape(file: Path, number: int, element: Element) -> Shape:
    try:
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        return Shape(class_name(element.findtext("name")), _corners(element), difficult)
    except ValueError as error:
        raise LabelError(f"{file}, object {number}: {error}") from error


def _corners(element: Element) -> Floats:
    for box, fields in (("robndbox", _CORNERS), ("robndbox", _TURNED), ("bndbox", _BOUNDS)):
        texts = [element.findtext(f"{box}/{field}") for field in fields]
        if None not in texts:
            row = np.array([finite(texts)])
            if fields is _CORNERS:
                return row.reshape(4, 2)
            return np.asarray((corners_of if fields is _TURNED else corners_of_envelopes)(row)[0])
    raise ValueError("it has no whole bndbox or robndbox")


def write(dataset: Dataset, folder: Path) -> None:
    (folder / "Annotations").mkdir()
    for image in dataset.images:
        raster, root = header_of(image.path).raster, Element("annotation")
        _fill(root, filename=image.path.name)
        _fill(SubElement(root, "size"), width=raster.width, height=raster.height, depth=3)
        bounds = envelopes_of(image.corners_px).round(2)
        for name, ignored, edges in zip(image.names, image.ignored, bounds, strict=True):
            _fill(element := SubElement(root, "object"), name=name, difficult=int(ignored))
            texts = (f"{edge:.10g}" for edge in edges)
            _fill(SubElement(element, "bndbox"), **dict(zip(_BOUNDS, texts, strict=True)))
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(
            folder / "Annotations" / f"{image.path.stem}.xml", "utf-8"
        )


def _fill(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)

"""Finding image files, and the one that a label or a result names."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import takewhile
from pathlib import Path, PurePosixPath

from skysift.errors import LabelError
from skysift.names import class_key, folded
from skysift.scenes.prepare import Described, Reading, describe

IMAGE_SUFFIXES = frozenset(
    {".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".vrt", ".bmp", ".webp", ".img", ".ntf"}
)


def files_in(folder: Path, suffixes: frozenset[str] | set[str]) -> list[Path]:
    """The files under a folder, without hidden ones such as macOS's `._` companions."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        # A link back to a parent would never end.
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and not here.is_relative_to((here / name).resolve())
        ]
        paths = (Path(parent, name) for name in names if name[0] != ".")
        found += [path for path in paths if path.suffix.lower() in suffixes]
    return sorted(found)


def images_in(path: Path) -> list[Path]:
    """The images under a folder; a file stands for itself."""
    return [path] if path.is_file() else files_in(path, IMAGE_SUFFIXES)


def header_of(path: Path) -> Described:
    with closing((described := describe(path, Reading())).raster):
        return described


def subfolder(folder: Path, name: str) -> Path | None:
    """The folder of that name, in any letter case and with a space, `-` or `_` between words."""
    matches = (path for path in sorted(folder.iterdir()) if class_key(path.name) == class_key(name))
    return next((path for path in matches if path.is_dir()), None)


class ImageIndex:
    """Finds an image by its stem, and by its suffix and folders where several share that."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._by_stem = defaultdict(list)
        for path in paths:
            self._by_stem[folded(path.stem)].append(path)

    def find(self, name: str, namer: object) -> Path:
        """`namer` is whatever gave the name, for the message."""
        fitting = self.fitting(name)
        if len(fitting) > 1:
            raise LabelError(f"{namer} names {name}, which fits {fitting[0]} and {fitting[1]}")
        if not fitting:
            raise LabelError(f"{namer} names the image {name}, which is not there")
        return fitting[0]

    def fitting(self, name: str) -> list[Path]:
        named = PurePosixPath(folded(name.replace("\\", "/")))
        paths = self._by_stem.get(named.stem if named.suffix in IMAGE_SUFFIXES else named.name, [])
        if len(paths) < 2:
            return paths

        def fit(path: Path) -> tuple[int, bool]:
            folders = [folded(part) for part in reversed(path.absolute().parent.parts)]
            shared = takewhile(
                bool, map(str.__eq__, folders, reversed(named.parent.parts), strict=False)
            )
            return sum(shared), path.suffix.lower() == named.suffix

        best = max(map(fit, paths))
        return [path for path in paths if fit(path) == best]


def paired(images: Sequence[Path], texts: Sequence[Path]) -> Iterator[tuple[Path, Path | None]]:
    """Each image with the label file of its stem, if any. Labels with no image are an error."""
    index = ImageIndex(images)
    owners: dict[Path, Path] = {}
    for text in texts:
        image = index.find(text.with_suffix("").as_posix(), text)
        if owners.setdefault(image, text) != text:
            raise LabelError(f"{owners[image]} and {text} both label {image}")
    return ((image, owners.get(image)) for image in images)

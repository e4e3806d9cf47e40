"""Labelled images, as every reader returns them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from pathlib import Path

import numpy as np

from skysift.arrays import Flags, Floats
from skysift.errors import LabelError
from skysift.names import class_key

IMAGE_SUFFIXES = frozenset(
    {".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".vrt", ".bmp", ".webp", ".img", ".ntf"}
)


@dataclass(frozen=True)
class LabelledImage:
    """An image and its objects, in the image's own pixels."""

    path: Path
    corners_px: Floats = field(default_factory=lambda: np.empty((0, 4, 2)))
    """(N, 4, 2)"""
    names: Sequence[str] = ()
    ignored: Flags = field(default_factory=lambda: np.empty(0, bool))
    """(N,) Objects that scoring neither asks for nor counts against a detector."""
    fronted: Flags = field(default_factory=lambda: np.empty(0, bool))
    """(N,) Whether the edge from the first corner to the second is really the front."""
    gsd_m: float | None = None


@dataclass(frozen=True)
class Dataset:
    """Labelled images, and the classes among them whose outline is a circle."""

    images: Sequence[LabelledImage]
    round_classes: frozenset[str] = frozenset()

    @property
    def classes(self) -> list[str]:
        """Each class once, in its first spelling, in alphabetical order."""
        spellings = dict.fromkeys(name for image in self.images for name in image.names)
        first = {class_key(name): name for name in reversed(spellings)}
        return [first[key] for key in sorted(first)]

    @property
    def upright(self) -> bool:
        """Whether every box has its sides along the image's."""
        corners = np.concatenate([image.corners_px for image in self.images])
        return bool((abs(corners - np.roll(corners, 1, axis=1)).min(axis=2) < 0.01).all())


def images_in(folder: Path) -> list[Path]:
    """The image files under a folder, without hidden files such as macOS's `._` companions."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def subfolder(folder: Path, name: str) -> Path | None:
    """The folder of that name, in any letter case and with a space, `-` or `_` between words."""
    matches = (path for path in sorted(folder.iterdir()) if class_key(path.name) == class_key(name))
    return next((path for path in matches if path.is_dir()), None)


def paired(images: Path, labels: Path) -> Iterator[tuple[Path, Path | None]]:
    """Each image with the text file of the same stem, if any. Labels with no image are an error."""
    texts = {
        path.stem.casefold(): path
        for path in sorted(labels.iterdir())
        if path.suffix.lower() == ".txt" and not path.name.startswith(".")
    }
    seen: dict[str, Path] = {}
    for image in images_in(images):
        other = seen.setdefault(image.stem.casefold(), image)
        if other != image:
            raise LabelError(f"{other} and {image} would share one label file; rename one")
        yield image, texts.pop(image.stem.casefold(), None)
    for text in texts.values():
        raise LabelError(f"{text} has no image of the same name in {images}")


def read_text(path: Traversable) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise LabelError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise LabelError(f"cannot read {path}: {error.strerror}") from error


def numbered_lines(path: Traversable) -> Iterator[tuple[int, str]]:
    """The lines of a text file that are not blank, with their numbers."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if stripped := line.strip():
            yield number, stripped


def bad_line(path: Traversable, number: int, line: str, expected: str) -> LabelError:
    return LabelError(f"{path}, line {number}: expected {expected}, found {line[:80]!r}")

"""Results as DOTA's Task 1 files: a `Task1_<class>.txt` for each class, in a zip or a folder."""

import re
import tempfile
import zipfile
from pathlib import Path, PurePath

import numpy as np

from skysift.errors import LabelError, OutputError
from skysift.formats.results.lines import lines_of, numbers, texts
from skysift.formats.results.objects import Delivery, Stored
from skysift.formats.text import bad_line, finite, numbered_lines

_PREFIX = "Task1_"
_LINE = " ".join(["{}"] * 10) + "\n"


def write(delivery: Delivery, path: Path) -> None:
    sources: dict[str, str] = {}

    def stem_of(source: str) -> str:
        if sources.setdefault(stem := PurePath(source).stem, source) != source:
            raise OutputError("Task 1 files name an image by its stem, and two inputs share one")
        return stem

    # A zip takes one file at a time, and the objects come with their classes mixed.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        files = {name: Path(folder, str(number)) for number, name in enumerate(delivery.classes)}
        for part in delivery.parts:
            for name, file in files.items():
                some = part[part.label == name]
                cells = [texts(some.source, stem_of), numbers("score", some.score)]
                cells += [numbers("corner", side) for side in some.corners_px.reshape(-1, 8).T]
                with file.open("a", encoding="utf-8", newline="") as text:
                    text.writelines(lines_of(_LINE, cells))
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, file in files.items():
                archive.write(file, _PREFIX + re.sub(r"[\s/\\:]", "-", name) + ".txt")


def read(path: Path) -> Stored:
    try:
        folder = path if path.is_dir() else zipfile.Path(path)
    except zipfile.BadZipFile as error:
        raise LabelError(f"{path} is not a zip file") from error
    pattern = re.compile(rf"{_PREFIX}(.+)\.txt", re.IGNORECASE)
    files = [(file, name[1]) for file in folder.iterdir() if (name := pattern.fullmatch(file.name))]
    if not files:
        raise LabelError(f"{path} holds no {_PREFIX}<class>.txt files")
    sources, labels, rows = [], [], []
    for file, label in files:
        for number, line in numbered_lines(file):
            source, *words = line.rsplit(maxsplit=9)
            try:
                row = finite(words)
            except ValueError:
                row = []
            if len(row) != 9:
                raise bad_line(file, number, line, "image score x1 y1 ... x4 y4")
            sources.append(source)
            labels.append(label)
            rows.append(row)
    table = np.array(rows, float).reshape(-1, 9)
    corners = table[:, 1:].reshape(-1, 4, 2)
    return Stored(np.array(sources, object), np.array(labels, object), table[:, 0], corners)

"""Results as DOTA's Task 1 files: a `Task1_<class>.txt` for each class, in a zip or a folder."""

import re
import zipfile
from pathlib import Path, PurePath

import numpy as np

from skysift.errors import LabelError, OutputError
from skysift.formats.results.objects import Delivery, Stored
from skysift.formats.text import bad_line, finite, numbered_lines

_PREFIX = "Task1_"


def write(delivery: Delivery, path: Path) -> None:
    objects = delivery.objects
    stems = {source: PurePath(source).stem for source in set(objects.source)}
    if len(set(stems.values())) < len(stems):
        raise OutputError("Task 1 files name an image by its stem, and two inputs share one")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in delivery.classes:
            some = objects[objects.label == name]
            rows = zip(
                some.source, some.score, some.corners_px.reshape(-1, 8).tolist(), strict=True
            )
            template = "%s %.5f" + " %.2f" * 8 + "\n"
            lines = (template % (stems[source], score, *corners) for source, score, corners in rows)
            archive.writestr(_PREFIX + re.sub(r"[\s/\\:]", "-", name) + ".txt", "".join(lines))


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
    numbers = np.array(rows, float).reshape(-1, 9)
    corners = numbers[:, 1:].reshape(-1, 4, 2)
    return Stored(np.array(sources, object), np.array(labels, object), numbers[:, 0], corners)

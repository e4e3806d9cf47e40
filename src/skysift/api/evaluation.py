"""`skysift.evaluate`: a model or stored detections against labels, on whole scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
import shapely

from skysift.api.data import PathLike, dataset_at
from skysift.api.detection import Job, Progress
from skysift.api.model import Model, ModelPath, load
from skysift.arrays import Floats, Ints
from skysift.errors import LabelError, OptionError, RasterError
from skysift.formats.images import ImageIndex, header_of
from skysift.formats.labels.dataset import Dataset
from skysift.formats.results.choosing import read_result
from skysift.formats.results.objects import Stored
from skysift.metrics.matching import Protocol, Truths, match
from skysift.metrics.precision import LEAST_SCORE, Curve, curve_of, mean_average_precision
from skysift.names import numbers_of
from skysift.scenes.frames import moved
from skysift.scenes.prepare import Reading


@dataclass(frozen=True)
class Scores:
    """Precision against recall for each class that has truths."""

    protocol: Protocol
    images: int
    curves: dict[str, Curve]
    notes: Sequence[str]

    @property
    def map(self) -> float:
        """Mean average precision, from 0 to 1."""
        return mean_average_precision(list(self.curves.values()), self.protocol)

    @property
    def classes(self) -> dict[str, float]:
        """Average precision per class."""
        return {name: curve.average_precision(self.protocol) for name, curve in self.curves.items()}

    def summary(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol,
            "images": self.images,
            "map": round(self.map, 6),
            "classes": {name: round(score, 6) for name, score in self.classes.items()},
            "truths": {name: curve.truths for name, curve in self.curves.items()},
        }


def evaluate(
    data: PathLike,
    *,
    labels: PathLike | None = None,
    label_field: str | None = None,
    area: PathLike | None = None,
    model: Model | ModelPath | None = None,
    detections: PathLike | None = None,
    protocol: Protocol | None = None,
    screen: bool = True,
    gsd: float | None = None,
    progress: Progress | None = None,
) -> Scores:
    """Score a model (by default the bundled one), or a result file, on labelled images.

    With no `protocol`, upright labels are scored by `voc` and others by `dota`.
    """
    if model is not None and detections is not None:
        raise OptionError("pass --model or --detections, not both")
    if protocol not in (None, *get_args(Protocol)):
        raise OptionError(f"--protocol is one of {', '.join(get_args(Protocol))}, not {protocol}")
    dataset = dataset_at(data, "val", labels, label_field, area)
    protocol = protocol or ("voc" if dataset.upright else "dota")
    if detections is not None:
        return score_stored(dataset, read_result(Path(detections)), protocol)
    return score_model(dataset, load(model), protocol, screen, gsd, progress)


def score_model(
    dataset: Dataset,
    model: Model,
    protocol: Protocol,
    screen: bool = True,
    gsd: float | None = None,
    progress: Progress | None = None,
) -> Scores:
    """The model sees each image as `detect` would, so a label file's pixel size is not used."""
    classes = dataset.classes
    known = [
        name for name, n in zip(classes, numbers_of(classes, model.classes), strict=True) if n >= 0
    ]
    if not known:
        raise LabelError(f"the model knows none of the labels' classes: {', '.join(classes)}")
    paths = [image.path for image in dataset.images]
    result = Job.planned(paths, model, known, LEAST_SCORE, screen, Reading(gsd)).run(progress)
    for reason in result.missing.values():
        raise RasterError(reason)
    stored = Stored(result.source, result.label, result.score, result.corners_px)
    return score_stored(dataset, stored, protocol)


def score_stored(dataset: Dataset, stored: Stored, protocol: Protocol) -> Scores:
    classes = dataset.classes
    labels = numbers_of(stored.label, classes)
    groups: dict[Path, list[int]] = {image.path: [] for image in dataset.images}
    index = ImageIndex(list(groups))
    sources = sorted(set(stored.source))
    owners = {name: index.find(name, "a detection") for name in sources if index.fitting(name)}
    if sources and not owners:
        raise LabelError(
            f"the detections are on other images than the labels, such as {sources[0]}"
        )
    for row, source in enumerate(stored.source):
        if source in owners:
            groups[owners[source]].append(row)
    truths, matches = [Truths.of(image, classes) for image in dataset.images], []
    for image, true in zip(dataset.images, truths, strict=True):
        rows = np.array(groups[image.path], int)
        corners = _in_pixels(stored, rows, image.path)
        if image.area_px is not None:
            inside = shapely.intersects_xy(image.area_px, corners.mean(axis=1))
            rows, corners = rows[inside], corners[inside]
        matches.append(match(corners, labels[rows], stored.score[rows], true, protocol))
    curves = {name: curve_of(matches, truths, [number]) for number, name in enumerate(classes)}
    curves = {name: curve for name, curve in curves.items() if curve.truths}
    if not curves:
        raise LabelError("every label is marked as difficult, so there is nothing to score")
    notes = list(dataset.notes)
    if others := [name for name in sources if name not in owners]:
        notes.append(
            f"not scored, as they have no labels: {len(others):,} images, such as {others[0]}"
        )
    if strangers := sorted(set(stored.label[labels < 0])):
        notes.append(f"not scored, as no label has the class: {', '.join(strangers)}")
    if unseen := [name for name, curve in curves.items() if not len(curve.scores)]:
        notes.append(f"scored 0, as nothing was detected under the name: {', '.join(unseen)}")
    return Scores(protocol, len(dataset.images), curves, notes)


def _in_pixels(stored: Stored, rows: Ints, image: Path) -> Floats:
    if stored.in_pixels or not len(rows):
        return stored.corners[rows]
    georeference = header_of(image).georeference
    if stored.crs is not None and georeference.crs is None:
        raise LabelError(f"the detections are on a map, and {image} has no georeference")
    return georeference.to_pixels(moved(stored.corners[rows], stored.crs, georeference.crs))

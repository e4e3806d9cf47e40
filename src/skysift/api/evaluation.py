"""`skysift.evaluate`: a model or stored detections against labels, on whole scenes."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, get_args

import numpy as np

from skysift.api.detection import Job, Progress
from skysift.api.frames import moved
from skysift.api.model import Model, ModelPath, load
from skysift.arrays import Array, Floats, Ints
from skysift.errors import LabelError, OptionError, RasterError
from skysift.formats.datasets import read_dataset
from skysift.formats.labels import IMAGE_SUFFIXES, Dataset
from skysift.formats.objects import Stored
from skysift.formats.results import read_result
from skysift.metrics.matching import Protocol, Truths, match
from skysift.metrics.precision import LEAST_SCORE, Curve, curve_of, mean_average_precision
from skysift.names import numbers_of
from skysift.scenes.prepare import Reading, describe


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
    data: str | os.PathLike[str],
    *,
    model: Model | ModelPath | None = None,
    detections: str | os.PathLike[str] | None = None,
    protocol: Protocol | None = None,
    screen: bool = True,
    gsd: float | None = None,
    progress: Progress | None = None,
) -> Scores:
    """Score a model (by default the bundled one), or a result file, on a labelled folder.

    With no `protocol`, upright labels are scored by `voc` and others by `dota`.
    """
    if model is not None and detections is not None:
        raise OptionError("pass --model or --detections, not both")
    if protocol not in (None, *get_args(Protocol)):
        raise OptionError(f"--protocol is one of {', '.join(get_args(Protocol))}, not {protocol}")
    dataset = read_dataset(Path(data), "val")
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
    owners = _owners(stored.source, [image.path for image in dataset.images])
    order = np.argsort(owners, kind="stable")
    groups = np.split(order, np.searchsorted(owners[order], np.arange(1, len(dataset.images))))
    truths = [Truths.of(image, classes) for image in dataset.images]
    matches = [
        match(
            _in_pixels(stored, rows, image.path), labels[rows], stored.score[rows], true, protocol
        )
        for image, rows, true in zip(dataset.images, groups, truths, strict=True)
    ]
    curves = {name: curve_of(matches, truths, [number]) for number, name in enumerate(classes)}
    curves = {name: curve for name, curve in curves.items() if curve.truths}
    if not curves:
        raise LabelError("every label is marked as difficult, so there is nothing to score")
    notes = []
    if strangers := sorted(set(stored.label[labels < 0])):
        notes.append(f"not scored, as no label has the class: {', '.join(strangers)}")
    if unseen := [name for name, curve in curves.items() if not len(curve.scores)]:
        notes.append(f"scored 0, as nothing was detected under the name: {', '.join(unseen)}")
    return Scores(protocol, len(dataset.images), curves, notes)


def _owners(sources: Array, paths: Sequence[Path]) -> Ints:
    """The image that each source names: by its stem, and by its folders if several share that."""
    by_stem = defaultdict(list)
    for number, path in enumerate(paths):
        by_stem[path.stem.casefold()].append(number)
    owners = {}
    for source in set(sources):
        named = PurePath(source.replace("\\", "/"))
        stem = named.stem if named.suffix.lower() in IMAGE_SUFFIXES else named.name
        fitting = by_stem[stem.casefold()]
        if len(fitting) > 1:
            fitting = [n for n in fitting if paths[n].parent.name == named.parent.name]
        if len(fitting) != 1:
            count = "several" if by_stem[stem.casefold()] else "none"
            raise LabelError(
                f"the detections name {source}, which fits {count} of the labelled images"
            )
        owners[source] = fitting[0]
    return np.array([owners[source] for source in sources], int)


def _in_pixels(stored: Stored, rows: Ints, image: Path) -> Floats:
    if stored.in_pixels or not len(rows):
        return stored.corners[rows]
    with closing((described := describe(image, Reading())).raster):
        georeference = described.georeference
    if stored.crs is not None and georeference.crs is None:
        raise LabelError(f"the detections are on a map, and {image} has no georeference")
    return georeference.to_pixels(moved(stored.corners[rows], stored.crs, georeference.crs))

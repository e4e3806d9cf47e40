"""`skysift.evaluate`: a model or stored detections against labels, on whole scenes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any, get_args

import numpy as np
import shapely

from skysift.api.data import dataset_at
from skysift.api.detection import Job, Progress
from skysift.api.model import Model, load
from skysift.api.result import Result
from skysift.api.saliency import score_screener
from skysift.api.scores import Evaluation, Scores
from skysift.api.settings import Threshold
from skysift.arrays import Floats, Ints
from skysift.errors import LabelError, OptionError, RasterError
from skysift.files import PathLike
from skysift.formats.images import ImageIndex, header_of
from skysift.formats.labels.dataset import Dataset
from skysift.formats.results.choosing import read_result
from skysift.formats.results.objects import Stored
from skysift.metrics.comparison import Comparison, Detected, Labelled
from skysift.metrics.outcomes import Outcomes
from skysift.metrics.pairs import Protocol
from skysift.metrics.precision import LEAST_SCORE
from skysift.names import numbers_of
from skysift.scenes.frames import moved
from skysift.scenes.prepare import Reading


def evaluate(
    data: PathLike,
    *,
    labels: PathLike | None = None,
    label_field: str | None = None,
    area: PathLike | None = None,
    model: Model | PathLike | None = None,
    detections: PathLike | None = None,
    protocol: Protocol | None = None,
    threshold: Threshold = None,
    screen: bool = True,
    saliency: bool = False,
    gsd: float | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Score a model (by default the bundled one), or a result file, on labelled images.

    With no `protocol`, upright labels are scored by `voc` and others by `dota`. Average precision
    and maximum recall span all scores; the other figures are of the detections at `threshold`.
    """
    if model is not None and detections is not None:
        raise OptionError("pass --model or --detections, not both")
    if detections is not None and (saliency or threshold == "fuzzy"):
        option = "--saliency" if saliency else "--threshold fuzzy"
        raise OptionError(f"{option} needs a model; --detections holds only boxes")
    if protocol not in (None, *get_args(Protocol)):
        raise OptionError(f"--protocol is one of {', '.join(get_args(Protocol))}, not {protocol}")
    dataset = dataset_at(data, "val", labels, label_field, area)
    protocol = protocol or ("voc" if dataset.upright else "dota")
    if detections is not None:
        return _evaluate_file(dataset, Path(detections), protocol, threshold)

    def advance(share: float) -> None:
        if progress is not None:
            progress(share / (2 + saliency))

    model = load(model)
    # A second search, since lower scores cost time and a fuzzy threshold is not a fixed one.
    chosen = _planned(dataset, model, threshold, screen, gsd)
    scores = score_model(dataset, model, protocol, screen, gsd, advance)
    started = perf_counter()
    result = chosen.run(advance)
    rasters = (searched.described.raster for searched in result.scenes)
    megapixels = sum(raster.width * raster.height for raster in rasters) / 1e6
    ms_per_megapixel = 1000 * (perf_counter() - started) / megapixels
    settings = {"model": model.file.path.name, "threshold": threshold, "screen": screen, "gsd": gsd}
    found = _compared(dataset, _detected(dataset, result), protocol)
    evaluation = _evaluation(dataset, scores, found, settings)
    if saliency:
        maps, seconds = score_screener(dataset, model, result.classes, gsd, advance)
        speed = 1000 * seconds / megapixels
        evaluation = replace(evaluation, saliency=maps, screener_ms_per_megapixel=speed)
    return replace(evaluation, ms_per_megapixel=ms_per_megapixel, skipped=result.skipped)


def score_model(
    dataset: Dataset,
    model: Model,
    protocol: Protocol,
    screen: bool = True,
    gsd: float | None = None,
    progress: Progress | None = None,
) -> Scores:
    """The model sees each image as `detect` would, so a label file's pixel size is not used."""
    result = _planned(dataset, model, LEAST_SCORE, screen, gsd).run(progress)
    return _scores(dataset, _compared(dataset, _detected(dataset, result), protocol))


def _planned(
    dataset: Dataset, model: Model, threshold: Threshold, screen: bool, gsd: float | None
) -> Job:
    classes = dataset.classes
    known = [
        name for name, n in zip(classes, numbers_of(classes, model.classes), strict=True) if n >= 0
    ]
    if not known:
        raise LabelError(f"the model knows none of the labels' classes: {', '.join(classes)}")
    paths = [image.path for image in dataset.images]
    return Job.planned(paths, model, known, threshold, screen, Reading(gsd))


def _evaluate_file(
    dataset: Dataset, path: Path, protocol: Protocol, threshold: Threshold
) -> Evaluation:
    if isinstance(threshold, str) or (threshold is not None and not 0 < threshold <= 1):
        raise OptionError(f"--threshold is a score above 0 and up to 1, not {threshold}")
    found, notes = _placed(dataset, read_result(path))
    comparison = _compared(dataset, found, protocol)
    scores = _scores(dataset, comparison, notes)
    if threshold is not None:
        comparison = _compared(dataset, found[found.scores >= threshold], protocol)
    settings = {"detections": path.name, "threshold": threshold}
    return _evaluation(dataset, scores, comparison, settings)


def _compared(dataset: Dataset, found: Detected, protocol: Protocol) -> Comparison:
    truths = Labelled.across(dataset)
    if truths.ignored.all():
        raise LabelError("every label is marked as difficult, so there is nothing to score")
    return Comparison.of(dataset.classes, protocol, found, truths)


def _scores(dataset: Dataset, comparison: Comparison, remarks: Sequence[str] = ()) -> Scores:
    curves, notes = comparison.curves(), [*dataset.notes, *remarks]
    if unseen := [name for name, curve in curves.items() if not len(curve.scores)]:
        notes.append(f"scored 0, as nothing was detected under the name: {', '.join(unseen)}")
    by_iou = comparison.average_precisions()
    return Scores(comparison.protocol, len(dataset.images), curves, by_iou, notes)


def _evaluation(
    dataset: Dataset, scores: Scores, comparison: Comparison, settings: dict[str, Any]
) -> Evaluation:
    outcomes = Outcomes.of(comparison)
    overall, each = outcomes.figures()
    return Evaluation(
        **vars(scores),
        overall=overall,
        by_class={name: each[name] for name in scores.curves},
        outcomes=outcomes,
        paths=[image.path for image in dataset.images],
        settings=settings,
    )


def _detected(dataset: Dataset, result: Result) -> Detected:
    for reason in result.missing.values():
        raise RasterError(reason)
    stored = Stored(result.source, result.label, result.score, result.corners_px)
    found, _ = _placed(dataset, stored)
    fronted = [entry.name for entry in result.card.classes if entry.fronted]
    return replace(found, fronted=numbers_of(dataset.classes, fronted)[found.labels] >= 0)


def _placed(dataset: Dataset, stored: Stored) -> tuple[Detected, list[str]]:
    """The detections that can be scored, image by image, and notes on the others."""
    numbers = {image.path: number for number, image in enumerate(dataset.images)}
    index = ImageIndex(list(numbers))
    sources = sorted(set(stored.source))
    owners = {
        name: numbers[index.find(name, "a detection")] for name in sources if index.fitting(name)
    }
    if sources and not owners:
        raise LabelError(
            f"the detections are on other images than the labels, such as {sources[0]}"
        )
    images = np.array([owners.get(source, -1) for source in stored.source], int)
    labels = numbers_of(stored.label, dataset.classes)
    order = np.argsort(images, kind="stable")
    groups = np.split(order, np.searchsorted(images[order], list(numbers.values())))[1:]
    corners, scored = stored.corners.astype(float), (images >= 0) & (labels >= 0)
    for image, rows in zip(dataset.images, groups, strict=True):
        if len(rows) and not stored.in_pixels:
            corners[rows] = _in_pixels(stored, rows, image.path)
        if image.area_px is not None:
            scored[rows] &= shapely.intersects_xy(image.area_px, corners[rows].mean(axis=1))
    notes = []
    if others := [name for name in sources if name not in owners]:
        notes.append(
            f"not scored, as they have no labels: {len(others):,} images, such as {others[0]}"
        )
    if strangers := sorted(set(stored.label[labels < 0])):
        notes.append(f"not scored, as no label has the class: {', '.join(strangers)}")
    found = Detected(corners, labels, stored.score, images, np.ones(len(labels), bool))
    return found[order[scored[order]]], notes


def _in_pixels(stored: Stored, rows: Ints, image: Path) -> Floats:
    georeference = header_of(image).georeference
    if stored.crs is not None and georeference.crs is None:
        raise LabelError(f"the detections are on a map, and {image} has no georeference")
    corners = georeference.to_pixels(moved(stored.corners[rows], stored.crs, georeference.crs))
    # A format that rewinds its rings keeps the first corner, so this finds the front again.
    rewound = ~shapely.is_ccw(shapely.linearrings(corners))
    return np.where(rewound[:, None, None], corners[:, [0, 3, 2, 1]], corners)

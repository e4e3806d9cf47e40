"""An evaluation as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skysift.arrays import Flags, Floats, Ints
from skysift.colours import colour_of
from skysift.geometry.overlap import areas_of
from skysift.metrics.comparison import Comparison, Detected, Labelled
from skysift.metrics.outcomes import Outcomes
from skysift.metrics.precision import Curve
from skysift.reports.picture import Marks, chip
from skysift.reports.rendering import inline, rendered
from skysift.reports.tables import circumstances, headline, tables_of
from skysift.scenes.prepare import Reading, describe

_MOST_CHIPS = 24
_COLOURS = {"labels": 2, "detections": 3, "the mistake": 13}  # Green, red and, on top, yellow.


def evaluation_page(
    summary: Mapping[str, Any],
    curves: Mapping[str, Curve],
    outcomes: Outcomes,
    paths: Sequence[Path],
    notes: Sequence[str],
) -> str:
    comparison, saliency = outcomes.comparison, summary["saliency"]
    found, truths = comparison.found, comparison.truths
    misses = _worst(outcomes.misses, truths.labels, areas_of(truths.corners))
    alarms = _worst(outcomes.false_alarms, found.labels, found.scores)
    return rendered(
        "evaluation.html",
        summary=summary,
        headline=headline(summary),
        circumstances=circumstances(summary),
        tables=tables_of(summary),
        notes=notes,
        curves={name: _line(curve.recall, curve.precision) for name, curve in curves.items()},
        saliency_curve=saliency and _saliency_line(saliency),
        misses=_chips(comparison, truths, misses, paths),
        miss_count=outcomes.misses.sum(),
        alarms=zip(_chips(comparison, found, alarms, paths), found.scores[alarms], strict=True),
        alarm_count=outcomes.false_alarms.sum(),
        colours={name: colour_of(number) for name, number in _COLOURS.items()},
    )


def _line(recall: Floats, precision: Floats) -> str:
    """The points of an SVG polyline in a square of side 100, each once."""
    points = (np.column_stack([recall, 1 - precision]) * 200).round() / 2
    points = np.concatenate([points[:1] * [0, 1], points]).tolist()
    return " ".join(dict.fromkeys(f"{x:g},{y:g}" for x, y in points))


def _saliency_line(saliency: Mapping[str, Any]) -> str:
    recall, precision = (np.array(saliency[key][::-1]) for key in ("recall", "precision"))
    return _line(recall[recall > 0], precision[recall > 0])


def _worst(wrong: Flags, labels: Ints, gravity: Floats) -> Ints:
    """The gravest of each class, then the next of each, so that no class fills the page."""
    rows = np.flatnonzero(wrong)
    rows = rows[np.lexsort((-gravity[rows], labels[rows]))]
    rank = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return rows[np.lexsort((-gravity[rows], rank))[:_MOST_CHIPS]]


def _chips(
    comparison: Comparison, side: Labelled | Detected, rows: Ints, paths: Sequence[Path]
) -> list[dict[str, Any]]:
    chips = {}
    for image in np.unique(side.images[rows]).tolist():
        parts = [one.corners[one.images == image] for one in (comparison.truths, comparison.found)]
        colours = np.repeat(list(_COLOURS.values()), [*map(len, parts), 1])
        with describe(paths[image], Reading()).scene() as scene:
            for row in rows[side.images[rows] == image].tolist():
                corners = np.concatenate([*parts, side.corners[[row]]])
                marks = Marks(corners, colours, np.zeros(len(colours), bool))
                chips[row] = {
                    "picture": inline(chip(scene, side.corners[row], marks)),
                    "label": comparison.classes[side.labels[row]],
                    "image": paths[image].name,
                    "centre": side.corners[row].mean(axis=0),
                }
    return [chips[row] for row in rows.tolist()]

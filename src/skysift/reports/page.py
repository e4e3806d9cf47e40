"""A result as one self-contained HTML page, for someone with no GIS."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from skysift.colours import colour_of
from skysift.reports.picture import Drawing, Marks, chip, overview
from skysift.reports.rendering import inline, rendered

MOST_SCENES = 8
MOST_CHIPS = 36


def detection_page(
    drawings: Sequence[Drawing],
    scene_count: int,
    counts: Mapping[str, int],
    counts_by_area: Mapping[str, Mapping[str, int]],
    skipped: float,
    notes: Sequence[str],
    provenance: Mapping[str, Any],
) -> str:
    """`drawings` are of the fullest scenes, and then of those with the least sure objects."""
    classes = drawings[0].classes
    return rendered(
        "detections.html",
        scene_count=scene_count,
        scenes=[
            {
                "name": PurePath(drawing.scene.raster.name).name,
                "count": len(drawing.objects),
                "picture": inline(overview(drawing, 2400 if len(drawings) == 1 else 1400)),
            }
            for drawing in drawings[:MOST_SCENES]
        ],
        colours={
            name: "#{:02x}{:02x}{:02x}".format(*colour_of(n)) for n, name in enumerate(classes)
        },
        counts=counts,
        counts_by_area=counts_by_area,
        skipped=skipped,
        notes=notes,
        doubts=_doubts(drawings),
        provenance=provenance,
    )


def _doubts(drawings: Sequence[Drawing]) -> list[dict[str, Any]]:
    """The objects with the lowest scores, each with its picture."""
    scores = np.concatenate([drawing.objects.score for drawing in drawings])
    ids = np.concatenate([drawing.objects.id for drawing in drawings])
    least_sure = ids[np.argsort(scores, kind="stable")[:MOST_CHIPS]]
    doubts = []
    for drawing in drawings:
        objects = drawing.objects[np.isin(drawing.objects.id, least_sure)]
        with drawing.scene as scene:
            for row, corners in enumerate(objects.corners_px):
                picture = chip(scene, corners, Marks.of(objects[row], drawing.classes))
                fields = {name: column[row] for name, column in objects.fields().items()}
                doubts.append(fields | {"picture": inline(picture)})
    return sorted(doubts, key=lambda doubt: (doubt["score"], doubt["id"]))

"""The screener's map of a whole scene, and how it compares with labels."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from time import perf_counter

import cv2
import numpy as np
import rasterio.features
import shapely

from skysift.api.model import Model
from skysift.api.suitability import preference_of
from skysift.arrays import Flags, Floats
from skysift.errors import LabelError
from skysift.formats.labels.dataset import Dataset, LabelledImage
from skysift.geometry.windows import Window
from skysift.metrics.saliency import SaliencyScores, Sample, score_saliency
from skysift.models.card import Card
from skysift.models.networks import BLOCK, SALIENCY_STRIDE
from skysift.models.runtime import fixed_shapes
from skysift.names import numbers_of
from skysift.pipeline.screening import saliency_of
from skysift.scenes.prepare import Reading, describe
from skysift.scenes.scene import Scene
from skysift.threads import in_order, usable_cores

_MOST_SAMPLES = 2**23  # Of one scene; a larger one is scored on a coarser grid.


def spot_of(card: Card) -> int:
    """The side of one value of the map, in level-0 pixels."""
    return SALIENCY_STRIDE * card.networks.screen_shrink


def saliency_tiles(
    scene: Scene, model: Model, classes: Sequence[int], cores: int
) -> Iterator[tuple[Window, Floats]]:
    """The map in parts: (h, w, classes), NaN where there is no data."""
    networks, shrink = model.networks(cores), model.card.networks.screen_shrink

    def tile(block: Window) -> tuple[Window, Floats]:
        spots = (block & scene.extent()).reduced(spot_of(model.card))
        saliency = saliency_of(scene, networks, block, shrink, classes)
        saliency = saliency[: spots.height, : spots.width].astype(np.float32)
        pixels = scene.read_shrunk(spots.scaled(SALIENCY_STRIDE), shrink)
        rows = pixels.reshape(spots.height, SALIENCY_STRIDE, -1).max(axis=1)
        saliency[~rows.reshape(spots.height, spots.width, -1).any(axis=2)] = np.nan
        return spots, saliency

    with (
        ThreadPoolExecutor(cores + 1) as pool,
        closing(in_order(pool, tile, scene.extent().tiles(BLOCK), ahead=4 * cores)) as tiles,
    ):
        yield from tiles


def score_screener(
    dataset: Dataset,
    model: Model,
    classes: Sequence[str],
    gsd: float | None,
    advance: Callable[[float], None],
) -> tuple[SaliencyScores, float]:
    """The classes' highest saliency against all their boxes, and the seconds that the maps took."""
    cores, numbers = usable_cores(), model.card.numbers_of(classes)
    spot = spot_of(model.card)
    for shape in (None, *fixed_shapes(model.card, "screener")):  # Or compiling would be timed.
        model.networks(cores).prepare("screener", shape)
    images = [image.only(numbers_of(image.names, classes) >= 0) for image in dataset.images]
    scenes, seconds = [], []
    for image in images:
        with describe(image.path, Reading(gsd)).scene(preference_of(model.card)) as scene:
            scenes.append(scene)
    centres = [
        scene.from_raster(image.corners_px.mean(axis=1)) / scene.extent()[2:]
        for image, scene in zip(images, scenes, strict=True)
    ]

    def sample(image: LabelledImage, scene: Scene, own: Floats) -> Sample:
        started, spots = perf_counter(), scene.extent().reduced(spot)
        highest = np.empty((spots.height, spots.width), np.float32)
        with scene:
            for part, saliency in saliency_tiles(scene, model, numbers, cores):
                highest[part.within(spots)] = saliency.max(axis=2)
        seconds.append(perf_counter() - started)
        advance(1 / len(images))
        return Sample(*_on_fine_grid(highest, spot, image, scene), own)

    scores = score_saliency(map(sample, images, scenes, centres, strict=True), centres)
    if scores is None:
        raise LabelError("no label of the model's classes covers any ground that the screener saw")
    return scores, sum(seconds)


def _on_fine_grid(
    saliency: Floats, spot: int, image: LabelledImage, scene: Scene
) -> tuple[Floats, Flags]:
    """The map interpolated to the pixels that the screener saw, and the boxes' union there."""
    factor = int(np.clip(np.sqrt(_MOST_SAMPLES / saliency.size), 1, SALIENCY_STRIDE))
    step = spot / factor
    height, width = (max(round(side / step), 1) for side in (scene.height, scene.width))

    def covered(shapes: Sequence[shapely.Geometry]) -> Flags:
        placed = shapely.transform(shapes, lambda points: scene.from_raster(points) / step)
        placed = placed[~shapely.is_empty(placed)]
        return np.asarray(rasterio.features.rasterize(placed, (height, width), dtype="uint8") > 0)

    fine = np.asarray(cv2.resize(np.nan_to_num(saliency), None, fx=factor, fy=factor), np.float32)
    fine[np.isnan(saliency).repeat(factor, 0).repeat(factor, 1)] = np.nan
    fine = fine[:height, :width]
    if image.area_px is not None:
        fine[~covered([image.area_px])] = np.nan
    return fine, covered(shapely.polygons(image.corners_px))

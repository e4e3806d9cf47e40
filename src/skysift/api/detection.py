"""`skysift.detect`: from inputs and options to a result."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

import skysift
from skysift.api.measuring import Searched, measure
from skysift.api.model import Model, ModelPath, load
from skysift.api.result import Result
from skysift.api.suitability import check_suits, notes_on, preference_of
from skysift.arrays import Floats
from skysift.errors import LabelError, MissingInputWarning, OptionError, RasterError
from skysift.formats.areas import Areas, read_areas
from skysift.formats.images import images_in
from skysift.formats.results.objects import Objects
from skysift.models.networks import Networks
from skysift.models.runtime import MOST_STREAMS
from skysift.pipeline.joining import search_scene
from skysift.pipeline.screening import Ground
from skysift.pipeline.search import BLOCK, Search
from skysift.scenes.frames import moved, shared_crs
from skysift.scenes.gdal import public_name
from skysift.scenes.prepare import Described, Reading, Source, describe
from skysift.threads import usable_cores

Progress = Callable[[float], None]
"""Told each share of the work as it is done; the shares add up to 1."""


def detect(
    source: Source | Sequence[Source],
    *,
    model: Model | ModelPath | None = None,
    classes: Sequence[str] | str | None = None,
    threshold: float | None = None,
    screen: bool = True,
    gsd: float | None = None,
    bands: Sequence[int] | None = None,
    height: float | None = None,
    area: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Find objects in a path, folder, URL, open rasterio dataset or RGB array, or a list of them.

    The options are those of `skysift detect`. If only some of several inputs fail, the result
    names them in `missing` and a `MissingInputWarning` is given.
    """
    job = Job.planned(
        source, load(model), classes, threshold, screen, Reading(gsd, bands, height), area, workers
    )
    result = job.run(progress)
    for reason in result.missing.values():
        warnings.warn(reason, MissingInputWarning, stacklevel=2)
    return result


@dataclass(frozen=True)
class Job:
    """A search whose options have been checked and whose inputs' headers have been read."""

    model: Model
    inputs: Sequence[Described]
    missing: dict[str, str]
    classes: Sequence[int]
    threshold: float | None
    screen: bool
    reading: Reading
    areas: Areas | None
    workers: int

    @staticmethod
    def planned(
        source: Source | Sequence[Source],
        model: Model,
        classes: Sequence[str] | str | None = None,
        threshold: float | None = None,
        screen: bool = True,
        reading: Reading | None = None,
        area: str | os.PathLike[str] | None = None,
        workers: int | None = None,
    ) -> Job:
        numbers = model.card.numbers_of(classes)
        if threshold is not None and not 0 < threshold <= 1:
            raise OptionError(f"--threshold is a score above 0 and up to 1, not {threshold}")
        cores = usable_cores(workers)
        areas = None if area is None else read_areas(Path(area))
        reading = reading or Reading()
        inputs, missing = [], {}
        for name, one in _listed(source):
            try:
                with closing((described := describe(one, reading)).raster) as raster:
                    raster.name = name
                    check_suits(described, model.card)
                inputs.append(described)
            except RasterError as error:
                missing[name] = str(error)
        if not inputs:
            raise RasterError(next(iter(missing.values())))
        return Job(model, inputs, missing, numbers, threshold, screen, reading, areas, cores)

    def run(self, progress: Progress | None = None) -> Result:
        first = self.inputs[0].raster
        alone = len(self.inputs) == 1 and max(first.width, first.height) <= BLOCK
        networks = self.model.networks(self.workers, one_block=alone)

        def advance(share: float) -> None:
            if progress is not None:
                progress(share / len(self.inputs))

        # One thread more than the cores, so that a wait for pixels leaves none of them idle.
        with (
            ThreadPoolExecutor(min(self.workers, MOST_STREAMS) + 1) as scenes,
            ThreadPoolExecutor(min(self.workers, 2 * MOST_STREAMS) + 1) as blocks,
        ):

            def search(described: Described) -> tuple[Searched, Objects] | RasterError:
                try:
                    return self._search(described, networks, blocks, advance)
                except RasterError as error:
                    return error

            try:
                outcomes = list(scenes.map(search, self.inputs))
            finally:  # On Ctrl-C, wait only for the blocks that are under way.
                blocks.shutdown(wait=False, cancel_futures=True)
        return self._result(outcomes)

    @property
    def thresholds(self) -> Floats:
        return np.array([self.threshold or entry.threshold for entry in self.model.card.classes])

    def _search(
        self, described: Described, networks: Networks, pool: Executor, advance: Progress
    ) -> tuple[Searched, Objects]:
        card = self.model.card
        in_part = self.areas is not None or (self.screen and card.can_screen(self.classes))
        with described.scene(preference_of(card), use_overviews=in_part) as scene:
            gsd_m = described.size_m and described.size_m[0] / scene.view.zoom_x
            area = self.areas and shapely.transform(
                self.areas.on_raster(described), scene.from_raster
            )
            search = Search(
                scene, card, networks, self.classes, self.thresholds, self.screen, gsd_m, area
            )
            with closing(search.marks):
                findings = search_scene(search, pool, advance)
        notes = notes_on(described, card, self.classes)
        searched = Searched(described, scene, findings.ground, notes)
        return searched, measure(findings.objects, described, scene, card)

    def _result(self, outcomes: Sequence[tuple[Searched, Objects] | RasterError]) -> Result:
        missing = self.missing | {
            described.name: str(outcome)
            for described, outcome in zip(self.inputs, outcomes, strict=True)
            if isinstance(outcome, RasterError)
        }
        done = [outcome for outcome in outcomes if not isinstance(outcome, RasterError)]
        if not done:
            raise RasterError(next(iter(missing.values())))
        scenes = [searched for searched, _ in done]
        if self.areas and not any(searched.cells[Ground.NO_DATA :].any() for searched in scenes):
            raise LabelError(
                f"no polygon of {self.areas.overlay.path} lies on {scenes[0].described.name}"
            )
        crs = shared_crs([searched.described for searched in scenes])
        objects = Objects.joined([
            replace(some, corners_map=moved(some.corners_map, one.described.georeference.crs, crs))
            for one, some in done
        ])  # fmt: skip
        objects = replace(objects, id=np.arange(1, len(objects) + 1))
        card = self.model.card
        names = [card.names[number] for number in self.classes]
        provenance = {
            "skysift": skysift.__version__,
            "model": self.model.file.path.name,
            "model_fingerprint": self.model.file.fingerprint,
            "model_terms": card.terms,
            "precision": self.model.precision,
            "thresholds": dict(zip(names, self.thresholds[self.classes].tolist(), strict=True)),
            "screen": self.screen,
            "gsd": self.reading.gsd_m,
            "bands": self.reading.bands and [int(band) for band in self.reading.bands],
            "height": self.reading.height_m,
            "area": self.areas and self.areas.overlay.path.name,
            "missing": missing,
        }
        return Result(objects, crs, card, names, scenes, self.areas, missing, provenance)


def _listed(source: Source | Sequence[Source]) -> list[tuple[str, Source]]:
    """Each input once, with its name in the result. A folder stands for the images in it."""
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise OptionError("there is no input to search")
    listed: dict[object, tuple[str, Source]] = {}
    for number, one in enumerate(sources, 1):
        if not isinstance(one, str | os.PathLike):
            name = getattr(one, "name", "array" if len(sources) == 1 else f"array {number}")
            listed[number] = public_name(str(name)), one
            continue
        paths: Sequence[str | os.PathLike[str]] = (
            images_in(Path(one)) if os.path.isdir(one) else [one]
        )
        if not paths:
            raise RasterError(f"{one} holds no images")
        for path in paths:
            listed.setdefault(os.path.realpath(path), (public_name(os.fspath(path)), path))
    return list(listed.values())

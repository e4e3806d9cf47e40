"""`skysift.detect`: from inputs and options to a result."""

from __future__ import annotations  # Or `inspect.signature` would look for `Client`.

import warnings
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import skysift
from skysift.api.collecting import Collection
from skysift.api.inputs import Inputs, Keys
from skysift.api.model import Model, load
from skysift.api.result import Result
from skysift.api.settings import Settings, Threshold
from skysift.api.team import Team, threads_for
from skysift.errors import LabelError, MissingInputWarning, RasterError
from skysift.files import PathLike, check_page_path, clear_staging, staged
from skysift.formats.areas import Areas, read_areas
from skysift.formats.layers import ogr
from skysift.formats.results.choosing import check_format_suits, check_result_path, format_of
from skysift.pipeline.journal import FORMAT, Journal, journal_beside, open_journal
from skysift.pipeline.running import Progressing, run_searches
from skysift.scenes.gdal import set_up
from skysift.scenes.prepare import Described, Reading, Source
from skysift.scenes.versions import version_of
from skysift.threads import usable_cores

if TYPE_CHECKING:
    from distributed import Client

Progress = Callable[[float], None]
"""Told each share of the work as it is done; the shares add up to 1."""


def detect(
    source: Source | Sequence[Source],
    *,
    model: Model | PathLike | None = None,
    classes: Sequence[str] | str | None = None,
    threshold: Threshold = None,
    screen: bool = True,
    gsd: float | None = None,
    bands: Sequence[int] | None = None,
    height: float | None = None,
    area: PathLike | None = None,
    device: str | None = None,
    workers: int | None = None,
    client: Client | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Find objects in a path, folder, URL, open rasterio dataset or RGB array, or a list of them.

    The options are those of `skysift detect`. With `output`, the result is saved there, and a run
    that was broken off goes on where it stopped. If only some of several inputs fail, the result
    names them in `missing` and a `MissingInputWarning` is given.
    """
    if output is not None:
        check_targets(Path(output), overwrite=overwrite)
    chosen, reading = load(model, device=device), Reading(gsd, bands, height)
    job = Job.planned(source, chosen, classes, threshold, screen, reading, area, workers, client)
    if output is None:
        result = job.run(progress)
    else:
        result = job.deliver(Path(output), progress=progress, overwrite=overwrite)
    for reason in result.missing.values():
        warnings.warn(reason, MissingInputWarning, stacklevel=2)
    return result


def check_targets(output: Path, report: Path | None = None, *, overwrite: bool) -> None:
    check_result_path(output, overwrite=overwrite)
    if report is not None:
        check_page_path(report, overwrite=overwrite)


@dataclass(frozen=True)
class Job:
    """A search whose options have been checked and whose first inputs' headers have been read."""

    model: Model
    inputs: Inputs
    settings: Settings
    areas: Areas | None
    workers: int
    client: Client | None
    may_spawn: bool = False
    """Whether this is a program of our own, which may start more of itself."""

    @staticmethod
    def planned(
        source: Source | Sequence[Source],
        model: Model,
        classes: Sequence[str] | str | None = None,
        threshold: Threshold = None,
        screen: bool = True,
        reading: Reading | None = None,
        area: PathLike | None = None,
        workers: int | None = None,
        client: Client | None = None,
    ) -> Job:
        numbers, screen = model.card.numbers_of(classes), model.screens(classes, screen)
        settings = Settings(numbers, threshold, screen, reading or Reading())
        cores = usable_cores(workers)
        areas = None if area is None else read_areas(Path(area))
        inputs = Inputs(source, settings.reading, model.card, at_once=areas is not None)
        if areas and all(areas.on_raster(described).is_empty for described in inputs.first):
            raise LabelError(f"no polygon of {areas.overlay.path} lies on {inputs.first[0].name}")
        return Job(model, inputs, settings, areas, cores, client)

    def run(self, progress: Progress | None = None) -> Result:
        with open_journal(None) as journal:
            return self._search(journal, progress, None)

    def deliver(
        self,
        output: Path,
        report: Path | None = None,
        progress: Progress | None = None,
        *,
        overwrite: bool = False,
    ) -> Result:
        """Search and save, with a journal beside `output` until the result is whole.

        The paths must have passed `check_targets`.
        """
        check_format_suits(self.inputs.first, output)
        with open_journal(journal_beside(output)) as journal, ExitStack() as finishing:
            if len(journal):
                clear_staging(output, report)
            if format_of(output).frame == "map":  # So that the writer loads during the search.
                finishing.enter_context(ThreadPoolExecutor(1)).submit(ogr)
            result = self._search(journal, progress, output)
            # Neither file appears before both are made, or a rerun would stop at the first.
            if report is not None:
                result.report(finishing.enter_context(staged(report)))
            result.save(output, overwrite=overwrite)
            journal.is_spent = not result.missing
        return result

    def _search(self, journal: Journal, progress: Progress | None, output: Path | None) -> Result:
        model, settings = self.model, self.settings
        keys = Keys(FORMAT, skysift.__version__, model.identity, model.card.to_json(), settings)
        begun: deque[tuple[Described, object]] = deque()
        missing: dict[str, str] = {}
        collection, earlier, found_finished, searched = Collection(settings), len(journal), 0, 0

        def begin(described: Described) -> Progressing:
            area_px = self.areas and self.areas.on_raster(described)
            version = version_of(described.files) if output else None
            begun.append((described, version))
            return team.begin(described, area_px, journal.of(keys.of(described, version, area_px)))

        def advance(share: float) -> None:
            if progress is not None and share:
                progress(share / len(self.inputs))

        with self._team() as team, set_up():
            begins = map(begin, self.inputs.each(missing, output))
            searches = run_searches(begins, len(self.inputs), team.crew, advance)
            with closing(searches):
                for done in searches:
                    searched += 1
                    described, version = begun.popleft()
                    found_finished += done.found_finished
                    if done.error is not None:
                        missing[described.name] = str(done.error)
                    elif version and version_of(described.files) != version:
                        missing[described.name] = f"{described.name} changed as it was searched"
                    else:
                        collection.add(described, done.search, done.outcomes)
        advance(len(self.inputs) - searched)  # Those whose headers failed.
        if not collection.scenes:
            raise RasterError(next(iter(missing.values())))
        return self._result(collection, missing, _remarks_on_journal(earlier, found_finished))

    def _team(self) -> AbstractContextManager[Team]:
        if self.client is not None:
            from skysift.api.cluster import cluster_for

            return cluster_for(self.model, self.settings, self.client)
        if self.may_spawn and len(self.inputs) > 1:
            from skysift.api.processes import processes_for, processes_pay

            if processes_pay(self.inputs, self.model, self.workers):
                return processes_for(self.model, self.settings, self.workers)
        return threads_for(self.inputs.first, self.model, self.settings, self.workers)

    def _result(
        self, collection: Collection, missing: dict[str, str], remarks: list[str]
    ) -> Result:
        card, settings, reading = self.model.card, self.settings, self.settings.reading
        names = [card.names[number] for number in settings.classes]
        thresholds = settings.thresholds(card)[settings.classes].tolist()
        provenance: dict[str, Any] = {
            "skysift": skysift.__version__,
            "model": self.model.file.path.name,
            "model_fingerprint": self.model.file.fingerprint,
            "model_terms": card.terms,
            "device": self.model.device,
            "precision": self.model.precision,
            "thresholds": dict(zip(names, thresholds, strict=True)),
            "fuzzy_thresholds": collection.fuzzy_thresholds or None,
            "screen": settings.screen,
            "gsd": reading.gsd_m,
            "bands": reading.bands and [int(band) for band in reading.bands],
            "height": reading.height_m,
            "area": self.areas and self.areas.overlay.path.name,
            "missing": missing,
        }
        parts, crs = collection.in_one_crs()
        scenes = collection.scenes
        return Result(parts, crs, card, names, scenes, self.areas, missing, provenance, remarks)


def _remarks_on_journal(held: int, used: int) -> list[str]:
    remarks = [f"went on from an earlier run; blocks that it had finished: {used:,}"] * (used > 0)
    if held > used:
        remarks.append(
            f"the inputs or settings had changed; earlier blocks unused: {held - used:,}"
        )
    return remarks

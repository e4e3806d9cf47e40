"""`skysift.screen`: the screener's saliency, as a raster."""

import json
import os
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import skysift
from skysift.api.detection import Progress
from skysift.api.model import Model, load
from skysift.api.saliency import saliency_tiles, spot_of
from skysift.api.suitability import check_suits, notes_on, preference_of
from skysift.arrays import Floats
from skysift.errors import OutputError
from skysift.files import PathLike, check_writable
from skysift.formats.coarse_raster import placement_of, write_coarse_raster
from skysift.geometry.windows import Window
from skysift.scenes.prepare import Reading, Source, describe
from skysift.threads import usable_cores


@dataclass(frozen=True)
class SaliencyRaster:
    """A file that `screen` wrote."""

    path: Path
    bands: Sequence[str]
    width: int
    height: int
    notes: Sequence[str]


def screen(
    source: Source,
    output: PathLike,
    *,
    model: Model | PathLike | None = None,
    classes: Sequence[str] | str | None = None,
    gsd: float | None = None,
    bands: Sequence[int] | None = None,
    height: float | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> SaliencyRaster:
    """Write a GeoTIFF of how likely each class is on each spot of one raster, from 0 to 1.

    The options are those of `skysift screen`. The file appears whole or not at all.
    """
    path, model, cores = Path(output), load(model), usable_cores(workers)
    card, numbers = model.card, model.card.numbers_of(classes)
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise OutputError(f"{path} must end in .tif")
    check_writable(path, overwrite=overwrite)
    described = describe(source, Reading(gsd, bands, height))
    with described.scene(preference_of(card)) as scene:
        check_suits(described, card)
        parts = described.files or [described.name]
        if path.exists() and any(os.path.exists(one) and path.samefile(one) for one in parts):
            raise OutputError(f"{path} is the input; choose another name")
        names, channels = [card.names[number] for number in numbers], numbers
        notes = notes_on(described, card, numbers)
        if card.networks.one_saliency and len(card.classes) > 1:
            names, channels = ["any class"], [0]
            notes.append("this model's screener does not tell classes apart, so there is one band")
        placement = placement_of(scene, described.georeference, spot_of(card))
        provenance = {
            "skysift": skysift.__version__,
            "source": described.name,
            "model": model.file.path.name,
            "model_fingerprint": model.file.fingerprint,
            "model_terms": card.terms,
            "screen_thresholds": {card.names[n]: card.classes[n].screen_threshold for n in numbers},
        }

        def tiles() -> Generator[tuple[Window, Floats]]:
            for spots, saliency in saliency_tiles(scene, model, channels, cores):
                yield spots, saliency
                if progress is not None:
                    progress(spots.area / (placement["width"] * placement["height"]))

        with closing(tiles()) as made:
            write_coarse_raster(path, made, names, placement, {"skysift": json.dumps(provenance)})
    return SaliencyRaster(path, names, placement["width"], placement["height"], notes)

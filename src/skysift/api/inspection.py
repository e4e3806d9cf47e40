"""Rasters and models in plain words, as rows of a table."""

import numpy as np
import pyproj

from skysift.api.suitability import check_suits, notes_on, preference_of
from skysift.errors import RasterError
from skysift.models.card import Card
from skysift.scenes.prepare import Described, Reading, describe
from skysift.scenes.scene import Scene
from skysift.scenes.stretch import Stretch

Rows = list[tuple[str, ...]]


def raster_facts(path: str, reading: Reading, card: Card) -> Rows:
    """How a raster will be read, and whether the model suits it."""
    described = describe(path, reading)
    try:
        check_suits(described, card)
        preference, verdict = preference_of(card), "suits it"
    except RasterError as error:
        preference, verdict = None, f"does not suit it: {error}"
    if described.gsd_m is None and card.gsd_range_m is not None:
        verdict = "suits it if its pixels are {:g} to {:g} m; if not, pass --gsd".format(
            *card.gsd_range_m
        )
    with described.scene(preference) as scene:
        numbers = described.raster.bands.numbers
        roles = "as red, green and blue" if len(numbers) == 3 else "alone"
        stretch = f"{scene.stretch.low:.4g} to {scene.stretch.high:.4g} becomes 0 to 255"
        size_m = described.size_m
        rows: Rows = [
            ("size", f"{described.raster.width:,} x {described.raster.height:,} pixels"),
            ("bands", f"{','.join(map(str, numbers))} {roles}"),
            ("stretch", "none" if scene.stretch == Stretch() else stretch),
            ("pixel size", "unknown" if size_m is None else "{:.4g} x {:.4g} m".format(*size_m)),
            ("georeference", _placing(described)),
            ("read as", _viewing(scene)),
            ("acquired", described.acquired or "unknown"),
            ("the model", verdict),
        ]
    notes = notes_on(described, card, range(len(card.classes)) if preference else [])
    return rows + [("note", note) for note in notes]


def _placing(described: Described) -> str:
    georeference = described.georeference
    if georeference.kind == "none":
        return "none; results are in pixels"
    if georeference.crs is None:
        return f"{georeference.kind}, with no CRS"
    text = f"{georeference.kind}, in {pyproj.CRS(georeference.crs).name}"
    lon, lat = georeference.lonlat(
        np.array([[described.raster.width, described.raster.height]]) / 2
    )[0]
    return text if np.isnan(lon) else f"{text}; centre at longitude {lon:.5f}, latitude {lat:.5f}"


def _viewing(scene: Scene) -> str:
    view = scene.view
    changes = [f"{scene.width:,} x {scene.height:,} pixels"] * (
        (view.zoom_x, view.zoom_y) != (1, 1)
    )
    changes += ["flipped left to right"] * view.flip_x + ["flipped top to bottom"] * view.flip_y
    return ", ".join(changes) or "it is"


def card_facts(card: Card) -> tuple[Rows, Rows]:
    """Facts about the whole, and a table of the classes."""
    table: Rows = [("class", "threshold", "screened", "rechecked", "heading", "typical m")]
    table += [
        (
            entry.name,
            f"{entry.threshold:.2f}",
            "no" if entry.screen_threshold is None else "yes",
            "yes" if entry.rechecked else "no",
            "yes" if entry.fronted else "no",
            "" if entry.typical_m is None else f"{entry.typical_m:g}",
        )
        for entry in card.classes
    ]
    sizes = "unknown"
    if card.gsd_range_m is not None:
        finest, coarsest = card.gsd_range_m
        sizes = f"{finest:g} to {coarsest:g} m; others are resampled, up to {card.coarsest_m} m"
    facts: Rows = [("pixel sizes", sizes)]
    facts += [(name.replace("_", " "), _plain(value)) for name, value in card.training.items()]
    facts += [(f"score, {name.replace('_', ' ')}", _plain(v)) for name, v in card.scores.items()]
    return [*facts, ("terms", card.terms or "none stated")], table


def _plain(value: object) -> str:
    if not isinstance(value, dict):
        return str(value)
    return ", ".join(f"{key} {part}" for key, part in value.items() if not isinstance(part, dict))

"""Whether a model suits a raster, and what its user should know."""

from collections.abc import Sequence

from skysift.errors import RasterError
from skysift.models.card import Card
from skysift.scenes.prepare import FINEST_M, Described
from skysift.scenes.view import Preference

_SMALLEST_SEEN_PX = 5


def preference_of(card: Card) -> Preference:
    return Preference(card.gsd_range_m, card.zoom)


def check_suits(described: Described, card: Card) -> None:
    gsd_m = described.gsd_m
    if gsd_m is not None and gsd_m < FINEST_M:
        raise RasterError(
            f"{described.name} claims pixels of {gsd_m:.2g} m, so its CRS or its transform is "
            "wrong; mend that, or pass --gsd"
        )
    if gsd_m is not None and card.coarsest_m is not None and gsd_m > card.coarsest_m * 1.02:
        hint = "" if described.size_is_given else "; if its georeference is wrong, pass --gsd"
        raise RasterError(
            f"{described.name} has {gsd_m:,.4g} m pixels, too coarse for this model, which "
            f"needs {card.coarsest_m:g} m or finer{hint}"
        )


def notes_on(described: Described, card: Card, classes: Sequence[int]) -> list[str]:
    """Choices made for the user, and limits of the result, a sentence each."""
    notes = []
    if described.raster.bands.guessed:
        numbers = described.raster.bands.numbers
        taken = "bands {},{},{} as red, green and blue" if len(numbers) == 3 else "band {} as grey"
        notes.append(f"no colour tags, so took {taken.format(*numbers)}; --bands chooses others")
    if (height_m := described.georeference.height_m) is not None:
        notes.append(f"placed by RPCs at a ground height of {height_m:g} m; --height sets another")
    if (gsd_m := described.gsd_m) is not None:
        entries = (card.classes[number] for number in classes)
        least_m = _SMALLEST_SEEN_PX * gsd_m
        if small := [e.name for e in entries if e.typical_m is not None and e.typical_m < least_m]:
            notes.append(f"at {gsd_m:.2g} m most of these are too small to see: {', '.join(small)}")
    return notes

"""Which bands of a raster are its red, green and blue."""

from collections.abc import Sequence
from dataclasses import dataclass

from rasterio.enums import ColorInterp

from skysift.errors import RasterError

_COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


@dataclass(frozen=True)
class Bands:
    """One or three band numbers, counted from 1, and whether they are only a guess."""

    numbers: tuple[int, ...]
    guessed: bool = False


def choose_bands(
    name: str,
    tags: Sequence[ColorInterp],
    descriptions: Sequence[str | None],
    asked: Sequence[int] | None,
) -> Bands:
    """Take the bands asked for, else those described or tagged as colours, else the likeliest."""
    count = len(tags)
    if asked is not None:
        if len(asked) not in (1, 3) or not all(1 <= number <= count for number in asked):
            raise RasterError(
                f"{name} has {count} band{'s' * (count != 1)}; --bands takes one or three "
                f"numbers from 1 to {count}, not {','.join(map(str, asked))}"
            )
        return Bands(tuple(asked))
    # Descriptions come first: someone wrote them, whereas GDAL tags RGB by default.
    described = [(text or "").strip().casefold() for text in descriptions]
    for names in (described, [tag.name for tag in tags]):
        if all(colour.name in names for colour in _COLOURS):
            return Bands(tuple(names.index(colour.name) + 1 for colour in _COLOURS))
    if count < 3:
        return Bands((1,), guessed=count == 2 and tags[1] != ColorInterp.alpha)
    # Eight bands are nearly always WorldView's, whose red, green and blue are 5, 3 and 2.
    return Bands((5, 3, 2) if count == 8 else (1, 2, 3), guessed=count > 3)

"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from skysift.errors import OptionError

ModelOption = Annotated[
    str | None, Option("--model", metavar="FILE", help="A model file. Default: the bundled model.")
]
Gsd = Annotated[
    float | None,
    Option(metavar="M", help="Metres per pixel. Default: from the georeference, if there is one."),
]
Bands = Annotated[
    str | None, Option(metavar="3,2,1", help="The red, green and blue bands, or one grey band.")
]
Height = Annotated[
    float | None, Option(metavar="M", help="For RPCs, the ground's height above the ellipsoid.")
]
Workers = Annotated[int | None, Option(metavar="N", help="Cores to use. Default: all.")]
Data = Annotated[
    Path, Argument(metavar="DATA", help="A folder of labelled images, or rasters with --labels.")
]
Labels = Annotated[Path | None, Option(metavar="FILE", help="Labels kept apart from the images.")]
LabelField = Annotated[
    str | None,
    Option(metavar="NAME", help="The class field. Default: label, or the only text one."),
]
LabelledArea = Annotated[
    Path | None,
    Option("--area", metavar="FILE", help="Polygons around the ground that was labelled."),
]
Split = Annotated[str, Option(metavar="train|val", help="The part of a dataset that has several.")]
NoScreen = Annotated[bool, Option("--no-screen", help="Run the detector on all the ground.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def band_numbers(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise OptionError(f"--bands takes numbers such as 3,2,1, not {text}") from None


def threshold_of(text: str | None) -> float | Literal["fuzzy"] | None:
    try:
        return None if text is None else "fuzzy" if text == "fuzzy" else float(text)
    except ValueError:
        raise OptionError(f"--threshold is a score or fuzzy, not {text}") from None

"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from click import argument, option

from skysift.errors import OptionError


def path(*names: str, metavar: str = "FILE", **settings: Any) -> Callable[[Any], Any]:
    return option(*names, type=Path, metavar=metavar, **settings)


data = argument("data", type=Path)
model = option("--model", metavar="FILE", help="A model file. Default: the bundled model.")
gsd = option(
    "--gsd", type=float, metavar="M", help="Metres per pixel. Default: from the georeference."
)
bands = option(
    "--bands",
    metavar="3,2,1",
    callback=lambda _, __, text: _band_numbers(text),
    help="The red, green and blue bands, or one grey band.",
)
height = option(
    "--height", type=float, metavar="M", help="For RPCs, the ground's height above the ellipsoid."
)
workers = option("--workers", type=int, metavar="N", help="Cores to use. Default: all.")
labels = path("--labels", help="Labels kept apart from the images.")
label_field = option(
    "--label-field", metavar="NAME", help="The class field. Default: label, or the only text one."
)
labelled_area = path("--area", help="Polygons around the ground that was labelled.")
split = option(
    "--split", default="train", metavar="train|val", help="The part of a dataset. Default: train."
)
no_screen = option("--no-screen", is_flag=True, help="Run the detector on all the ground.")
overwrite = option("--overwrite", is_flag=True, help="Replace files that exist.")


def _band_numbers(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise OptionError(f"--bands takes numbers such as 3,2,1, not {text}") from None


def threshold_of(text: str | None) -> float | Literal["fuzzy"] | None:
    try:
        return None if text is None else "fuzzy" if text == "fuzzy" else float(text)
    except ValueError:
        raise OptionError(f"--threshold is a score or fuzzy, not {text}") from None

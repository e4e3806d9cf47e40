"""`skysift screen`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import skysift
from skysift.cli.options import Bands, Gsd, Height, ModelOption, Overwrite, Workers, band_numbers
from skysift.cli.terminal import progress_bar, remark


def screen(
    source: Annotated[str, Argument(metavar="INPUT", help="A raster or a URL.")],
    output: Annotated[Path, Option("-o", "--output", metavar="OUT.tif", help="The GeoTIFF.")],
    model: ModelOption = None,
    classes: Annotated[
        str | None, Option(metavar="plane,ship", help="The classes to map. Default: all.")
    ] = None,
    gsd: Gsd = None,
    bands: Bands = None,
    height: Height = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Map where objects are likely, as a raster with one band per class."""
    with progress_bar("Screening") as advance:
        made = skysift.screen(
            source,
            output,
            model=model,
            classes=classes,
            gsd=gsd,
            bands=band_numbers(bands),
            height=height,
            workers=workers,
            overwrite=overwrite,
            progress=advance,
        )
    for note in made.notes:
        remark(note)
    print(f"{made.width:,} x {made.height:,} pixels in {made.path}; bands: {', '.join(made.bands)}")

"""`skysift screen`."""

from typing import Any

from click import argument, command, option

import skysift
from skysift.cli import options
from skysift.cli.terminal import progress_bar, remark


@command(short_help="Map where objects are likely.")
@argument("source", metavar="INPUT")
@options.path("-o", "--output", required=True, metavar="OUT.tif", help="The GeoTIFF.")
@options.model
@option("--classes", metavar="plane,ship", help="The classes to map. Default: all.")
@options.gsd
@options.bands
@options.height
@options.workers
@options.overwrite
def screen(**given: Any) -> None:
    """Map where objects are likely, as a raster with one band per class.

    INPUT is a raster or a URL.
    """
    with progress_bar("Screening") as advance:
        made = skysift.screen(**given, progress=advance)
    for note in made.notes:
        remark(note)
    print(f"{made.width:,} x {made.height:,} pixels in {made.path}; bands: {', '.join(made.bands)}")

"""`skysift demo`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument

from skysift.cli.detect import print_result
from skysift.cli.options import Overwrite


def demo(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Where to leave the files.")] = Path(
        "skysift-demo"
    ),
    overwrite: Overwrite = False,
) -> None:
    """Draw a scene, and run the bundled model on it."""
    started = time.perf_counter()
    from skysift.api.demo import OBJECTS, PICTURE, SCENE, run_demo

    result, drawn = run_demo(folder, overwrite=overwrite)
    listed = ", ".join(f"{count} {name}" for name, count in drawn.items())
    print(f"{folder / SCENE} is drawn, not photographed. It has {listed}. The model found:")
    print_result(result, folder / OBJECTS, time.perf_counter() - started)
    print(f"See {folder / PICTURE}")

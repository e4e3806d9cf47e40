"""`skysift demo`."""

import time
from pathlib import Path

from click import argument, command

from skysift.cli import options
from skysift.cli.detect import print_result


@command()
@argument("folder", type=Path, default="skysift-demo")
@options.overwrite
def demo(folder: Path, overwrite: bool) -> None:
    """Draw a scene, and run the bundled model on it.

    The files are left in FOLDER. Default: skysift-demo.
    """
    started = time.perf_counter()
    from skysift.api.demo import OBJECTS, PICTURE, SCENE, run_demo

    result, drawn = run_demo(folder, overwrite=overwrite)
    listed = ", ".join(f"{count} {name}" for name, count in drawn.items())
    print(f"{folder / SCENE} is drawn, not photographed. It has {listed}. The model found:")
    print_result(result, folder / OBJECTS, time.perf_counter() - started)
    print(f"See {folder / PICTURE}")

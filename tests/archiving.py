"""What the tests of archives share. `dask worker --preload` and forked runs import this too."""

import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np

import skysift
from skysift.geometry.boxes import lengthwise
from tests.painting import CAR, SHIP, TANK, UTM, ColourReader, paint, write_raster


def write_coast(path, blocks, **profile):
    """A strip so many blocks long, with a ship on each seam and a car and a tank between."""
    shapes = [(SHIP, 1536, 90, 18, 20), (CAR, 400, 16, 8, 0), (TANK, 900, 30, 30, 0)]
    objects = [(kind, 1536 * n + x, 48, *size) for n in range(blocks) for kind, x, *size in shapes]
    layout = {"tiled": True, "compress": "packbits"} | UTM | profile
    return write_raster(path, paint(1536 * blocks, 96, objects), **layout)


def same_objects(ours, theirs):
    return len(ours) > 0 and all(
        np.array_equal(column, getattr(theirs.objects, name), equal_nan=column.dtype.kind == "f")
        for name, column in vars(ours.objects).items()
    )


class GradedReader(ColourReader):
    """An object scores a hundredth of its length."""

    def detect(self, pixels, thresholds, pages=()):
        found, cells = super().detect(pixels, np.zeros(3))
        found.scores[:] = np.minimum(lengthwise(found.boxes)[:, 2] / 100, 1)
        kept = found.scores >= thresholds[found.labels]
        return found[kept], cells[kept]


def run_and_die(words, block, delay_s):
    """Run the command line, and kill it so long after it begins that block of this run."""
    from skysift.cli.main import main

    class Doomed(ColourReader):
        begun = iter(range(10**6))

        def detect(self, pixels, thresholds, pages=()):
            if next(self.begun) == block:
                threading.Timer(delay_s, os.kill, (os.getpid(), signal.SIGKILL)).start()
            return super().detect(pixels, thresholds)

    reader = Doomed()
    skysift.Model.networks = lambda *_, **__: reader
    sys.argv = ["skysift", *map(str, words)]
    main()


def dask_setup(worker):
    """A worker reads colours, and dies within a block if the file `doom` holds its process id."""
    doom = Path(worker.local_directory).parents[1] / "doom"

    class Mortal(ColourReader):
        def detect(self, pixels, thresholds, pages=()):
            if self.searched_px and doom.exists() and doom.read_text() == str(os.getpid()):
                os.kill(os.getpid(), signal.SIGKILL)
            return super().detect(pixels, thresholds)

    def networks(model, *_, **__):
        return vars(model).setdefault("reader", Mortal())

    skysift.Model.networks = networks

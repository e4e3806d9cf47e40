"""The tuned peer as a whole process: 1024 px windows, overlapping by 200, through its network.

Usage: python peer.py FOLDER PRECISION RASTER

It decodes no boxes and writes nothing, so any real use of it is slower.
"""

import sys

import numpy as np
import rasterio
from rasterio.windows import Window

sys.modules["openvino.tools.ovc"] = None  # Importing the converter sends a usage event.
import openvino  # noqa: E402

SIDE, OVERLAP = 1024, 200


def starts(length: int) -> list[int]:
    last = max(length - SIDE, 0)
    return [*range(0, last, SIDE - OVERLAP), last]


def main(folder: str, precision: str, raster: str) -> None:
    graph = f"{folder}/{'int8' if precision == 'int8' else 'float'}.xml"
    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "CACHE_DIR": f"{folder}/cache"}
    if precision != "int8":
        settings["INFERENCE_PRECISION_HINT"] = precision
    compiled = openvino.Core().compile_model(graph, "CPU", settings)
    # One request more than the streams, so that reading overlaps inference.
    jobs = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS") + 1
    queue = openvino.AsyncInferQueue(compiled, jobs)
    with rasterio.open(raster) as dataset:
        for top in starts(dataset.height):
            for left in starts(dataset.width):
                queue.start_async([dataset.read(window=Window(left, top, SIDE, SIDE))[np.newaxis]])
    queue.wait_all()


if __name__ == "__main__":
    main(*sys.argv[1:])

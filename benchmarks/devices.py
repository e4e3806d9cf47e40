"""A PyTorch device beside OpenVINO on the CPU: how long each takes, and whether they agree."""

import argparse
import time
from pathlib import Path

import skysift
from benchmarks.storage import shared
from benchmarks.timing import SKYSIFT, print_table, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raster", type=Path, help="such as a mosaic of benchmarks.speed")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--classes")
    options = parser.parse_args()
    raster, rows, results = options.raster, [], []
    asked = ["--classes", options.classes] if options.classes else []
    for device in ("cpu", options.device):
        model = skysift.load(device=device)
        model.detect(raster, classes=options.classes)
        started = time.perf_counter()
        results.append(model.detect(raster, classes=options.classes))
        warm = time.perf_counter() - started
        output = ("-o", raster.parent.with_name("found.gpkg"), "--overwrite")
        whole = timed(*SKYSIFT, "detect", raster, *output, *asked, "--device", device).seconds
        same = f"{shared(results[0], results[-1]):.1%}"
        rows.append(
            (device, model.precision, f"{whole:.2f} s", f"{warm:.2f} s", len(results[-1]), same)
        )
    print_table(("Device", "Precision", "Process", "Warm", "Objects", "Of the CPU's"), rows)


if __name__ == "__main__":
    main()

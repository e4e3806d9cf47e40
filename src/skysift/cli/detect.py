"""`skysift detect`."""

import os
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from click import argument, command, option

from skysift.cli import options
from skysift.cli.terminal import complain, print_table, progress_bar, remark

if TYPE_CHECKING:
    from skysift.api.result import Result

_MOST_AREAS_SHOWN = 30
_LARGE_BYTES = 16 * 2**20


@command()
@argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@options.path(
    "-o",
    "--output",
    required=True,
    metavar="OUT",
    help=".gpkg, .geojson, .fgb, .shp, .csv or .zip (DOTA Task 1).",
)
@options.model
@option("--classes", metavar="plane,ship", help="What to find. Fewer is faster. Default: all.")
@option("--threshold", metavar="X|fuzzy", help="The least score. Default: calibrated per class.")
@options.no_screen
@options.gsd
@options.bands
@options.height
@options.path("--area", help="Search only in these polygons, and count in each.")
@options.path("--report", metavar="FILE.html", help="Also write a page with pictures.")
@option("--device", metavar="D", help="cuda, cuda:1 or another of PyTorch's. Default: cpu.")
@options.workers
@option("--scheduler", metavar="ADDRESS", help="Search on this Dask scheduler's workers.")
@options.overwrite
def detect(
    inputs: tuple[str, ...],
    output: Path,
    model: str | None,
    classes: str | None,
    threshold: str | None,
    no_screen: bool,
    gsd: float | None,
    bands: list[int] | None,
    height: float | None,
    area: Path | None,
    report: Path | None,
    device: str | None,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
) -> None:
    """Find objects in rasters.

    INPUT is rasters, folders or URLs.
    """
    started = time.perf_counter()
    from skysift.api.model import load
    from skysift.threads import usable_cores

    chosen, screen, client = load(model, device=device), not no_screen, None
    with ExitStack() as stack:
        if scheduler is None:
            # Compiling the networks and importing the rest take about as long, so they overlap.
            screener = chosen.screens(classes, screen)
            large = os.path.isfile(inputs[0]) and os.path.getsize(inputs[0]) > _LARGE_BYTES
            cores = usable_cores(workers)
            stack.enter_context(chosen.preparing(cores, screener=screener, large=large))
        else:
            from skysift.api.cluster import connected

            client = stack.enter_context(connected(scheduler))
            if not client.nthreads():
                remark("the scheduler has no workers yet; the search waits for one")
        from skysift.api.detection import Job, check_targets
        from skysift.scenes.prepare import Reading

        check_targets(output, report, overwrite=overwrite)
        least, reading = options.threshold_of(threshold), Reading(gsd, bands, height)
        job = Job.planned(inputs, chosen, classes, least, screen, reading, area, workers, client)
        advance = stack.enter_context(progress_bar("Searching"))
        try:
            result = replace(job, may_spawn=True).deliver(
                output, report, advance, overwrite=overwrite
            )
        except KeyboardInterrupt:
            remark("stopped; the same command goes on from here")
            raise
    print_result(result, output, time.perf_counter() - started)
    for reason in result.missing.values():
        complain(f"{reason}; it is missing from {output}")
    if result.missing:
        raise SystemExit(1)


def print_result(result: Result, output: Path, seconds: float) -> None:
    for note in result.notes:
        remark(note)
    counts = result.counts()
    print_table([(name, f"{count:,}") for name, count in counts.items()])
    if areas := result.counts_by_area():
        rows = [(area, *(held.get(name, 0) for name in counts)) for area, held in areas.items()]
        print()
        print_table([("area", *counts), *rows[:_MOST_AREAS_SHOWN]])
        if len(rows) > _MOST_AREAS_SHOWN:
            print(f"and {len(rows) - _MOST_AREAS_SHOWN:,} more areas")
    print(
        f"{len(result):,} object{'s' * (len(result) != 1)} in {output}; "
        f"{result.skipped:.0%} of the ground skipped; {seconds:.1f} s"
    )

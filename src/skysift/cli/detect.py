"""`skysift detect`."""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from skysift.cli.options import (
    Bands,
    Gsd,
    Height,
    ModelOption,
    NoScreen,
    Overwrite,
    Workers,
    band_numbers,
    threshold_of,
)
from skysift.cli.terminal import complain, print_table, progress_bar, remark

if TYPE_CHECKING:
    from skysift.api.result import Result

_MOST_AREAS_SHOWN = 30
_LARGE_BYTES = 16 * 2**20


def detect(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Rasters, folders or URLs.")],
    output: Annotated[
        Path,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help=".gpkg, .geojson, .fgb, .shp, .csv or .zip (DOTA Task 1).",
        ),
    ],
    model: ModelOption = None,
    classes: Annotated[
        str | None,
        Option(metavar="plane,ship", help="What to find. Fewer is faster. Default: all."),
    ] = None,
    threshold: Annotated[
        str | None,
        Option(metavar="X|fuzzy", help="The least score. Default: calibrated per class."),
    ] = None,
    no_screen: NoScreen = False,
    gsd: Gsd = None,
    bands: Bands = None,
    height: Height = None,
    area: Annotated[
        Path | None,
        Option(metavar="FILE", help="Search only in these polygons, and count in each."),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page with pictures.")
    ] = None,
    device: Annotated[
        str | None, Option(metavar="D", help="cuda, cuda:1 or another of PyTorch's. Default: cpu.")
    ] = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Search on this Dask scheduler's workers.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find objects in rasters."""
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
        least, reading = threshold_of(threshold), Reading(gsd, band_numbers(bands), height)
        job = Job.planned(inputs, chosen, classes, least, screen, reading, area, workers, client)
        advance = stack.enter_context(progress_bar("Searching"))
        try:
            result = job.deliver(output, report, advance, overwrite=overwrite)
        except KeyboardInterrupt:
            remark("stopped; the same command goes on from here")
            raise
    print_result(result, output, time.perf_counter() - started)
    for reason in result.missing.values():
        complain(f"{reason}; it is missing from {output}")
    if result.missing:
        raise Exit(1)


def print_result(result: "Result", output: Path, seconds: float) -> None:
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

"""`skysift evaluate`."""

import json
from pathlib import Path
from typing import Any

from click import Choice, command, option

import skysift
from skysift.cli import options
from skysift.cli.terminal import print_table, progress_bar, remark
from skysift.files import check_page_path


@command()
@options.data
@options.labels
@options.label_field
@options.labelled_area
@options.model
@options.path("--detections", help="Score this result instead of running a model.")
@option(
    "--protocol",
    type=Choice(["dota", "voc", "coco"]),
    help="Default: voc for upright labels, else dota.",
)
@option(
    "--threshold", metavar="X|fuzzy", help="For precision, recall and time. Default: as in detect."
)
@options.no_screen
@options.gsd
@option("--saliency", is_flag=True, help="Also score the screener's map.")
@options.path("--report", metavar="FILE.html", help="Also write a page with curves and mistakes.")
@options.overwrite
@option("--json", "as_json", is_flag=True, help="Print JSON.")
def evaluate(
    threshold: str | None,
    no_screen: bool,
    report: Path | None,
    overwrite: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Score a model, or a result, against labels.

    DATA is a folder of labelled images, or rasters with --labels.
    """
    from skysift.reports.tables import circumstances, headline, tables_of

    if report is not None:
        check_page_path(report, overwrite=overwrite)
    least = options.threshold_of(threshold)
    with progress_bar("Scoring") as advance:
        scores = skysift.evaluate(**given, threshold=least, screen=not no_screen, progress=advance)
    for note in scores.notes:
        remark(note)
    summary = scores.summary()
    if as_json:
        print(json.dumps(summary, indent=1))
    else:
        for name, table in tables_of(summary).items():
            print_table(table if name == "accuracy" else [table[0], table[-1]])
            print()
        print(circumstances(summary), headline(summary), sep="\n")
    if report is not None:
        scores.report(report, overwrite=overwrite)

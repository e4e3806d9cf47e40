"""`skysift evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import skysift
from skysift.cli.options import (
    AsJson,
    Data,
    Gsd,
    LabelField,
    LabelledArea,
    Labels,
    ModelOption,
    NoScreen,
    Overwrite,
    threshold_of,
)
from skysift.cli.terminal import print_table, progress_bar, remark
from skysift.files import check_page_path
from skysift.reports.tables import circumstances, headline, tables_of


def evaluate(
    data: Data,
    labels: Labels = None,
    label_field: LabelField = None,
    area: LabelledArea = None,
    model: ModelOption = None,
    detections: Annotated[
        Path | None, Option(metavar="FILE", help="Score this result instead of running a model.")
    ] = None,
    protocol: Annotated[
        Literal["dota", "voc", "coco"] | None,
        Option(help="Default: voc for upright labels, else dota."),
    ] = None,
    threshold: Annotated[
        str | None,
        Option(metavar="X|fuzzy", help="For precision, recall and time. Default: as in detect."),
    ] = None,
    no_screen: NoScreen = False,
    gsd: Gsd = None,
    saliency: Annotated[bool, Option("--saliency", help="Also score the screener's map.")] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page with curves and mistakes.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Score a model, or a result, against labels."""
    if report is not None:
        check_page_path(report, overwrite=overwrite)
    with progress_bar("Scoring") as advance:
        scores = skysift.evaluate(
            data,
            labels=labels,
            label_field=label_field,
            area=area,
            model=model,
            detections=detections,
            protocol=protocol,
            threshold=threshold_of(threshold),
            screen=not no_screen,
            saliency=saliency,
            gsd=gsd,
            progress=advance,
        )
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

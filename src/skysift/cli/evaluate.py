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
)
from skysift.cli.terminal import print_table, progress_bar, remark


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
        Literal["dota", "voc"] | None, Option(help="Default: voc for upright labels, else dota.")
    ] = None,
    no_screen: NoScreen = False,
    gsd: Gsd = None,
    as_json: AsJson = False,
) -> None:
    """Score a model, or a result, against labels."""
    with progress_bar("Scoring") as advance:
        scores = skysift.evaluate(
            data,
            labels=labels,
            label_field=label_field,
            area=area,
            model=model,
            detections=detections,
            protocol=protocol,
            screen=not no_screen,
            gsd=gsd,
            progress=advance,
        )
    for note in scores.notes:
        remark(note)
    if as_json:
        print(json.dumps(scores.summary(), indent=1))
        return
    rows = [
        (name, f"{scores.curves[name].truths:,}", f"{100 * score:.1f}")
        for name, score in scores.classes.items()
    ]
    print_table([("class", "truths", "AP"), *rows])
    print(f"mAP {100 * scores.map:.1f} on {scores.images:,} images, {scores.protocol} protocol")

"""`skysift info`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from skysift.cli.options import (
    Bands,
    Gsd,
    LabelField,
    LabelledArea,
    Labels,
    ModelOption,
    Overwrite,
    Split,
    band_numbers,
)
from skysift.cli.terminal import print_table

if TYPE_CHECKING:
    from skysift.models.card import Card


def info(
    path: Annotated[
        str, Argument(metavar="RASTER|DATA|MODEL", help="`default` is the bundled model.")
    ],
    model: ModelOption = None,
    gsd: Gsd = None,
    bands: Bands = None,
    labels: Labels = None,
    label_field: LabelField = None,
    area: LabelledArea = None,
    split: Split = "train",
    sheet: Annotated[
        Path | None,
        Option(
            metavar="FILE.jpg", help="For a dataset's contact sheet. Default: a temporary file."
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Say how a raster will be read, what a model knows, or what is in a dataset's labels."""
    from skysift.api.audit import class_table, findings, write_sheet
    from skysift.api.data import dataset_at
    from skysift.api.inspection import raster_facts
    from skysift.api.model import load
    from skysift.formats.labels.reading import LABEL_SUFFIXES
    from skysift.scenes.prepare import Reading

    if path == "default" or path.lower().endswith(".skysift"):
        print_card(load(path).card)
    elif labels or os.path.isdir(path) or path.lower().endswith(LABEL_SUFFIXES):
        dataset = dataset_at(path, split, labels, label_field, area)
        sheet = write_sheet(dataset, sheet, overwrite=overwrite)
        print_table(class_table(dataset))
        print()
        print_table([*findings(dataset), ("contact sheet", str(sheet))], numbers=False)
    else:
        reading = Reading(gsd, band_numbers(bands))
        print_table(raster_facts(path, reading, load(model).card), numbers=False)


def print_card(card: "Card") -> None:
    from skysift.api.inspection import card_facts

    facts, classes = card_facts(card)
    print_table(classes)
    print()
    print_table(facts, numbers=False)

"""`skysift info`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from click import argument, command

from skysift.cli import options
from skysift.cli.terminal import print_table

if TYPE_CHECKING:
    from skysift.models.card import Card


@command(short_help="Describe a raster, a dataset's labels or a model.")
@argument("path", metavar="RASTER|DATA|MODEL")
@options.model
@options.gsd
@options.bands
@options.labels
@options.label_field
@options.labelled_area
@options.split
@options.path(
    "--sheet", metavar="FILE.jpg", help="For a dataset's contact sheet. Default: a temporary file."
)
@options.overwrite
def info(
    path: str,
    model: str | None,
    gsd: float | None,
    bands: list[int] | None,
    labels: Path | None,
    label_field: str | None,
    area: Path | None,
    split: str,
    sheet: Path | None,
    overwrite: bool,
) -> None:
    """Say how a raster will be read, what a model knows, or what is in a dataset's labels.

    `default` is the bundled model.
    """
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
        reading = Reading(gsd, bands)
        print_table(raster_facts(path, reading, load(model).card), numbers=False)


def print_card(card: Card) -> None:
    from skysift.api.inspection import card_facts

    facts, classes = card_facts(card)
    print_table(classes)
    print()
    print_table(facts, numbers=False)

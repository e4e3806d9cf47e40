"""`skysift info`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from skysift.cli.options import Bands, Gsd, ModelOption, band_numbers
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
) -> None:
    """Say how a raster will be read, what a dataset holds, or what a model knows."""
    from skysift.api.inspection import dataset_facts, raster_facts
    from skysift.api.model import load
    from skysift.scenes.prepare import Reading

    if path == "default" or path.lower().endswith(".skysift"):
        print_card(load(path).card)
    elif os.path.isdir(path):
        facts, classes = dataset_facts(Path(path))
        print_table(facts, numbers=False)
        print()
        print_table(classes)
    else:
        reading = Reading(gsd, band_numbers(bands))
        print_table(raster_facts(path, reading, load(model).card), numbers=False)


def print_card(card: "Card") -> None:
    from skysift.api.inspection import card_facts

    facts, classes = card_facts(card)
    print_table(classes)
    print()
    print_table(facts, numbers=False)

"""`skysift convert`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import skysift
from skysift.cli.options import LabelField, Labels, Split
from skysift.cli.terminal import remark


def convert(
    source: Annotated[Path, Argument(metavar="SOURCE", help="Labelled images, as for train.")],
    target: Annotated[Path, Argument(metavar="TARGET", help="A new folder.")],
    to: Annotated[str, Option(metavar="FORMAT", help="dota, yolo-obb, coco, voc or vector.")],
    split: Split = "train",
    labels: Labels = None,
    label_field: LabelField = None,
) -> None:
    """Write labelled images in another layout."""
    notes = skysift.convert(source, target, to, split=split, labels=labels, label_field=label_field)
    for note in notes:
        remark(note)
    print(f"The {to} dataset is in {target}")

"""`skysift convert`."""

from pathlib import Path
from typing import Any

from click import argument, command, option

import skysift
from skysift.cli import options
from skysift.cli.terminal import remark


@command()
@argument("source", type=Path)
@argument("target", type=Path)
@option("--to", required=True, metavar="FORMAT", help="dota, yolo-obb, coco, voc or vector.")
@options.split
@options.labels
@options.label_field
def convert(source: Path, target: Path, to: str, **given: Any) -> None:
    """Write labelled images in another layout.

    SOURCE is labelled images, as for train. TARGET is a new folder.
    """
    notes = skysift.convert(source, target, to, **given)
    for note in notes:
        remark(note)
    print(f"The {to} dataset is in {target}")

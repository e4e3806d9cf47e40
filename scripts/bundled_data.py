"""Lay out the bundled model's training data: DOTA's tiles, with NWPU VHR-10 for the rare classes.

NWPU's boxes are the smallest around its makers' outlines. What NWPU has no class for is
model-labelled by the bundled model, or it would be taught as background.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
import shapely

import skysift
from skysift.geometry.boxes import boxes_of, corners_of, lengthwise

RARE = {"baseball-diamond", "basketball-court", "ground-track-field", "bridge", "storage-tank"}
OUTLINED = RARE | {"tennis-court", "ship"}
ABSENT = {"helicopter", "harbor"}
NOT_EMPTY = {"071.jpg", "141.jpg"}  # They show a plane, and cars.
NO_FRONT = 3
DECK = (0.8, 0.6)  # NWPU outlines a bridge with banks and water around it, and DOTA its deck alone.


def line(corners: np.ndarray, name: str) -> str:
    flag = NO_FRONT if name in {"ship", "small-vehicle", "large-vehicle"} else 0
    return f"{' '.join(f'{number:.1f}' for number in corners.ravel())} {name} {flag}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dota", type=Path, help="with train/images and train/labelTxt")
    parser.add_argument("nwpu", type=Path, help="with train/ and outlines.coco.json")
    parser.add_argument("out", type=Path, help="gets train/ and empty/")
    options = parser.parse_args()
    train = shutil.copytree(options.dota / "train", options.out / "train")
    shutil.copytree(
        options.nwpu / "train" / "negative image set",
        options.out / "empty",
        ignore=lambda *_: NOT_EMPTY,
    )

    coco, model = json.loads((options.nwpu / "outlines.coco.json").read_bytes()), skysift.load()
    names = {entry["id"]: entry["name"].replace("_", "-") for entry in coco["categories"]}
    others = [name for name in model.card.names if name not in OUTLINED | ABSENT]
    for image in coco["images"]:
        path = options.nwpu / "train" / "positive image set" / image["file_name"]
        outlines = [each for each in coco["annotations"] if each["image_id"] == image["id"]]
        shown = {names[each["category_id"]] for each in outlines}
        if (
            not (path.exists() and shown & RARE) or "harbor" in shown
        ):  # Its harbours are not DOTA's.
            continue
        found = model.detect(path, classes=others)
        found = found[(found.score >= 0.5) | (found.label == "small-vehicle")]
        lines = [*map(line, found.corners_px, found.label, strict=True)]
        for each in outlines:
            if (name := names[each["category_id"]]) in OUTLINED:
                points = shapely.multipoints(np.concatenate(each["segmentation"]).reshape(-1, 2))
                box = (shapely.envelope if name == "storage-tank" else shapely.oriented_envelope)(
                    points
                )
                corners = shapely.get_coordinates(box)[None, :4]
                if name == "bridge":
                    corners = corners_of(lengthwise(boxes_of(corners)) * [1, 1, *DECK, 1])
                lines.append(line(corners, name))
        shutil.copyfile(path, train / "images" / f"nwpu-{path.name}")
        (train / "labelTxt" / f"nwpu-{path.stem}.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()

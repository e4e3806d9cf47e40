"""Accuracy with default settings, and what the screen costs, on labelled folders."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import skysift
from skysift.formats.labels.dataset import Dataset
from skysift.formats.labels.reading import read_dataset
from skysift.geometry.boxes import boxes_of
from skysift.metrics.matching import Truths, match
from skysift.names import numbers_of


def true_objects(dataset: Dataset, found: skysift.Result, classes: Sequence[str]) -> dict:
    """For each (image, truth) that was found: its class, and its heading's and length's errors."""
    # Upright labels of turned objects fit loosely, so they are matched at a lower overlap.
    rule = ("voc", 0.3) if dataset.upright else ("dota", 0.5)
    hits = {}
    for number, image in enumerate(dataset.images):
        ours, truths = found[found.source == str(image.path)], Truths.of(image, classes)
        labels = numbers_of(ours.label, classes)
        matches = match(ours.corners_px, labels, ours.score, truths, *rule)
        hits["false", number] = int((matches.counted & (matches.truths < 0)).sum())
        for row in np.flatnonzero(matches.truths >= 0):
            truth = matches.truths[row]
            pair = boxes_of(np.stack([ours.corners_px[row], truths.corners[truth]]))
            angles, lengths = pair[:, 4], pair[:, 2:4].max(axis=1)
            error = np.degrees(abs(np.angle(np.exp(1j * (angles[0] - angles[1])))))
            hits[number, truth] = classes[labels[row]], error, abs(lengths[0] / lengths[1] - 1)
    return hits


def report(folder: Path, model: skysift.Model, gsd: float | None) -> None:
    dataset = read_dataset(folder, "val")
    classes, paths = dataset.classes, [image.path for image in dataset.images]
    scores = skysift.evaluate(folder, model=model, gsd=gsd)
    print(f"\n{folder.name}: mAP {100 * scores.map:.1f} ({scores.protocol})")
    unscreened = model.detect(paths, classes=classes, screen=False, gsd=gsd)
    everything = true_objects(dataset, unscreened, classes)
    false = sum(everything.pop(("false", number)) for number in range(len(paths)))
    truths = sum(curve.truths for curve in scores.curves.values())
    f1 = 2 * len(everything) / (len(everything) + false + truths)
    print(f"F1 at the default thresholds {f1:.3f}")
    print("| Class | Truths | AP | Found | Kept | Skipped | Heading within 15° | Length error |")
    kept_in_all = 0
    for name, score in scores.classes.items():
        entry = model.card.classes[model.card.numbers_of([name])[0]]
        own = {key: errors for key, (label, *errors) in everything.items() if label == name}
        kept, skipped = len(own), 0.0
        if entry.screen_threshold is not None:
            screened = model.detect(paths, classes=[name], gsd=gsd)
            kept = len(own.keys() & true_objects(dataset, screened, classes).keys())
            skipped = screened.skipped
        kept_in_all += kept
        heading = length = ""
        if own and not dataset.upright:
            turns, stretches = np.array(list(own.values())).T
            heading = f"{np.mean(turns <= 15):.0%}" * entry.fronted
            length = f"{np.median(stretches):.1%}"
        row = (name, scores.curves[name].truths, f"{100 * score:.1f}", len(own), kept)
        print("|", " | ".join(map(str, (*row, f"{skipped:.0%}", heading, length))), "|", flush=True)
    print(f"asked for one class at a time, the screen keeps {kept_in_all / len(everything):.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--model", default="default")
    parser.add_argument("--precision")
    parser.add_argument("--gsd", type=float)
    options = parser.parse_args()
    model = skysift.load(options.model, precision=options.precision)
    for folder in options.data:
        report(folder, model, options.gsd)


if __name__ == "__main__":
    main()

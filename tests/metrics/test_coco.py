"""The `coco` protocol against pycocotools."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import skysift
from skysift.formats.labels.reading import read_dataset
from skysift.geometry.boxes import corners_of
from skysift.metrics.comparison import Comparison, Detected, Labelled


def annotations(side):
    low, high = side.corners.min(axis=1), side.corners.max(axis=1)
    rows = zip(side.images.tolist(), side.labels.tolist(), low, high - low, strict=True)
    return [
        {"image_id": image, "category_id": label, "bbox": [*corner, *size], "area": size.prod()}
        for image, label, corner, size in rows
    ]


def reference(found, truths, images, classes):
    """(10 IoUs, classes) average precision, with no cap on the detections of an image."""
    labelled = COCO()
    labelled.dataset = {
        "info": {},
        "images": [{"id": number} for number in range(images)],
        "categories": [{"id": number} for number in range(classes)],
        "annotations": [
            entry | {"id": row + 1, "iscrowd": int(truths.ignored[row])}
            for row, entry in enumerate(annotations(truths))
        ],
    }
    labelled.createIndex()
    results = [e | {"score": s} for e, s in zip(annotations(found), found.scores, strict=True)]
    scoring = COCOeval(labelled, labelled.loadRes(results), "bbox")
    scoring.params.maxDets, scoring.params.areaRng = [len(results)], [[0, np.inf]]
    scoring.evaluate()
    scoring.accumulate()
    return scoring.eval["precision"][..., 0, 0].mean(axis=1)


def table(by_iou):
    return np.array([list(classes.values()) for classes in by_iou.values()])


@pytest.mark.parametrize("seed", range(4))
def test_seeded_boxes(seed):
    """Crowded enough to compete for truths, with tied scores, and on odd seeds tied overlaps."""
    random = np.random.default_rng(seed)
    boxes = random.uniform([0, 0, 10, 10, 0], [150, 150, 50, 30, 3], (400, 5))
    images, labels = np.sort(random.integers(0, 3, 400)), random.integers(0, 3, 400)
    rows = np.sort(random.integers(0, 400, 1000))
    guesses = boxes[rows] + random.normal(0, [1.5, 1.5, 2, 2, 0.05], (1000, 5))
    corners, guesses = (corners_of(some).round(0 if seed % 2 else 6) for some in (boxes, guesses))
    truths = Labelled(corners, labels, random.random(400) < 0.1, images, np.zeros(400, bool))
    named = np.where(random.random(1000) < 0.1, 0, labels[rows])
    found = Detected(guesses, named, random.random(1000).round(2), images[rows], rows < 0)

    ours = table(Comparison.of("abc", "coco", found, truths).average_precisions())
    assert 0.1 < ours.mean() < 0.9
    assert ours == pytest.approx(reference(found, truths, 3, 3), abs=1e-9)


@pytest.mark.realdata
def test_real_detections_of_the_bundled_model(real_data, tmp_path):
    dataset = read_dataset(real_data / "dota-small", "val")
    paths = [str(image.path) for image in dataset.images]
    result = skysift.detect(paths, threshold=0.1)
    result.save(tmp_path / "found.csv")
    scores = skysift.evaluate(
        real_data / "dota-small", detections=tmp_path / "found.csv", protocol="coco"
    )

    labels = np.array([dataset.classes.index(name) for name in result.label])
    images = np.array([paths.index(source) for source in result.source])
    found = Detected(result.corners_px.round(2), labels, result.score, images, result.cut)
    theirs = reference(found, Labelled.across(dataset), len(paths), len(dataset.classes))
    print(f"{len(result)} detections: {scores.map:.6f} against {theirs.mean():.6f}")
    assert scores.map > 0.2
    assert table(scores.ap_by_iou) == pytest.approx(theirs, abs=0.001)
    assert scores.map == pytest.approx(theirs.mean(), abs=0.001)

"""`skysift.convert`."""

from pathlib import Path

from skysift.api.data import PathLike, dataset_at
from skysift.formats.labels.writing import write_dataset


def convert(
    source: PathLike,
    target: PathLike,
    to: str,
    *,
    split: str = "train",
    labels: PathLike | None = None,
    label_field: str | None = None,
) -> list[str]:
    """Write a dataset to a new folder as dota, yolo-obb, coco, voc or vector.

    Return a sentence for each thing that was left out or that the layout cannot hold.
    """
    dataset = dataset_at(source, split, labels, label_field)
    return [*dataset.notes, *write_dataset(dataset, Path(target), to)]

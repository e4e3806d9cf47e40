"""Datasets, from the arguments that users give."""

from pathlib import Path

from skysift.errors import OptionError
from skysift.files import PathLike as PathLike
from skysift.formats.labels.dataset import Dataset
from skysift.formats.labels.reading import Labelling, read_dataset


def dataset_at(
    data: PathLike,
    split: str,
    labels: PathLike | None = None,
    label_field: str | None = None,
    area: PathLike | None = None,
) -> Dataset:
    if split not in ("train", "val"):
        raise OptionError(f"--split is train or val, not {split}")
    labels_path, area_path = (None if path is None else Path(path) for path in (labels, area))
    return read_dataset(Path(data), split, Labelling(labels_path, label_field, area_path))

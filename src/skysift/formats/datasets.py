"""Choosing the reader for a folder of labelled images."""

from pathlib import Path

from skysift.errors import LabelError
from skysift.formats import dota, nwpu
from skysift.formats.labels import Dataset, subfolder

_READERS = (dota.read, nwpu.read)


def read_dataset(folder: Path, split: str) -> Dataset:
    """Read a folder in any supported layout, or its subfolder `split` if it holds several."""
    if not folder.is_dir():
        raise LabelError(f"{folder} is not a folder")
    for place in filter(None, (folder, subfolder(folder, split))):
        for read in _READERS:
            if dataset := read(place):
                if not any(image.names for image in dataset.images):
                    raise LabelError(f"{place} has no labelled objects")
                return dataset
    raise LabelError(
        f"{folder} is in no layout that skysift reads: it needs images/ and labelTxt/ (DOTA), "
        "or 'positive image set' and 'ground truth' (NWPU VHR-10)"
    )

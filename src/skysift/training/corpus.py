"""What a dataset says about its classes, and its split into ground to learn and calibrate on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skysift.arrays import Flags
from skysift.formats.labels import Dataset, LabelledImage
from skysift.names import class_key
from skysift.training.sites import Site, gather_sites, hold_back


@dataclass(frozen=True)
class Corpus:
    """Sites to learn from, sites held back, and per class what kind of box it has."""

    classes: Sequence[str]
    learnt: Sequence[Site]
    held: Sequence[Site]
    fronted: Flags
    unturned: Flags
    """Classes with no angle to learn: the round ones, or all if the labels are upright."""
    upright: bool

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(list(self.classes)).encode())
        for site in self.learnt:
            digest.update(repr([image.path.name for image in site.images]).encode())
            digest.update(site.boxes.round(2).tobytes() + site.labels.tobytes())
        return digest.hexdigest()


def gather_corpus(dataset: Dataset, empty: Sequence[LabelledImage]) -> Corpus:
    """`empty` are further images with no objects on them."""
    classes = dataset.classes
    sites = gather_sites([*dataset.images, *empty], classes)
    labels = np.concatenate([site.labels for site in sites])
    upright = dataset.upright
    if upright:  # The corners of an upright box are in a fixed order, wherever its front is.
        sites = [replace(site, fronted=np.zeros_like(site.fronted)) for site in sites]
    fronts = np.concatenate([site.fronted for site in sites])
    fronted = np.bincount(labels[fronts], minlength=len(classes)) > 0
    unturned = np.array([upright or class_key(name) in dataset.round_classes for name in classes])
    return Corpus(classes, *hold_back(sites, len(classes)), fronted, unturned, upright)

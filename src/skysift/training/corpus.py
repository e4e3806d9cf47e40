"""What a dataset says about its classes, and its split into ground to learn and calibrate on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skysift.arrays import Flags
from skysift.formats.labels.dataset import Dataset, LabelledImage
from skysift.geometry.boxes import are_upright, corners_of
from skysift.names import class_key
from skysift.training.sampling import Sampler, Sampling
from skysift.training.sites import Site, SiteReader, gather_sites
from skysift.training.splitting import hold_back

_GOOD_LENGTHS = (24, 128)
_MOST_ZOOM = 4.0
_FEW_LABELS = 500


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
    zoom: float
    """What brings the objects to sizes that the networks see well."""

    def sampler(self, sites: Sequence[Site], reader: SiteReader, sampling: Sampling) -> Sampler:
        return Sampler(sites, reader, sampling, self.unturned, any_angle=not self.upright)

    @property
    def counts(self) -> dict[str, int]:
        return {
            "images": sum(len(site.tiles) for site in self.learnt),
            "objects": sum(len(site.labels) for site in self.learnt),
            "held_back_images": sum(len(site.tiles) for site in self.held),
        }

    @property
    def has_few_labels(self) -> bool:
        return self.counts["objects"] < _FEW_LABELS

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(list(self.classes)).encode())
        for site in self.learnt:
            digest.update(repr([tile.image.path.name for tile in site.tiles]).encode())
            digest.update(site.boxes.round(2).tobytes() + site.labels.tobytes())
        return digest.hexdigest()


def gather_corpus(
    dataset: Dataset, empty: Sequence[LabelledImage], coarsest_m: float | None = None
) -> Corpus:
    """`empty` are further images with no objects on them.

    Pixels over `coarsest_m` are enlarged, as the model that the run starts from would have them.
    """
    classes, upright = dataset.classes, dataset.upright
    sites = gather_sites([*dataset.images, *empty], classes)
    labels = np.concatenate([site.labels for site in sites])
    boxes = np.concatenate([site.boxes for site in sites])
    fronts = np.concatenate([site.fronted for site in sites])
    fronted = np.bincount(labels[fronts], minlength=len(classes)) > 0
    # Upright squares among turned boxes are how circles are labelled.
    circular = are_upright(corners_of(boxes)) & (abs(np.log(boxes[:, 2] / boxes[:, 3])) < 0.25)
    is_round = np.bincount(labels, circular) / np.bincount(labels) > 0.9
    is_round |= np.array([class_key(name) in dataset.round_classes for name in classes])
    lengths = [np.median(boxes[labels == label, 2:4].max(axis=1)) for label in range(len(classes))]
    typical = float(np.exp(np.mean(np.log(lengths))))
    sizes_m = [tile.image.gsd_m for site in sites for tile in site.tiles if tile.image.gsd_m]
    known = typical * float(np.median(sizes_m)) / coarsest_m if coarsest_m and sizes_m else 0
    zoom = min(max(typical, known, _GOOD_LENGTHS[0]), _GOOD_LENGTHS[1]) / typical
    learnt, held = hold_back(sites, len(classes))
    return Corpus(
        classes,
        learnt,
        held,
        fronted,
        is_round | upright,
        upright,
        min(float(f"{zoom:.2g}"), _MOST_ZOOM),
    )

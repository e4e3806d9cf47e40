"""Scored, labelled boxes as columns."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from skysift.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Candidates:
    """N boxes that a detector proposes."""

    boxes: Floats
    labels: Ints
    scores: Floats
    partial: Flags
    """Whether the box ran out of the window that it was seen in, onto ground that exists."""
    cut: Flags
    """Whether it touches the scene's edge or ground with no data."""

    @staticmethod
    def seen(boxes: Floats, labels: Ints, scores: Floats) -> Candidates:
        """Candidates that nothing is known to cut."""
        return Candidates(boxes, labels, scores, *np.zeros((2, len(boxes)), bool))

    @staticmethod
    def joined(parts: Iterable[Candidates]) -> Candidates:
        some = [*parts] or [Candidates.seen(np.empty((0, 5)), np.empty(0, int), np.empty(0))]
        if len(some) == 1:
            return some[0]
        columns = zip(*(vars(part).values() for part in some), strict=True)
        return Candidates(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Ints | Flags | slice) -> Candidates:
        return Candidates(*(column[rows] for column in vars(self).values()))

"""What a search is asked for."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from skysift.api.suitability import preference_of
from skysift.arrays import Floats
from skysift.errors import OptionError
from skysift.models.card import Card
from skysift.models.networks import Networks
from skysift.pipeline import fuzzy
from skysift.pipeline.search import Search
from skysift.scenes.prepare import Described, Reading

Threshold = float | Literal["fuzzy"] | None


@dataclass(frozen=True)
class Settings:
    """With the model, an input and its area, these decide every block's outcome."""

    classes: list[int]
    threshold: Threshold
    screen: bool
    """Whether the screener runs, as `Model.screens` has it."""
    reading: Reading

    def __post_init__(self) -> None:
        value = self.threshold
        if value not in (None, "fuzzy") and (isinstance(value, str) or not 0 < (value or 0) <= 1):
            raise OptionError(f"--threshold is a score above 0 and up to 1, or fuzzy, not {value}")

    def thresholds(self, card: Card) -> Floats:
        """Per class. For "fuzzy", those of a scene that has no fuzzy threshold."""
        given = None if self.threshold == "fuzzy" else self.threshold
        return np.array([given or entry.threshold for entry in card.classes], float)

    def search(
        self, described: Described, area_px: shapely.Geometry | None, card: Card, networks: Networks
    ) -> Search:
        """`area_px` is in the raster's own pixels. Nothing is read yet."""
        scene = described.scene(
            preference_of(card), use_overviews=area_px is not None or self.screen
        )
        gsd_m = described.size_m and described.size_m[0] / scene.view.zoom_x
        area = None if area_px is None else shapely.transform(area_px, scene.from_raster)
        least = np.minimum(
            self.thresholds(card), fuzzy.LEAST_SCORE if self.threshold == "fuzzy" else 1
        )
        return Search(scene, card, networks, self.classes, least, self.screen, gsd_m, area)

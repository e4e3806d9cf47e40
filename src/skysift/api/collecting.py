"""From finished searches to one numbered sequence of objects, in one CRS."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from skysift.api.measuring import Searched, measure
from skysift.api.settings import Settings
from skysift.api.suitability import notes_on
from skysift.formats.results.parts import PART, Parts
from skysift.pipeline.blocks import Outcome
from skysift.pipeline.fuzzy import fuzzy_threshold
from skysift.pipeline.joining import Joining
from skysift.pipeline.search import Block, Search
from skysift.scenes.frames import moved, shared_crs
from skysift.scenes.georeference import same_crs
from skysift.scenes.prepare import Described


class Collection:
    """Scenes and their objects, in the order in which they are added."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._parts = Parts()
        self._last_ids: list[int] = []
        self.scenes: list[Searched] = []
        self.fuzzy_thresholds: dict[str, float | None] = {}

    def add(self, described: Described, search: Search, outcomes: Mapping[Block, Outcome]) -> None:
        joining, card = Joining(search, outcomes), search.card
        thresholds, notes = (
            self._settings.thresholds(card),
            notes_on(described, card, search.classes),
        )
        if self._settings.threshold == "fuzzy":
            self.fuzzy_thresholds[described.name] = valley = fuzzy_threshold(joining.histogram)
            if valley is None:
                notes.append("its scores give no fuzzy threshold, so the model's own were used")
            else:
                notes.append(f"the fuzzy threshold is {valley:.2f}")
                thresholds[:] = valley
        for row in joining.rows(thresholds):
            for start in range(0, len(row), PART):
                some = row[start : start + PART]
                self._parts.add(measure(some, described, search.scene, card, len(self._parts) + 1))
        self._last_ids.append(len(self._parts))
        self.scenes.append(Searched(described, search.scene, joining.ground, notes))

    def in_one_crs(self) -> tuple[Parts, str | None]:
        """Which CRS that is cannot be known before the last input has been read, or has failed."""
        crs = shared_crs([searched.described for searched in self.scenes])
        own = [searched.described.georeference.crs for searched in self.scenes]
        kinds = {text: number for number, text in enumerate(dict.fromkeys(own))}
        if crs is None or all(same_crs(text, crs) for text in kinds):
            return self._parts, crs
        parts, kind_of_scene = Parts(), np.array([kinds[text] for text in own])
        for part in self._parts:
            corners = part.corners_map.copy()
            kind = kind_of_scene[np.searchsorted(self._last_ids, part.id)]
            for text, number in kinds.items():
                corners[kind == number] = moved(corners[kind == number], text, crs)
            parts.add(replace(part, corners_map=corners))
        return parts, crs

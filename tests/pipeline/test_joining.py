from dataclasses import replace

import numpy as np
import pytest

from skysift.geometry.candidates import Candidates
from skysift.geometry.suppression import survivors
from skysift.models.networks import BLOCK
from skysift.pipeline import joining
from skysift.pipeline.blocks import Outcome
from skysift.pipeline.journal import open_journal
from skysift.pipeline.screening import CELL
from skysift.pipeline.search import Search
from skysift.scenes.array_raster import ArrayRaster
from skysift.scenes.scene import LEVEL_STEP, Scene
from tests.painting import CARD


def crowd(random, search, block):
    """Boxes of the level's sizes, half of them on its seams, and some with centres beyond it."""
    factor = LEVEL_STEP**block.level
    ground = block.window & search.scene.extent(block.level)
    left, top, right, bottom = ground.scaled(factor)
    boxes = random.uniform([left, top, 30, 20, 0], [right, bottom, 300, 90, 3], (300, 5))
    boxes[:150, :2] = (boxes[:150, :2] / BLOCK).round() * BLOCK + random.normal(0, 40, (150, 2))
    boxes[:, 2:4] *= factor
    found = Candidates.seen(boxes, random.integers(3, size=300), random.random(300).round(2))
    cells = ground.reduced(CELL)
    found = replace(found, partial=random.random(300) < 0.2)
    return Outcome(block, found, np.full((cells.height, cells.width), 3, np.uint8))


@pytest.mark.parametrize("across", [1, 8])
def test_joining_from_a_journal_piece_by_piece_is_joining_all_at_once(monkeypatch, across):
    monkeypatch.setattr(joining, "_PIECE", np.array([across * BLOCK, BLOCK]))
    scene = Scene(ArrayRaster(np.broadcast_to(np.uint8(9), (5000, 5000, 3))))
    search = Search(scene, CARD, None, [0, 2], np.array([0.1, 0.2, 0.3]))
    random = np.random.default_rng(0)
    outcomes = [crowd(random, search, block) for block in search.blocks()]
    with open_journal(None) as journal:
        for outcome in reversed(outcomes):
            journal.of("a").add(outcome)
        rows = list(joining.Joining(search, journal.of("a")).rows(search.thresholds))

    whole = Candidates.joined(outcome.candidates for outcome in outcomes)
    whole = whole[whole.scores >= search.thresholds[whole.labels]]
    whole = whole[survivors(whole) & (whole.labels != 1)]
    whole = whole[np.lexsort((whole.boxes[:, 0], whole.boxes[:, 1].round(1)))]
    assert len(rows) == 4
    assert 500 < len(whole) < 3000
    for name, column in vars(Candidates.joined(rows)).items():
        assert np.array_equal(column, getattr(whole, name))

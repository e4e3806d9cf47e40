"""Forked processes, which feed a GPU, give the batches that threads do."""

import multiprocessing
import os
import shutil
from contextlib import closing
from dataclasses import astuple, replace

import numpy as np
import pytest

from skysift.errors import TrainingError
from skysift.training.feeding import CAN_FORK, from_forks
from skysift.training.recipe import DETECTOR_SAMPLING
from skysift.training.sites import SiteReader
from tests.painting import SHIP
from tests.training.test_batches import batch_of, corpus_of

pytestmark = pytest.mark.skipif(not CAN_FORK, reason="only Linux forks safely")


@pytest.fixture
def corpus(tmp_path):
    sizes = {"a": 900, "b": 400, "c": 512}
    scenes = {name: (side, side, [(SHIP, 200, 200, 90, 20, 35)]) for name, side in sizes.items()}
    return corpus_of(tmp_path / "data", scenes)


def test_forks_give_each_steps_batch_and_read_no_file(corpus, tmp_path):
    how = replace(DETECTOR_SAMPLING, side=256, coarse_share=0.5)
    with closing(SiteReader(2**26)) as reader:
        assert reader.hold(corpus.learnt)
        shutil.rmtree(tmp_path / "data")
        batches = corpus.sampler(corpus.learnt, reader, how).batch
        with closing(from_forks(batches, 5, 2)) as stream:
            for step, batch in zip(range(5, 17), stream, strict=False):
                wanted = astuple(batches(step))  # Meanwhile the forks fill every other slot.
                assert all(map(np.array_equal, astuple(batch), wanted, strict=True))
    assert not multiprocessing.active_children()


def test_what_would_not_fit_is_not_held(corpus):
    with closing(SiteReader(2**21)) as reader:
        assert not reader.hold(corpus.learnt)


def test_a_killed_fork_stops_the_run_with_one_line():
    def batches(step):
        return os._exit(1) if step else batch_of([])

    with pytest.raises(TrainingError, match="was killed"):
        list(from_forks(batches, 0, 2))

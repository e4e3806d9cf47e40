"""Whole runs. They start from the bundled model, so that they need no network."""

import itertools
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import skysift
from skysift.api import training
from skysift.errors import OptionError, TrainingError
from skysift.formats.labels.reading import read_dataset
from skysift.models.design import Design
from skysift.networks.layers import ConvNorm
from skysift.training import checkpoint as checkpoints
from skysift.training import fitting, recipe
from skysift.training.checkpoint import Checkpoint
from skysift.training.corpus import gather_corpus
from skysift.training.describing import card_of
from tests.painting import SHIP, TANK, paint, write_dota


class KilledError(Exception):
    pass


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Each step takes a second, so a run has the same steps on any machine."""
    monkeypatch.setattr(fitting, "time", SimpleNamespace(monotonic=itertools.count().__next__))


@pytest.fixture
def small_batches(monkeypatch):
    for name in ("DETECTOR_SAMPLING", "SCREENER_SAMPLING"):
        small = replace(getattr(recipe, name), canvases=2, side=256, coarse_share=0)
        monkeypatch.setattr(recipe, name, small)


def fitted(path, kill_at=None, loss=1.0, silent=()):
    torch.manual_seed(0)
    network = torch.nn.Sequential(ConvNorm(3, 8, 3), torch.nn.Conv2d(8, 1, 1))
    network[0].bn.weight.data[list(silent)] = 0

    def batch(step):
        return SimpleNamespace(pixels=np.random.default_rng(step).random((2, 3, 8, 8), np.float32))

    def report(stage, _):
        if stage.steps == kill_at:
            raise KilledError

    def loss_of(outputs, _):
        return loss * (outputs.float() - 1).square().mean()

    fitting.fit("net", network, batch, loss_of, 200, Checkpoint.resume(path, "data"), report)
    return network.state_dict()


def test_case_29_a_killed_run_goes_on_with_the_same_schedule(tmp_path, monkeypatch):
    unbroken = fitted(tmp_path / "a")
    for kill_at in (30, 70, 150):
        with pytest.raises(KilledError):
            fitted(tmp_path / "b", kill_at)

    def dying(_, path, __):
        path.write_bytes(b"half a file")
        raise KilledError

    with monkeypatch.context() as patch, pytest.raises(KilledError):  # noqa: PT012
        patch.setattr(checkpoints, "save_file", dying)
        fitted(tmp_path / "b")
    assert Checkpoint.resume(tmp_path / "b", "data").stages["net"].steps == 122
    assert all(map(torch.equal, fitted(tmp_path / "b").values(), unbroken.values(), strict=True))


def test_a_pruned_network_learns_and_goes_on_from_a_start_that_is_pruned_otherwise(tmp_path):
    unbroken = fitted(tmp_path / "unbroken", silent=[1, 4, 5])
    assert unbroken["0.bn.weight"].bool().tolist() == [True] * 5 + [False] * 3
    assert unbroken["0.bn.bias"][:5].all()
    with pytest.raises(KilledError):
        fitted(tmp_path / "broken", kill_at=130, silent=[1, 4, 5])
    resumed = fitted(tmp_path / "broken", silent=[2])
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)


def test_a_checkpoint_of_other_data_is_never_mixed_in(tmp_path):
    fitted(tmp_path / "a")
    with pytest.raises(TrainingError, match="other data"):
        Checkpoint.resume(tmp_path / "a", "new data")


def test_lasting_nan_stops_the_run_and_keeps_the_checkpoint(tmp_path):
    with pytest.raises(KilledError):
        fitted(tmp_path / "a", 70)
    before = (tmp_path / "a").read_bytes()
    with pytest.raises(TrainingError, match="no longer a number"):
        fitted(tmp_path / "a", loss=np.nan)
    assert (tmp_path / "a").read_bytes() == before


def test_without_pytorch_the_message_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(training, "find_spec", lambda _: None)
    with pytest.raises(TrainingError, match=r'pip install "\.\[train\]"'):
        skysift.train("data", "m.skysift")


@pytest.mark.timeout(600)
def test_one_command_makes_a_model_that_finds_new_classes(
    run, tmp_path, small_batches, monkeypatch
):
    # So short a run learns angles finely only if it keeps near the one size that these have.
    monkeypatch.setattr("skysift.training.corpus._FEW_LABELS", 0)
    near = replace(recipe.DETECTOR_SAMPLING, scales=(0.85, 1.2))
    monkeypatch.setattr(recipe, "DETECTOR_SAMPLING", near)
    random = np.random.default_rng(0)

    def objects():
        places = random.uniform(-15, 15, (9, 2)) + 60 + 100 * np.mgrid[:3, :3].reshape(2, -1).T
        bars = [(SHIP, x, y, 56, 18, random.uniform(0, 180)) for x, y in places[:5]]
        return bars + [(TANK, x, y, 40, 40, random.uniform(0, 85)) for x, y in places[5:]]

    names = ("bar", "", "square")
    write_dota(tmp_path / "data/train", {f"{n}": (320, 320, objects()) for n in range(20)}, names)
    write_dota(tmp_path / "data/val", {f"{n}": (320, 320, objects()) for n in range(4)}, names)
    command = ("train", "data", "--val", "data", "--from", "default", "--minutes", 16)
    code, out, _ = run(*command, "-o", "mine.skysift")
    assert code == 0
    assert "Non-commercial" in out
    assert not (tmp_path / "mine.skysift.checkpoint").exists()
    model = skysift.load(tmp_path / "mine.skysift")
    assert model.card.scores["val"]["map"] > 0.9
    assert "exists" in run(*command, "-o", "mine.skysift")[2]

    # Case 27: a square's angle is learnt, modulo 90 degrees.
    squares = [(TANK, 60 + 100 * n, 80, 40, 40, 5 * n) for n in range(18)]
    found = model.detect(paint(1850, 160, squares))
    assert found.counts() == {"square": 18}
    errors = (
        found.axis_deg[found.corners_px[:, 0, 0].argsort()] - np.arange(0, 90, 5) + 45
    ) % 90 - 45
    assert abs(errors).max() < 5


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"detector": "rcnn"}, "one of adfcn, dfs, yolov2"),
        ({"detector": "dfs", "recipe": "paper"}, "only one recipe"),
        ({"minutes": 0}, "above 0"),
    ],
)
def test_a_wrong_option_is_refused_before_the_data_is_read(options, problem):
    with pytest.raises(OptionError, match=problem):
        skysift.train("no such data", "m.skysift", **options)


def test_a_checkpoint_with_a_wide_screener_goes_on_with_it(tmp_path, small_batches, monkeypatch):
    data = write_dota(tmp_path / "data", {"a": (320, 320, [(SHIP, 99, 99, 50, 20, 0)])})
    train = partial(skysift.train, data, tmp_path / "m.skysift", start="default", minutes=1)

    def kill(network, *_):
        if network == "screener" and next(steps):
            raise KilledError

    with monkeypatch.context() as patch:
        patch.setattr(recipe, "Design", lambda **_: Design())
        patch.setattr(fitting, "_SAVE_EVERY_S", 0)
        steps = itertools.count()
        with pytest.raises(KilledError):
            train(progress=kill)
    design = train().card.networks
    assert (design.screener, design.screen_shrink) == ("sosa", 3)


def test_a_run_from_an_earlier_bundled_model_goes_on(tmp_path, small_batches, monkeypatch):
    data = write_dota(tmp_path / "data", {"a": (320, 320, [(SHIP, 99, 99, 50, 20, 0)])})
    monkeypatch.setattr(fitting, "_SAVE_EVERY_S", 0)

    def two_steps_from(fingerprint):
        start, shares = skysift.load(skysift.load().file.path), []
        start.file.fingerprint = fingerprint

        def kill(_, share, __):
            shares.append(share)
            if len(shares) == 2:
                raise KilledError

        with pytest.raises(KilledError):
            skysift.train(data, tmp_path / "m.skysift", start=start, minutes=1, progress=kill)
        return shares

    begun = two_steps_from("9324e2fb96f98029")  # That of 0.1.0.
    assert two_steps_from(skysift.load().file.fingerprint)[0] == begun[1]
    with pytest.raises(TrainingError, match="other data or settings"):
        two_steps_from("of another model")


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_run_is_drawn_back_only_to_its_own_start(tmp_path, small_batches, monkeypatch, upgraded):
    ship = (320, 320, [(SHIP, 99, 99, 50, 20, 0)])
    data = write_dota(tmp_path / "data", dict.fromkeys("abcdefghij", ship), ("ship",) * 3)
    monkeypatch.setattr(fitting, "_SAVE_EVERY_S", 0)
    monkeypatch.setattr("skysift.training.run.draw_back", drawn := Mock())
    monkeypatch.setattr("skysift.training.run.start_screener", Mock(side_effect=KilledError))
    train = partial(skysift.train, data, tmp_path / "m.skysift", minutes=0.2)
    start = skysift.load(skysift.load().file.path)
    if upgraded:
        start.file.fingerprint = "9324e2fb96f98029"
    for model in (start, "default"):
        with pytest.raises(KilledError):
            train(start=model)
    assert drawn.call_count == (1 if upgraded else 2)


def test_coarse_pixels_are_enlarged_alike_in_fine_tuning_and_in_detection(tmp_path):
    tanks = [(TANK, 30 + 40 * n, 50, 30, 30, 0) for n in range(5)]
    dataset = read_dataset(write_dota(tmp_path, {"a": (240, 99, tanks)}), "train")
    dataset = replace(dataset, images=[replace(image, gsd_m=1.2) for image in dataset.images])
    assert [gather_corpus(dataset, [], known).zoom for known in (None, 2.0, 0.75)] == [1, 1, 1.6]
    corpus = gather_corpus(dataset, [], 0.75)
    assert card_of(corpus, Design()).gsd_range_m == (0.75, 0.75)
    # So few labels are also shown at half of the usual least scale.
    scales = recipe.recipe_for(corpus, "adfcn", "default").detector_sampling.scales
    assert scales == pytest.approx((1.6 * 0.55 / 2, 1.6 * 1.7))


def test_dfs_prints_its_priors_and_finds_upright_boxes(run, tmp_path, small_batches):
    places = 60 + 100 * np.mgrid[:3, :3].reshape(2, -1).T
    ships = [(SHIP, x, y, 50 + n, 20, 90 * (n % 2)) for n, (x, y) in enumerate(places)]
    write_dota(tmp_path / "data", {f"{n}": (320, 320, ships) for n in range(4)})
    words = "--detector", "dfs", "--from", "default", "--minutes", 4
    code, _, err = run("train", "data", "-o", "dfs.skysift", *words)
    assert (code, "mean IoU 0.9" in err or "mean IoU 1.0" in err) == (0, True)
    found = skysift.detect(paint(320, 320, ships), model=tmp_path / "dfs.skysift")
    assert found.counts() == {"ship": 9}
    assert set(found.axis_deg) == {0, 90}

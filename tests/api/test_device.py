"""PyTorch's CPU device runs the code that a GPU does, and is held against OpenVINO."""

import numpy as np
import pytest

import skysift
from skysift.errors import OptionError
from skysift.geometry.windows import Window
from skysift.reports.drawn_scene import GSD_M, draw_scene

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def pixels():
    return np.ascontiguousarray(draw_scene()[0][:704, :704])


@pytest.fixture(scope="module")
def reference():
    return skysift.load(precision="f32")


@pytest.mark.parametrize("classes", [None, "plane"])
def test_pytorch_finds_what_openvino_does(reference, pixels, classes):
    ours, theirs = (
        reference.detect(pixels, gsd=GSD_M, classes=classes, device=device)
        for device in ("torch-cpu", None)
    )
    # Results run from the top down, and objects in one row can come in either order.
    a, b = (found.corners_px[..., 0].mean(axis=1).argsort() for found in (ours, theirs))
    assert len(ours) > 1
    assert (list(ours.label[a]), ours.skipped) == (list(theirs.label[b]), theirs.skipped)
    assert ours.corners_px[a] == pytest.approx(theirs.corners_px[b], abs=0.2)
    assert ours.score[a] == pytest.approx(theirs.score[b], abs=0.001)
    assert (ours.provenance["device"], ours.provenance["precision"]) == ("torch-cpu", "f32")


def test_chips_do_not_see_each_other(reference, pixels):
    chips = np.concatenate([pixels[top : top + 192, 160:352] for top in (160, 400, 130)])
    pages = [Window(0, top, 192, top + 192) for top in (0, 192, 384)]
    ours, theirs = (
        model.networks(1).detect(chips, np.full(15, 0.1), pages)[0]
        for model in (reference.on("torch-cpu"), reference)
    )
    assert len(ours) > 1
    assert ours.scores == pytest.approx(theirs.scores, abs=0.001)
    assert ours.boxes[:, :4] == pytest.approx(theirs.boxes[:, :4], abs=0.2)


def test_half_precision_is_close_and_its_scores_do_not_tie(reference, pixels):
    half = skysift.load(device="torch-cpu", precision="f16").networks(1)
    patch, least = np.ascontiguousarray(pixels[128:384, 128:384]), np.full(15, 0.02)
    ours, theirs = (networks.detect(patch, least)[0] for networks in (half, reference.networks(1)))
    assert 0.3 < ours.scores.max() == pytest.approx(theirs.scores.max(), abs=0.01)
    logits = np.log(ours.scores / (1 - ours.scores))
    assert abs(logits - logits.astype(np.float16)).max() > 1e-4
    assert half.screen(patch, range(15)) == pytest.approx(
        reference.networks(1).screen(patch, range(15)), abs=0.02
    )


@pytest.mark.parametrize("device", ["abacus", "cuda:99"])
def test_a_device_that_is_not_there_gets_one_line(run, tmp_path, device):
    code, out, err = run("detect", "a.tif", "-o", "a.csv", "--device", device)
    assert (code, out, err.count("\n"), device in err) == (1, "", 1, True)


def test_int8_is_for_openvino():
    with pytest.raises(OptionError, match="f16"):
        skysift.load(device="cuda", precision="int8")

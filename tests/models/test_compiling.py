import numpy as np
import pytest

import skysift
from skysift.geometry.windows import Window
from skysift.models import compiling
from skysift.models.runtime import OpenVINONetworks, fixed_shapes, import_openvino
from skysift.reports.drawn_scene import draw_scene

PIXELS = np.ascontiguousarray(draw_scene()[0][128:384, 128:384])


def scores(precision="int8"):
    networks = OpenVINONetworks(skysift.load().file, precision, 1, 1)
    return networks.detect(PIXELS, np.full(15, 0.05))[0].scores.tolist()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SKYSIFT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_kept_graph_gives_the_same_scores_and_a_damaged_one_is_made_again(cache, monkeypatch):
    first = scores()
    (kept,) = cache.iterdir()
    whole = kept.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(import_openvino().Core, "compile_model", None)
        assert first == scores() != []
    for damaged in (whole[:99], whole[:500_000] + bytes(9000) + whole[509_000:]):
        kept.write_bytes(damaged)
        assert scores() == first
        assert kept.read_bytes() != damaged


def test_the_fixed_shapes_are_those_of_a_whole_block_and_chunk(cache, monkeypatch):
    shapes, original = {}, OpenVINONetworks._outputs

    def outputs(self, network, pixels):
        shapes[network] = max(shapes.get(network, (0, 0)), pixels.shape[:2], key=min)
        return original(self, network, pixels)

    monkeypatch.setattr(OpenVINONetworks, "_outputs", outputs)
    scene = np.tile(draw_scene()[0], (2, 2, 1))
    planes = [skysift.detect(scene, classes="plane", screen=on).counts() for on in (True, False)]
    fixed = {network: fixed_shapes(skysift.load().card, network)[0] for network in shapes}
    assert (shapes, planes) == (fixed, [{"plane": 24}] * 2)


@pytest.mark.parametrize("size", [(400, 440), (700, 600), (1024, 1024), (1400, 900)])
def test_the_levels_of_an_image_do_not_take_turns_at_one_copy(size, monkeypatch):
    copies, original = {}, OpenVINONetworks.prepare

    def prepare(self, network, shape):
        return copies.setdefault(shape, original(self, network, shape))

    monkeypatch.setattr(OpenVINONetworks, "prepare", prepare)
    skysift.detect(np.full((*size, 3), 110, np.uint8))
    assert len(set(copies.values())) == len(copies) > 1


def test_pages_give_what_each_gives_alone_in_its_place():
    networks, least = skysift.load().networks(1), np.full(15, 0.3)
    pixels = np.zeros((768, 512, 3), np.uint8)
    pixels[512:, :256] = PIXELS
    paged, _ = networks.detect(pixels, least, [Window(0, 0, 512, 512), Window(0, 512, 256, 768)])
    alone, _ = networks.detect(PIXELS, least)
    assert len(alone)
    assert paged.boxes == pytest.approx(alone.boxes + [0, 512, 0, 0, 0])


def test_only_the_newest_are_kept(cache, monkeypatch):
    monkeypatch.setattr(compiling, "_MOST_KEPT", 1)
    assert scores() != scores("f32")
    assert len(list(cache.iterdir())) == 1


def test_a_cache_that_cannot_be_written_changes_nothing(cache):
    cache.write_text("in the way")
    assert len(scores()) > 0

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import skysift
from skysift.formats.results.parts import Parts
from skysift.geometry.boxes import corners_of
from tests.painting import CAR, SHIP, TANK, UTM, paint, write_dota, write_raster

# The boxes' edges lie on the screener's grid of 24 pixels.
OBJECTS = [(SHIP, 144, 120, 192, 96, 0), (TANK, 408, 264, 96, 96, 0)]


@pytest.fixture
def data(tmp_path):
    scenes = {"a": (576, 384, OBJECTS), "b": (576, 384, [(SHIP, 432, 72, 96, 48, 0)])}
    return write_dota(tmp_path / "data", scenes | {"empty": (576, 384, [])})


def write_csv(path, rows):
    lines = ["source,label,score,x1,y1,x2,y2,x3,y3,x4,y4"]
    for source, label, score, *box in rows:
        corners = corners_of(np.array([[*box, 0]], float)).ravel()
        lines.append(",".join(map(str, (source, label, score, *corners))))
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize(("protocol", "ap"), [("voc", 50.0), ("dota", 54.5), ("coco", 50.5)])
def test_case_32(run, tmp_path, protocol, ap):
    write_dota(tmp_path / "data", {"a": (600, 400, [OBJECTS[0], (SHIP, 400, 300, 60, 20, 0)])})
    write_csv(tmp_path / "a.csv", [("a.png", "ship", 0.9, 144, 120, 192, 96)])
    out = run("evaluate", "data", "--detections", "a.csv", "--protocol", protocol)[1]
    assert f"mAP {ap} on 1 image, {protocol} protocol" in out
    assert ("no cap" in out) == (protocol == "coco")


def test_a_threshold_moves_the_counted_figures_and_leaves_the_curves(data, tmp_path):
    rows = [("a", "ship", 0.9, 144, 120, 192, 96), ("a", "ship", 0.6, 400, 50, 40, 20)]
    path = write_csv(tmp_path / "a.csv", [*rows, ("b", "ship", 0.3, 432, 72, 96, 48)])
    everything, sure = (skysift.evaluate(data, detections=path, threshold=t) for t in (None, 0.6))
    assert (everything.precision, everything.recall) == (2 / 3, 2 / 3)
    assert (sure.precision, sure.recall) == (1 / 2, 1 / 3)
    assert (sure.map, sure.max_recall) == (everything.map, pytest.approx(2 / 3))
    assert sure.ms_per_megapixel is None


def test_a_model_is_counted_and_timed_at_its_settings(run, data, model):
    def summary(*words):
        return json.loads(run("evaluate", data, "--model", model.file.path, "--json", *words)[1])

    plain, strict, unscreened = summary(), summary("--threshold", "0.95"), summary("--no-screen")
    assert (plain["f1"], plain["by_class"]["ship"]["detections"]) == (1, 2)
    assert plain["confusion"]["counts"] == [[2, 0, 0], [0, 1, 0], [0, 0, 0]]
    assert (strict["recall"], strict["map"], strict["max_recall"]) == (0, 1, 1)
    assert plain["skipped"] > 0.5 > unscreened["skipped"]
    assert summary("--threshold", "fuzzy")["f1"] == 1
    assert plain["ms_per_megapixel"] > 0


@pytest.mark.parametrize("model", [3], indirect=True)
def test_saliency_against_the_union_of_the_boxes(data, model):
    scores = skysift.evaluate(data, model=model, saliency=True).saliency
    # Interpolation blurs each edge by a quarter of a spot, and the boxes have 1,248 px of edges.
    assert scores.mae == pytest.approx(1248 * 6 / (3 * 576 * 384), rel=0.05)
    assert scores.max_f_beta > 0.98
    assert min(scores.auc_judd, scores.shuffled_auc, scores.cc) > 0.94


def test_saliency_follows_a_raster_that_is_turned_and_resampled(tmp_path, model):
    folder = write_dota(tmp_path / "data", {"a": (576, 384, OBJECTS)})
    (folder / "images/a.png").unlink()
    south_up = UTM["transform"] @ UTM["transform"].scale(3, -3)
    write_raster(folder / "images/a.tif", paint(576, 384, OBJECTS), **UTM | {"transform": south_up})
    assert skysift.evaluate(folder, model=model, saliency=True).saliency.max_f_beta > 0.95


@pytest.mark.parametrize("suffix", [".csv", ".gpkg", ".geojson", ".shp", ".zip"])
def test_a_stored_result_keeps_its_headings(tmp_path, model, suffix):
    ships = [(SHIP, 100 + 120 * n, 100, 60, 20, 20 + 72 * n) for n in range(5)]
    folder = write_dota(tmp_path / "data", {"a": (700, 200, ships)})
    (folder / "images/a.png").unlink()
    raster = write_raster(folder / "images/a.tif", paint(700, 200, ships), **UTM)
    found = model.detect(raster)
    corners = corners_of(np.array([[*box, np.radians(turn + 5)] for _, *box, turn in ships]))
    on_map = corners * [0.5, -0.5] + [500_000, 5_000_000]
    turned = replace(found.objects, corners_px=corners, corners_map=on_map)
    replace(found, parts=Parts(turned)).save(tmp_path / f"found{suffix}")
    scores = skysift.evaluate(folder, detections=tmp_path / f"found{suffix}")
    assert scores.heading_error_deg == pytest.approx(5, abs=0.1)


def test_the_report_holds_its_pictures_and_keeps_text_as_text(run, tmp_path):
    objects = [*OBJECTS, (CAR, 60, 300, 20, 10, 0)]
    write_dota(tmp_path / "data", {"a&b": (576, 384, objects)}, ("<b>x</b>", "car", "tank"))
    rows = [("a&b", "<b>x</b>", 0.9, 144, 120, 192, 96), ("a&b", "<b>x</b>", 0.6, 400, 50, 40, 20)]
    write_csv(tmp_path / "a.csv", rows)
    words = ("evaluate", "data", "--detections", "a.csv", "--report", "a.html")
    assert run(*words)[0] == 0
    page = (tmp_path / "a.html").read_text()
    assert "<b>x</b>" not in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert re.findall(r'(?:src|href)="([^,"]*)', page) == ["data:image/jpeg;base64"] * 3
    assert re.findall(r'points="([^"]*)"', page) == ["0,0 100,0 100,50", "", ""]
    assert "a.html exists" in run(*words)[2]
    assert run(*words, "--overwrite")[0] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--threshold high", "--threshold is"),
        ("--threshold 2", "--threshold is"),
        ("--report a.pdf", "must end in .html"),
        ("--detections a.csv --saliency", "needs a model"),
        ("--detections a.csv --threshold fuzzy", "needs a model"),
        ("--detections a.csv --threshold nan", "--threshold is"),
    ],
)
def test_a_bad_option_is_refused_before_any_search(run, data, reader, words, message):
    code, out, err = run("evaluate", data, *words.split())
    assert (code, out, err.count("\n"), reader.searched_px) == (1, "", 1, 0)
    assert message in err

import json
import subprocess
import sys

import numpy as np
import pyogrio
import pytest

from skysift.reports.drawn_scene import GSD_M, draw_scene
from tests.painting import CAR, SHIP, TANK, UTM, paint, write_dota, write_raster

OBJECTS = [(SHIP, 200, 100, 80, 16, 30), (CAR, 500, 220, 16, 8, 0), (TANK, 300, 300, 40, 40, 0)]


@pytest.fixture
def detect(run, model, tmp_path):
    write_raster(tmp_path / "port.tif", paint(900, 700, OBJECTS), **UTM)
    return lambda *words: run("detect", *words, "--model", model.file.path)


def test_detect_prints_counts_the_ground_skipped_and_the_time(detect):
    code, out, err = detect("port.tif", "-o", "a.gpkg", "--classes", "SHIP, Tank")
    assert (code, err) == (0, "")
    assert out.splitlines()[:2] == ["ship  1", "tank  1"]
    assert out.splitlines()[2].startswith("2 objects in a.gpkg; 9")
    assert (
        " 0% of the ground"
        in detect("port.tif", "-o", "b.gpkg", "--classes", "ship", "--no-screen")[1]
    )
    assert detect("port.tif", "-o", "c.gpkg", "--threshold", "0.95")[1].startswith("0 objects")


@pytest.mark.parametrize("classes", ["ship", "small_car"])
@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("cut.tif", {}, "cut off"),
        ("cut.tif", {"tiled": True, "compress": "deflate"}, "cut off"),
        ("cut.jpg", {}, "cut off"),
        ("cut.png", {}, "cut off"),
        ("text.tif", None, "not an image"),
        ("gone.tif", None, "no such file"),
    ],
)
def test_case_15_a_bad_file_gets_one_line(detect, tmp_path, name, options, cause, classes):
    (tmp_path / "text.tif").write_text("not pixels")
    if options is not None:
        noise = np.random.default_rng(0).integers(90, 130, (700, 900, 3), dtype="uint8")
        whole = write_raster(tmp_path / name, noise, **options).read_bytes()
        (tmp_path / name).write_bytes(whole[: len(whole) * 9 // 10])
    code, out, err = detect(name, "-o", "out/a.gpkg", "--classes", classes)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert name in err
    assert cause in err
    assert not list(tmp_path.glob("out/*"))


def test_case_15_a_result_that_lacks_an_input_says_so(detect, tmp_path):
    code, _, err = detect("port.tif", "gone.tif", "-o", "a.gpkg")
    assert (code, err.count("\n")) == (1, 1)
    about = pyogrio.read_info(tmp_path / "a.gpkg", layer="objects")
    assert about["features"] == 3
    assert list(json.loads(about["layer_metadata"]["skysift"])["missing"]) == ["gone.tif"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o a.xlsx", ".gpkg"),
        ("-o port.tif/a.gpkg", "cannot write"),
        ("-o a.gpkg --report port.tif/a.html", "cannot write"),
        ("-o a.gpkg --report a.gpkg", ".html"),
        ("-o a.gpkg --classes boat", "choose from ship, small-car, tank"),
        ("-o a.gpkg --threshold 40", "--threshold"),
        ("-o a.gpkg --threshold nan", "--threshold"),
        ("-o a.gpkg --gsd 0", "--gsd"),
        ("-o a.gpkg --gsd 30", "too coarse"),
        ("-o a.gpkg --bands rgb", "--bands"),
        ("-o a.gpkg --workers 0", "--workers"),
        ("-o a.gpkg --area gone.gpkg", "no such file"),
    ],
)
def test_a_bad_option_is_refused_before_any_search(detect, reader, words, message):
    code, out, err = detect("port.tif", *words.split())
    assert (code, out, err.count("\n"), reader.searched_px) == (1, "", 1, 0)
    assert message in err


@pytest.mark.parametrize("result", [None, "a.csv", "a.gpkg", "a.shp", "a.zip"])
def test_evaluate_a_model_or_its_result(run, model, tmp_path, result):
    write_dota(tmp_path / "data", {"a": (600, 400, OBJECTS), "b.v2": (1700, 400, OBJECTS[:1])})
    with (tmp_path / "data/labelTxt/a.txt").open("a") as labels:
        labels.write("gsd:30\n10 10 50 10 50 50 10 50 tank 0\n")
    asked = ("--model", model.file.path)
    if result:
        assert run("detect", "data/images", "-o", result, *asked)[0] == 0
        asked = ("--detections", result)
    scores = json.loads(run("evaluate", "data", "--json", *asked)[1])
    assert scores["classes"] == pytest.approx({"ship": 1, "small-car": 1, "tank": 6 / 11}, abs=1e-6)
    assert (scores["protocol"], scores["map"]) == ("dota", pytest.approx(28 / 33, abs=1e-6))
    assert (
        "mAP 83.3 on 2 images, voc protocol"
        in run("evaluate", "data", "--protocol", "voc", *asked)[1]
    )


def test_info_on_a_raster(run, model, tmp_path):
    write_raster(tmp_path / "a.tif", paint(300, 200, OBJECTS).astype("uint16") * 8, **UTM)
    out = " ".join(run("info", "a.tif", "--model", model.file.path)[1].split())
    for fact in ("300 x 200", "bands 1,2,3", "240 to 1840", "0.5002 m", "UTM zone 33N", "suits it"):
        assert fact in out
    assert "too coarse" in run("info", "a.tif", "--gsd", "9")[1]


def test_info_on_the_bundled_model(run):
    out = run("info", "default")[1]
    assert "storage-tank" in out
    assert "Non-commercial" in out


def test_the_demo_finds_what_it_drew_with_no_pytorch_and_no_network(tmp_path):
    program = """
import sys
WATCHED = ("socket.connect", "socket.getaddrinfo")
sys.addaudithook(lambda event, _: event in WATCHED and print(event))
from skysift.cli.main import main
try:
    main()
finally:
    print("LOADED", *(name for name in sys.modules if "torch" in name or "telemetry" in name))
"""
    command = [sys.executable, "-c", program, "demo", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("LOADED\n")
    assert "socket." not in done.stdout
    assert "drawn, not photographed" in done.stdout
    assert done.stderr == ""
    found, drawn = (
        pyogrio.read_dataframe(tmp_path / "objects.gpkg", layer="objects"),
        draw_scene()[1],
    )
    x, y = (found.centroid.x - 500_000) / GSD_M, (6_200_000 - found.centroid.y) / GSD_M
    assert len(found) == len(drawn)
    for name, column, row in drawn:
        assert found.label[np.hypot(x - column, y - row) < 15].tolist() == [name]


@pytest.mark.parametrize(("name", "code"), [("default", 0), ("gone.tif", 1), ("--wrong", 2)])
def test_the_program_leaves_with_its_code_and_all_of_its_output(run, name, code):
    command = [sys.executable, "-m", "skysift", "info", name]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (code, *run("info", name)[1:])


def test_the_demo_replaces_only_its_own_files(run, tmp_path):
    assert run("demo", "ours")[0] == run("demo", "ours")[0] == 0
    write_raster(tmp_path / "scene.tif", paint(9, 9))
    assert "exists" in run("demo", ".")[2]

import errno
import multiprocessing
import os
import signal
from dataclasses import replace

import geopandas
import numpy as np
import pytest
import shapely

import skysift
from skysift.errors import MissingInputWarning, OutputError, RasterError
from skysift.formats.results import table
from skysift.models.file import write_model
from skysift.pipeline.journal import Outcomes, journal_beside
from tests.archiving import GradedReader, run_and_die, same_objects, write_coast
from tests.painting import CARD, SHIP, UTM, paint, write_raster


@pytest.fixture
def coast(tmp_path):
    return write_coast(tmp_path / "coast.tif", 6)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out" / "a.csv"


def break_off(model, source, output, at=0.6, **options):
    """Press Ctrl-C once that share of the search is done."""
    shares = []

    def progress(share):
        shares.append(share)
        if sum(shares) >= at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.detect(source, output=output, progress=progress, **options)
    assert list(output.parent.iterdir()) == [journal_beside(output)]


def resumed(found):
    return any("went on" in note for note in found.notes)


@pytest.mark.skipif(os.name == "nt", reason="it forks")
def test_killed_20_times_a_run_gives_the_objects_of_an_unbroken_one(run, model, tmp_path, output):
    write_coast(tmp_path / "long.tif", 60)
    for number in range(12):
        ship = [(SHIP, 60 + number, 50, 60, 12, 0)]
        write_raster(tmp_path / f"tile{number}.tif", paint(200, 100, ship), **UTM)
    words = ["detect", tmp_path, "--model", model.file.path, "--workers", 1, "-o"]
    assert run(*words, "whole.csv")[0] == 0

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["skysift.cli.main", "skysift.api.detection", "pytest"])
    random, held = np.random.default_rng(0), []
    for _ in range(20):
        doom = int(random.integers(5)), random.uniform(0, 0.003)
        process = context.Process(target=run_and_die, args=([*words, output], *doom))
        process.start()
        process.join()
        assert (process.exitcode, output.exists()) == (-signal.SIGKILL, False)
        held.append(sum(file.stat().st_size for file in output.parent.iterdir()))
    assert len(set(held)) > 5

    code, _, err = run(*words, output)
    assert (code, "went on from an earlier run" in err) == (0, True)
    assert output.read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert sorted(os.listdir(output.parent)) == ["a.csv", "a.csv.skysift.json"]


def test_after_ctrl_c_only_the_rest_is_searched(model, reader, coast, output):
    whole = model.detect(coast)
    all_px, shares = reader.searched_px, []
    break_off(model, coast, output)
    reader.searched_px = 0
    found = model.detect(coast, output=output, progress=shares.append)
    assert same_objects(found, whole)
    assert np.array_equal(found.scenes[0].ground, whole.scenes[0].ground)
    assert reader.searched_px < all_px / 2
    assert sum(shares) == pytest.approx(1)
    assert not journal_beside(output).exists()


@pytest.mark.parametrize(
    "options",
    [{"threshold": 0.5}, {"classes": "ship"}, {"gsd": 0.4}, {"bands": (3, 2, 1)}, {"height": 9}],
    ids=str,
)
def test_a_changed_setting_is_never_mixed_in(model, coast, output, options):
    break_off(model, coast, output)
    found = model.detect(coast, output=output, **options)
    assert not resumed(found)
    assert "had changed" in found.notes[0]
    assert same_objects(found, model.detect(coast, **options))


@pytest.mark.parametrize("change", ["precision", "weights", "screen", "area"])
def test_a_changed_model_screen_or_area_is_never_mixed_in(model, coast, output, tmp_path, change):
    def write_area(metres):
        ground = shapely.box(500_000, 4_999_000, 500_000 + metres, 5_001_000)
        geopandas.GeoSeries([ground], crs=32633).to_file(tmp_path / "area.gpkg")

    write_area(1000)
    options = {"classes": "ship", "area": tmp_path / "area.gpkg"}
    break_off(model, coast, output, **options)
    if change == "precision":
        model = skysift.load(
            model.file.path, precision="f32" if model.precision != "f32" else "bf16"
        )
    elif change == "weights":
        write_model(model.file.path, CARD, {"detector.int8.onnx": b"other"})
        model = skysift.load(model.file.path)
    elif change == "area":
        write_area(2000)
    assert not resumed(model.detect(coast, output=output, screen=change != "screen", **options))


@pytest.mark.parametrize("through", ["itself", "a VRT", "a VRT of a VRT"])
@pytest.mark.parametrize("changed", [True, False])
def test_changed_pixels_are_noticed_whatever_the_date(model, tmp_path, output, through, changed):
    pixels = paint(4000, 96, [(SHIP, 300, 48, 60, 12, 0)])
    source = stored = write_raster(tmp_path / "a.tif", pixels, tiled=True)
    for number in range(through.count("VRT")):
        bands = "".join(
            f'<VRTRasterBand dataType="Byte" band="{band}"><SimpleSource><SourceFilename>{source}'
            f"</SourceFilename><SourceBand>{band}</SourceBand></SimpleSource></VRTRasterBand>"
            for band in (1, 2, 3)
        )
        source = tmp_path / f"{number}.vrt"
        source.write_text(f'<VRTDataset rasterXSize="4000" rasterYSize="96">{bands}</VRTDataset>')
    break_off(model, source, output)
    if changed:
        before = stored.stat()
        write_raster(stored, pixels[:, ::-1], tiled=True)
        os.utime(stored, ns=(before.st_atime_ns, before.st_mtime_ns))
    found = model.detect(source, output=output)
    assert resumed(found) != changed
    assert found.corners_px[..., 0].mean() == pytest.approx(3700 if changed else 300)


def test_a_file_that_changes_during_its_search_is_an_error(model, coast, output):
    with pytest.raises(RasterError, match="changed as it was searched"):
        model.detect(coast, output=output, progress=lambda _: os.utime(coast, (9, 9)))


def test_an_array_is_searched_anew(model, output):
    break_off(model, paint(4000, 96), output)
    assert len(model.detect(paint(4000, 96, [(SHIP, 99, 48, 60, 12, 0)]), output=output)) == 1


def test_a_mistyped_command_loses_no_work(model, coast, output):
    break_off(model, coast, output)
    break_off(model, coast, output, at=0.1, threshold=0.8)
    assert resumed(model.detect(coast, output=output))


@pytest.mark.parametrize("full_while", ["searching", "writing"])
def test_after_a_full_disk_the_run_goes_on(model, reader, coast, output, monkeypatch, full_while):
    add = Outcomes.add

    def add_to_full(self, outcome):
        if outcome.block.column == 3:  # SQLite's own limit fails as a full disk does.
            self._database.execute("pragma max_page_count = 1")
            outcome = replace(outcome, candidates=outcome.candidates[np.zeros(999, int)])
        add(self, outcome)

    def write_to_full(*_):
        raise OSError(errno.ENOSPC, "the disk is full")

    with monkeypatch.context() as patch:
        if full_while == "searching":
            patch.setattr(Outcomes, "add", add_to_full)
        else:
            patch.setattr(table, "_cells", write_to_full)
        with pytest.raises(OutputError, match="disk is full"):
            model.detect(coast, output=output)
    assert list(output.parent.iterdir()) == [journal_beside(output)]
    found = model.detect(coast, output=output)
    assert resumed(found)
    assert same_objects(found, model.detect(coast))


def test_a_second_run_on_one_output_is_refused(run, model, coast, output):
    answers = []

    def second_run(_):
        if not answers:
            answers.extend(run("detect", coast, "-o", output, "--model", model.file.path))

    found = model.detect(coast, output=output, progress=second_run)
    code, _, err = answers
    assert (code, err.count("\n"), "another run" in err) == (1, 1, True)
    assert same_objects(found, model.detect(coast))
    assert len(table.read(output).score) == len(found)


def test_a_damaged_journal_is_named_and_kept(model, coast, output):
    output.parent.mkdir()
    journal_beside(output).write_text("not a database" * 99)
    with pytest.raises(OutputError, match="damaged; delete it"):
        model.detect(coast, output=output)
    assert journal_beside(output).exists()


def test_once_a_bad_input_is_mended_only_it_is_searched(model, reader, coast, output, tmp_path):
    (late := tmp_path / "late.tif").write_text("still downloading")
    with pytest.warns(MissingInputWarning):
        first = model.detect([coast, late], output=output)
    write_raster(late, paint(128, 128, [(SHIP, 64, 64, 60, 12, 0)]), **UTM)
    reader.searched_px = 0
    found = model.detect([coast, late], output=output, overwrite=True)
    assert (len(found), reader.searched_px) == (len(first) + 1, 128 * 128)
    assert not journal_beside(output).exists()


def test_the_fuzzy_threshold_is_scene_wide_and_survives_a_break(
    model, output, tmp_path, monkeypatch
):
    monkeypatch.setattr(skysift.Model, "networks", lambda *_, **__: GradedReader())
    # The first block alone has its valley at 0.5. Coarser levels leave ships so short to level 0.
    lengths = {200: 44, 400: 44, 600: 56, 800: 56, 1800: 50, 2000: 50, 3300: 96, 3500: 96, 3700: 96}
    ships = [(SHIP, x, 48, length, 12, 0) for x, length in lengths.items()]
    scene = write_raster(tmp_path / "a.tif", paint(4000, 96, ships), tiled=True)
    break_off(model, scene, output, at=0.2, threshold="fuzzy")
    found = model.detect(scene, threshold="fuzzy", output=output)
    assert resumed(found)
    assert found.provenance["fuzzy_thresholds"] == {str(scene): 0.76}
    assert found.score.tolist() == [0.96] * 3
    assert same_objects(found, model.detect(scene, threshold=0.76))

    alike = paint(400, 96, [(SHIP, 200, 48, 30, 12, 0)]), paint(400, 96, ships[:1])
    found = model.detect(alike, threshold="fuzzy")
    assert found.score.tolist() == [0.44]
    assert "no fuzzy threshold" in found.notes[0]

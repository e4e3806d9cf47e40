"""The bundled model on public imagery."""

import pytest

import skysift

pytestmark = pytest.mark.realdata


def test_every_sample_raster_gives_a_result_or_one_line(real_data, run):
    rasters = [
        path for path in (real_data / "rasters").iterdir() if path.suffix in (".tif", ".vrt")
    ]
    assert rasters
    for raster in rasters:
        code, _, err = run("detect", raster, "-o", "a.gpkg", "--overwrite")
        remarks = [line for line in err.splitlines() if not line.startswith("note: ")]
        assert len(remarks) == code, raster
        assert all(raster.name in line for line in remarks)


def test_the_bundled_model_scores_on_dota_tiles(real_data):
    scores = skysift.evaluate(real_data / "dota-small")
    assert scores.map > 0.5
    assert min(scores.classes["plane"], scores.classes["ship"]) > 0.7

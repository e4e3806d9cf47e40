"""COGs over HTTP, from a server on the loopback address."""

import os

import pytest
import rasterio.shutil

from skysift.pipeline.journal import journal_beside
from tests.archiving import same_objects
from tests.painting import GROUND, SHIP, UTM, paint, write_raster
from tests.serving import served


@pytest.fixture(scope="module")
def cog(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    pixels = paint(4608, 2048, [(SHIP, 1200, 300, 80, 16, 0)])
    # Ground with no contrast would be sampled all over, for its stretch.
    pixels[::16][pixels[::16] == GROUND] = 90
    plain = write_raster(folder / "a.tif", pixels, **UTM)
    rasterio.shutil.copy(plain, folder / "cog.tif", driver="COG", compress="none")
    return folder / "cog.tif"


@pytest.fixture(scope="module")
def site(cog):
    with served(cog) as site:
        yield site


@pytest.mark.parametrize("prefix", ["http://", "/vsicurl/http://", "http://me:SECRET@"])
def test_a_signed_url_is_searched_and_its_secret_kept(run, model, site, tmp_path, prefix):
    url = f"{prefix}{site.host}/whole.tif?signature=SECRET"
    code, out, err = run(
        "detect", url, "-o", "a.csv", "--report", "a.html", "--model", model.file.path
    )
    assert (code, out.split()[:2]) == (0, ["ship", "1"])
    assert "SECRET" not in out + err + "".join(file.read_text() for file in tmp_path.iterdir())


@pytest.mark.parametrize("name", ["failing", "absent"])
def test_a_failed_read_is_an_error_and_never_empty_ground(run, model, site, tmp_path, name):
    url = site.url(name)
    code, out, err = run("detect", url, "-o", "a.csv", "--model", model.file.path)
    assert (code, out, err.count("\n"), list(tmp_path.iterdir())) == (1, "", 1, [])
    assert f"{name}.tif" in err
    assert "SECRET" not in err


def test_ground_that_the_screen_skips_is_not_downloaded(model, site, cog):
    sent = [site.sent_bytes]
    for screen in (True, False):
        assert len(model.detect(site.url(), classes="ship", screen=screen)) == 1
        sent.append(site.sent_bytes)
    # The screener reads the first overview, a quarter of the pixels; the ship is in 1 tile of 36.
    assert sent[1] - sent[0] < 0.4 * cog.stat().st_size
    assert sent[2] - sent[1] >= 4608 * 2048 * 3


@pytest.mark.parametrize("screen", [True, False])
def test_passing_503s_change_nothing(model, site, monkeypatch, caplog, screen):
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.01")
    before = site.refusals
    found, calm = (
        model.detect(site.url(name, f"SECRET{screen}"), classes="ship", screen=screen)
        for name in ("busy", "whole")
    )
    found.source[:] = calm.source
    assert site.refusals > before + 2
    assert same_objects(found, calm)
    assert found.skipped == calm.skipped
    assert "Retrying" in caplog.text
    assert "SECRET" not in caplog.text


@pytest.mark.parametrize(
    ("name", "touched", "goes_on"),
    [("whole", False, True), ("whole", True, False), ("undated", False, False)],
)
def test_a_url_is_resumed_under_a_new_signature_if_it_is_known_to_be_the_same(
    model, site, cog, tmp_path, name, touched, goes_on
):
    def stop(_):
        raise KeyboardInterrupt

    output = tmp_path / "a.csv"
    with pytest.raises(KeyboardInterrupt):
        model.detect(site.url(name), classes="ship", output=output, progress=stop)
    assert b"SECRET" not in journal_beside(output).read_bytes()
    if touched:
        os.utime(cog, (9, 9))
    found = model.detect(site.url(name, "FRESH"), classes="ship", output=output)
    assert (len(found), "went on" in found.notes[0]) == (1, goes_on)

import os
import sys
from dataclasses import replace
from pathlib import Path

import hypothesis
import pytest

import skysift
from skysift.cli.main import main
from skysift.models.design import Design
from skysift.models.file import write_model
from tests.painting import CARD, ColourReader

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _cache(tmp_path_factory):
    os.environ["SKYSIFT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def reader(monkeypatch):
    """Every model's networks are this colour reader."""
    reader = ColourReader()
    monkeypatch.setattr(skysift.Model, "networks", lambda *_, **__: reader)
    return reader


@pytest.fixture
def model(tmp_path_factory, reader, request):
    """Its parameter, if any, is how many times smaller its screener sees the scene."""
    design = Design(screen_shrink=getattr(request, "param", 2))
    path = tmp_path_factory.mktemp("model") / "painted.skysift"
    write_model(path, replace(CARD, networks=design), {})
    return skysift.load(path)


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    """Run the command line in `tmp_path`; return its exit code and what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["skysift", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run


@pytest.fixture
def real_data():
    folder = Path(os.environ.get("SKYSIFT_DATA", "no such folder"))
    if not folder.is_dir():
        pytest.skip("SKYSIFT_DATA does not name a folder of real imagery")
    return folder.resolve()

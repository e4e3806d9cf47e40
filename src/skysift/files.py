"""Writing files so that they appear whole or not at all."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skysift.errors import OutputError

PathLike = str | os.PathLike[str]


def check_writable(path: Path, *, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that could not or should not be written."""
    if path.is_dir():
        raise OutputError(f"{path} is a folder; name a file")
    if path.exists() and not overwrite:
        raise OutputError(f"{path} exists; choose another name or pass --overwrite")
    with _staging_folder(path):
        pass


def check_page_path(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"{path} must end in .html")
    check_writable(path, overwrite=overwrite)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a stand-in for `path`. On success it, and any files made beside it, move into place."""
    with _staging_folder(path) as folder:
        yield folder / path.name
        # The named file goes last, so that its companions are there once it is.
        for made in sorted(folder.iterdir(), key=lambda made: made.name == path.name):
            made.replace(path.with_name(made.name))


def clear_staging(*paths: Path | None) -> None:
    """Delete the stand-ins that a killed run left. No other run may be writing these paths."""
    for path in filter(None, paths):
        for folder in path.parent.glob(f"{_staging_prefix(path)}*"):
            shutil.rmtree(folder, ignore_errors=True)


def _staging_prefix(path: Path) -> str:
    return f".skysift-{zlib.crc32(os.fsencode(path.name)):08x}-"


@contextmanager
def _staging_folder(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_staging_prefix(path), dir=path.parent) as folder:
            yield Path(folder)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error

"""Compiling a graph for this processor, and keeping that for the next process.

OpenVINO's own cache writes its files in place, so two processes could spoil one. These appear
whole, and carry a checksum.
"""

import hashlib
import os
import platform
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from skysift.errors import OutputError
from skysift.files import staged
from skysift.models.networks import Shape

_MOST_KEPT = 20


def compiled(core: Any, graph: bytes, settings: dict[str, Any], shape: Shape | None) -> Any:
    """For images of that shape, or else of any. A cache that fails only costs time."""
    path = _path_for(core, graph, (settings["INFERENCE_PRECISION_HINT"], shape))
    with (
        suppress(OSError, KeyError, RuntimeError, zipfile.BadZipFile),
        zipfile.ZipFile(path) as kept,
    ):
        return core.import_model(kept.read("graph"), "CPU", settings)
    model = core.read_model(graph)
    if shape is not None:
        model.reshape([1, *shape, 3])
    model = core.compile_model(model, "CPU", settings)
    with suppress(OSError, OutputError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with staged(path) as target, zipfile.ZipFile(target, "w") as kept:
            kept.writestr("graph", model.export_model().getvalue())
        for old in sorted(path.parent.glob("*.compiled"), key=os.path.getmtime)[:-_MOST_KEPT]:
            old.unlink()
    return model


def _path_for(core: Any, graph: bytes, variant: object) -> Path:
    runtime = core.get_versions("CPU")["CPU"].build_number, os.environ.get("ONEDNN_MAX_CPU_ISA")
    processor = platform.node(), core.get_property("CPU", "FULL_DEVICE_NAME")
    abilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    digest = hashlib.sha256(repr((runtime, processor, abilities, variant)).encode() + graph)
    folder = os.environ.get("SKYSIFT_CACHE") or user_cache_path("skysift")
    return Path(folder, f"{digest.hexdigest()[:32]}.compiled")

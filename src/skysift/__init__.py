"""Find, count and measure objects in aerial and satellite scenes of any size."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skysift.errors import SkysiftError

if TYPE_CHECKING:
    from skysift.api.conversion import convert
    from skysift.api.detection import detect
    from skysift.api.evaluation import evaluate
    from skysift.api.model import Model, load
    from skysift.api.result import Result
    from skysift.api.screening import screen
    from skysift.api.training import train

__version__ = "0.2.0"
__all__ = [
    "Model",
    "Result",
    "SkysiftError",
    "convert",
    "detect",
    "evaluate",
    "load",
    "screen",
    "train",
]

# Each is imported when first used, so that `import skysift` and `--help` are instant.
_HOMES = {
    "Model": "model",
    "Result": "result",
    "convert": "conversion",
    "detect": "detection",
    "evaluate": "evaluation",
    "load": "model",
    "screen": "screening",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'skysift' has no attribute {name!r}")
    return getattr(import_module(f"skysift.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

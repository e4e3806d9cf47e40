"""What `evaluate` returns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from skysift.files import PathLike, check_page_path, staged
from skysift.metrics.outcomes import Figures, Outcomes
from skysift.metrics.pairs import Protocol
from skysift.metrics.precision import Curve
from skysift.metrics.saliency import SaliencyScores


@dataclass(frozen=True, repr=False)
class Scores:
    """Precision against recall for each class that has truths."""

    protocol: Protocol
    images: int
    curves: dict[str, Curve]
    """At an IoU of 0.5."""
    ap_by_iou: dict[float, dict[str, float]]
    notes: Sequence[str]

    def __repr__(self) -> str:
        return f"<mAP {100 * self.map:.1f} on {self.images:,} images, {self.protocol} protocol>"

    @property
    def map(self) -> float:
        """Mean average precision, from 0 to 1."""
        return float(np.mean(list(self.classes.values())))

    @property
    def classes(self) -> dict[str, float]:
        """Average precision per class."""
        tables = self.ap_by_iou.values()
        return {name: float(np.mean([table[name] for table in tables])) for name in self.curves}

    @property
    def map_by_iou(self) -> dict[float, float]:
        return {iou: float(np.mean(list(table.values()))) for iou, table in self.ap_by_iou.items()}

    @property
    def max_recall(self) -> float:
        """The share of all truths that is found at the lowest score."""
        curves = self.curves.values()
        return float(np.average([c.max_recall for c in curves], weights=[c.truths for c in curves]))

    def summary(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol,
            "images": self.images,
            "map": round(self.map, 6),
            "classes": _plain(self.classes),
            "truths": {name: curve.truths for name, curve in self.curves.items()},
        }


@dataclass(frozen=True, repr=False)
class Evaluation(Scores):
    """Scores over all thresholds, and what the detections at the chosen one amount to.

    Each field of `overall` is also an attribute: `scores.f1`.
    """

    overall: Figures
    by_class: dict[str, Figures]
    outcomes: Outcomes
    paths: Sequence[Path]
    settings: dict[str, Any]
    ms_per_megapixel: float | None = None
    skipped: float | None = None
    saliency: SaliencyScores | None = None
    screener_ms_per_megapixel: float | None = None

    def __getattr__(self, name: str) -> Any:
        if name not in Figures.__dataclass_fields__:
            raise AttributeError(f"an Evaluation has no {name!r}")
        return getattr(self.overall, name)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        more = {
            "map_by_iou": {f"{iou:.2f}": score for iou, score in self.map_by_iou.items()},
            "max_recall": self.max_recall,
            **asdict(self.overall),
            "by_class": {
                name: {"max_recall": self.curves[name].max_recall, **asdict(figures)}
                for name, figures in self.by_class.items()
            },
            "confusion": {
                "classes": self.outcomes.comparison.classes,
                "counts": self.outcomes.confusion,
            },
            "ms_per_megapixel": self.ms_per_megapixel,
            "skipped": self.skipped,
            "saliency": self.saliency and asdict(self.saliency),
            "screener_ms_per_megapixel": self.screener_ms_per_megapixel,
            "settings": self.settings,
        }
        return {**super().summary(), **_plain(more)}

    def report(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one self-contained HTML page."""
        from skysift.reports.evaluation import evaluation_page

        check_page_path(Path(path), overwrite=overwrite)
        page = evaluation_page(self.summary(), self.curves, self.outcomes, self.paths, self.notes)
        with staged(Path(path)) as target:
            target.write_text(page, encoding="utf-8")


def _plain(value: Any) -> Any:
    """As JSON holds it, to six places."""
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, np.ndarray):
        return value.round(6).tolist()
    return round(value, 6) if isinstance(value, float) else value

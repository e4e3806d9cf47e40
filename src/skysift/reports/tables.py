"""An evaluation's summary as tables of text, the same on the terminal and on its page."""

from collections.abc import Mapping
from typing import Any

Table = list[list[str]]
"""The first row is the heading."""

_SALIENCY = {
    "max_f_beta": "max F-beta",
    "mae": "MAE",
    "nss": "NSS",
    "sim": "SIM",
    "cc": "CC",
    "auc_judd": "AUC-Judd",
    "shuffled_auc": "shuffled AUC",
}


def headline(summary: Mapping[str, Any]) -> str:
    images = f"{summary['images']:,} image{'s' * (summary['images'] != 1)}"
    text = f"mAP {_percent(summary['map'])} on {images}, {summary['protocol']} protocol"
    if summary["protocol"] != "coco":
        return text
    loose, strict = (_percent(summary["map_by_iou"][iou]) for iou in ("0.50", "0.75"))
    return f"{text} with no cap on detections; {loose} at IoU 0.5, {strict} at 0.75"


def circumstances(summary: Mapping[str, Any]) -> str:
    """Which detections were counted, and what finding them took."""
    threshold, searched = summary["settings"]["threshold"], "model" in summary["settings"]
    chosen = f"at threshold {threshold}"
    if threshold is None:
        chosen = "at the model's thresholds" if searched else "in all"
    text = f"{summary['detections']:,} detection{'s' * (summary['detections'] != 1)} {chosen}"
    if searched:
        text += f"; {summary['ms_per_megapixel']:.1f} ms per megapixel"
        text += f"; {summary['skipped']:.0%} of the ground skipped"
    return text


def tables_of(summary: Mapping[str, Any]) -> dict[str, Table]:
    """Shares are in percent."""
    rows = [*summary["by_class"].items(), ("all", summary)]
    truths = [*summary["truths"].values(), sum(summary["truths"].values())]
    precisions = [*summary["classes"].values(), summary["map"]]
    keys = ("max_recall", "precision", "recall", "f1", "mean_iou")
    tables = {
        "accuracy": [
            ["class", "truths", "AP", "max recall", "precision", "recall", "F1", "mean IoU"],
            *(
                [name, f"{count:,}", _percent(score), *(_percent(row[key]) for key in keys)]
                for (name, row), count, score in zip(rows, truths, precisions, strict=True)
            ),
        ]
    }
    for group in ("rates", "localisation"):
        tables[group] = [
            [group, *(key.replace("_", " ") for key in summary[group])],
            *([name, *map(_percent, row[group].values())] for name, row in rows),
        ]
    if summary["heading_error_deg"] is not None:
        tables["heading"] = [
            ["heading", "median error, deg", "within 15 deg"],
            *(
                [name, f"{row['heading_error_deg']:.1f}", _percent(row["heading_within_15_deg"])]
                for name, row in rows
                if row["heading_error_deg"] is not None
            ),
        ]
    if saliency := summary["saliency"]:
        cells = ("-" if saliency[key] is None else f"{saliency[key]:.3f}" for key in _SALIENCY)
        tables["saliency"] = [
            ["saliency", *_SALIENCY.values(), "ms per megapixel"],
            ["all", *cells, f"{summary['screener_ms_per_megapixel']:.1f}"],
        ]
    return tables


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"

"""The two papers' tables and the ablations, on NWPU VHR-10 and DOTA's val tiles."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load

import skysift
from benchmarks.ablations import ablated_models
from benchmarks.timing import SKYSIFT, print_table, timed
from skysift.api.data import dataset_at
from skysift.api.evaluation import score_model
from skysift.api.saliency import score_screener
from skysift.models.file import graph_name, weights_name, write_model
from skysift.networks.building import networks_of
from skysift.training.export import graph_of

RUNS = {
    "adfcn": [],
    "dfs": ["--detector", "dfs"],
    "yolov2": ["--detector", "yolov2"],
    "paper": ["--recipe", "paper"],
}


class Prior(torch.nn.Module):
    """A screener that answers with its attention prior, which is what Table 1 scores."""

    def __init__(self, screener: torch.nn.Module) -> None:
        super().__init__()
        self.screener = screener

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor]:
        prior = self.screener(pixels)[2]
        return (torch.nn.functional.interpolate(prior, scale_factor=4.0, mode="bilinear"),)


def prior_of(model: skysift.Model, work: Path) -> skysift.Model:
    screener = networks_of(model.card)[1]
    screener.load_state_dict(load(model.file.part(weights_name("screener"))))
    parts = {graph_name("screener", int8=False): graph_of(Prior(screener), 1).SerializeToString()}
    write_model(work / "prior.skysift", model.card, parts)
    return skysift.load(work / "prior.skysift", precision="f32")


def percent(*shares: float | None) -> list[str]:
    return ["" if share is None else f"{100 * share:.1f}" for share in shares]


def train(options: argparse.Namespace) -> None:
    for name in options.runs:
        if not (path := options.work / f"{name}.skysift").exists():
            words = (options.nwpu, "-o", path, "--minutes", options.minutes, *RUNS[name])
            print(f"{name} took {timed(*SKYSIFT, 'train', *words).seconds:.0f} s", flush=True)


def subjects(options: argparse.Namespace):
    for name in options.runs:
        yield f"{name}, NWPU", options.nwpu, skysift.load(options.work / f"{name}.skysift")
    if options.dota:
        yield "bundled, DOTA", options.dota, skysift.load()


def detection(options: argparse.Namespace) -> None:
    overall, rates, thresholds = [], [], []
    for name, data, model in subjects(options):
        own = skysift.evaluate(data, model=model)
        print_table(["Class", f"AP of {name}"], [[c, *percent(v)] for c, v in own.classes.items()])
        shares = (own.map, own.precision, own.recall, own.f1, own.mean_iou, own.max_recall)
        overall.append([name, *percent(*shares), f"{own.ms_per_megapixel:.0f}"])
        rates.append([name, *percent(*own.rates.values(), *own.localisation.values())])
        if model.card.networks.detector == "adfcn":
            fuzzy = skysift.evaluate(data, model=model, threshold="fuzzy")
            for rule, scores in (("calibrated", own), ("fuzzy", fuzzy)):
                thresholds.append(
                    [name, rule, *percent(scores.precision, scores.recall, scores.f1)]
                )
    headings = ["mAP", "Precision", "Recall", "F1", "Mean IoU", "Maximum recall", "ms per MP"]
    print_table(["Model", *headings], overall)
    print_table(["Model", *own.rates, *own.localisation], rates)
    print_table(["Model", "Threshold", "Precision", "Recall", "F1"], thresholds)


def saliency_row(dataset, model: skysift.Model) -> list[str]:
    maps, _ = score_screener(dataset, model, dataset.classes, None, lambda _: None)
    figures = (maps.auc_judd, maps.sim, maps.shuffled_auc, maps.cc, maps.nss)
    return [*(f"{figure:.2f}" for figure in figures), f"{maps.max_f_beta:.3f}", f"{maps.mae:.3f}"]


SALIENCY = ["AUC-Judd", "SIM", "Shuffled AUC", "CC", "NSS", "Max F-beta", "MAE"]


def saliency(options: argparse.Namespace) -> None:
    rows = []
    for name, data, model in subjects(options):
        if model.card.networks.detector == "adfcn":
            dataset = dataset_at(data, "val")
            rows.append([name, "prior", *saliency_row(dataset, prior_of(model, options.work))])
            rows.append([name, "final", *saliency_row(dataset, model)])
    print_table(["Model", "Map", *SALIENCY], rows)


def screen(options: argparse.Namespace) -> None:
    """A search for all classes is never screened, so this asks for planes."""
    dataset, model, rows = dataset_at(options.dota, "val"), skysift.load(), []
    planes = [image.only(np.array(image.names) == "plane") for image in dataset.images]
    for screened in (True, False):
        started = time.perf_counter()
        scores = score_model(replace(dataset, images=planes), model, "dota", screened)
        rows.append([screened, *percent(scores.map), f"{time.perf_counter() - started:.1f}"])
    print_table(["Screened", "AP of planes", "Seconds"], rows)


def ablations(options: argparse.Namespace) -> None:
    val, detectors, screeners = dataset_at(options.nwpu, "val"), [], []
    for name, model in ablated_models(
        dataset_at(options.nwpu, "train"), options.work, options.short
    ):
        steps = model.card.training["steps"]
        if name.startswith("SOSA"):
            screeners.append([name, steps, *saliency_row(val, model)])
        else:
            detectors.append([name, steps, *percent(score_model(val, model, "voc", False).map)])
    print_table(["Detector", "Steps", "mAP"], detectors)
    print_table(["Screener", "Steps", *SALIENCY], screeners)


def main() -> None:
    parts = {part.__name__: part for part in (train, detection, saliency, screen, ablations)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the models, kept between runs")
    parser.add_argument("--nwpu", type=Path, required=True, help="with train/ and val/")
    parser.add_argument("--dota", type=Path, help="the DOTA tiles")
    parser.add_argument("--minutes", type=float, default=10, help="of each full run")
    parser.add_argument("--short", type=float, default=3, help="minutes of each ablation")
    parser.add_argument("--runs", nargs="*", choices=RUNS, default=list(RUNS))
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        if options.dota or name != "screen":
            parts[name](options)


if __name__ == "__main__":
    main()

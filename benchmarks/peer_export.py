"""Build the peer's graphs: YOLO26n-obb's network alone, in float and in int8.

Usage: python peer_export.py FOLDER IMAGE

Run it in an environment of its own, with ultralytics, nncf and openvino. Ultralytics is AGPL and
is no dependency of skysift. The weights are random, which does not change the time. The graphs
stop at the head's last convolutions, with no decoding, and take uint8 pixels.
"""

import os
import sys
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "1", "NNCF_CI": "1", "CI": "true"}  # No usage events.

import cv2
import nncf
import numpy as np
import openvino
import torch
from ultralytics.nn.tasks import OBBModel


class NetworkAlone(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.yolo = OBBModel("yolo26n-obb.yaml", nc=15, verbose=False)
        self.yolo.model[-1].end2end = True

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        *layers, head = self.yolo.model
        x, seen = pixels.float() / 255, []
        for layer in layers:
            if layer.f != -1:
                x = [x if source == -1 else seen[source] for source in layer.f]
            seen.append(x := layer(x))
        branches = (head.one2one_cv2, head.one2one_cv3, head.one2one_cv4)
        return tuple(
            b[level](seen[source]) for level, source in enumerate(head.f) for b in branches
        )


def main(folder: Path, image: str) -> None:
    sample = cv2.imread(image)[:1024, :1024].transpose(2, 0, 1)[None].copy()
    network = NetworkAlone()
    # Random weights let the signal die out, unless the normalisation has seen an image.
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network.train()(torch.from_numpy(sample))
    network.eval().yolo.fuse(verbose=False)
    program = torch.export.export(network, (torch.from_numpy(sample),))
    graph = openvino.convert_model(program, input=[(sample.shape, np.uint8)])
    folder.mkdir(parents=True, exist_ok=True)
    openvino.save_model(graph, folder / "float.xml")
    openvino.save_model(
        nncf.quantize(graph, nncf.Dataset([sample]), subset_size=1), folder / "int8.xml"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])

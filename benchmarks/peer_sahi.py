"""SAHI with Ultralytics' YOLO26n-obb as they come, on the tuned peer's windows.

Usage: python peer_sahi.py RASTER

Run it in an environment of its own, with sahi and ultralytics. The weights are random, so there
are no boxes to merge, and any real use of it is slower.
"""

import os
import sys

os.environ |= {"YOLO_OFFLINE": "1", "CI": "true"}  # No usage events.

from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction
from ultralytics import YOLO


def main(raster: str) -> None:
    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model=YOLO("yolo26n-obb.yaml"), device="cpu", image_size=1024
    )
    found = get_sliced_prediction(raster, model, slice_height=1024, slice_width=1024)
    print(f"{len(found.object_prediction_list)} objects")


if __name__ == "__main__":
    main(sys.argv[1])

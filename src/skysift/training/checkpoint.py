"""A run's state as one safetensors file, replaced whole so that a kill never spoils it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from skysift.errors import TrainingError
from skysift.files import staged

FORMAT = 1


@dataclass
class Stage:
    """How far one network has come."""

    steps: int = 0
    progress: float = 0.0
    """The share of its schedule that is done."""
    seconds: float = 0.0


@dataclass
class Checkpoint:
    """Stages and tensors by name. `fingerprint` stands for the data that they were learnt from."""

    path: Path
    fingerprint: str
    stages: dict[str, Stage] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def resume(cls, path: Path, fingerprint: str, *as_good: str) -> Self:
        """The checkpoint at `path`, or an empty one if there is none."""
        if not path.exists():
            return cls(path, fingerprint)
        try:
            with safe_open(path, "pt") as file:
                state = json.loads((file.metadata() or {})["skysift"])
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, KeyError, ValueError) as error:
            raise TrainingError(f"{path} is not a checkpoint; remove it to start anew") from error
        if state["format"] > FORMAT:
            raise TrainingError(f"{path} was written by a newer skysift; upgrade to resume it")
        if state["fingerprint"] not in (fingerprint, *as_good):
            raise TrainingError(
                f"{path} is from a run on other data or settings; remove it or choose another -o"
            )
        stages = {name: Stage(**stage) for name, stage in state["stages"].items()}
        return cls(path, state["fingerprint"], stages, tensors)

    def under(self, prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(f"{prefix}."): tensor
            for name, tensor in self.tensors.items()
            if name.startswith(f"{prefix}.")
        }

    def put(self, prefix: str, tensors: dict[str, Tensor]) -> None:
        self.tensors |= {
            f"{prefix}.{name}": tensor.detach().cpu().contiguous().clone()
            for name, tensor in tensors.items()
        }

    def save(self) -> None:
        stages = {name: asdict(stage) for name, stage in self.stages.items()}
        state = {"format": FORMAT, "fingerprint": self.fingerprint, "stages": stages}
        with staged(self.path) as path:
            save_file(self.tensors, path, {"skysift": json.dumps(state)})

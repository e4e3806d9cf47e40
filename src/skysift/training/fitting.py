"""Fitting one network in a given time."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext

import torch
from torch import Tensor, nn

from skysift.errors import TrainingError
from skysift.networks.thinning import restore_shapes, thinned
from skysift.training.checkpoint import Checkpoint, Stage
from skysift.training.feeding import Batches, from_forks, from_threads
from skysift.training.optimiser import RATE, Optimiser
from skysift.training.sampling import Batch

Loss = Callable[[Sequence[Tensor], Batch], Tensor]

_SAVE_EVERY_S = 60
_LONGEST_STEP = 10  # In mean steps. A longer one means that the computer slept or paused.
_WARM_UP_STEPS = 40
_BAD_STEPS_IN_A_ROW = 20


def pace_at(stage: Stage, seconds: float) -> float:
    """A short rise, a plateau, then a straight line down to 0. Longer runs take smaller steps."""
    height = min(max((600 / seconds) ** 0.2, 0.5), 1.3)
    return height * min((stage.steps + 1) / _WARM_UP_STEPS, 1.0, (1 - stage.progress) / 0.8)


def step_pace_at(stage: Stage, _: float) -> float:
    """The cascade paper's schedule: from a rate of 0.003, tenfold down after each third."""
    return 0.003 / RATE * 0.1 ** min(int(3 * stage.progress), 2)


def fit(
    name: str,
    whole: nn.Module,
    batches: Batches,
    loss_of: Loss,
    seconds: float,
    checkpoint: Checkpoint,
    report: Callable[[Stage, float], None],
    pace: Callable[[Stage, float], float] = pace_at,
    device: torch.device | None = None,
    *,
    forks: int = 0,
) -> None:
    """Train on a schedule `seconds` long, going on from the checkpoint and saving to it.

    So many `forks` make the batches, or else threads do. What pruning took out stays out.
    """
    stage = checkpoint.stages.setdefault(name, Stage())
    device = device or torch.device("cpu")
    if stage.steps:
        whole.load_state_dict(checkpoint.under(name))
    network = thinned(whole)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    bf16 = _has_bf16(device)
    optimiser = Optimiser(network, torch.bfloat16 if bf16 else torch.float32)
    if stage.steps:
        for key, tensor in checkpoint.under(f"optimiser.{name}").items():
            optimiser.state[key].copy_(tensor)
    saved = clock = time.monotonic()
    bad_steps = 0
    loaders = forks or max(torch.get_num_threads() // 4, 1)
    with closing((from_forks if forks else from_threads)(batches, stage.steps, loaders)) as stream:
        while stage.progress < 1:
            batch = next(stream)
            with torch.autocast(device.type, torch.bfloat16) if bf16 else nullcontext():
                outputs = network(torch.from_numpy(batch.pixels).to(device))
            loss = loss_of(outputs, batch)
            torch.autograd.backward(loss)
            value = loss.item()  # Later, this would wait for a GPU to finish the step.
            bad_steps = 0 if optimiser.step(pace(stage, seconds)) else bad_steps + 1
            if bad_steps >= _BAD_STEPS_IN_A_ROW:
                raise TrainingError(
                    f"the {name}'s loss is no longer a number; {checkpoint.path} keeps the last "
                    "good state"
                )
            now = time.monotonic()
            longest_s = _LONGEST_STEP * (stage.seconds + 1) / (stage.steps + 1)
            took, clock = min(now - clock, longest_s), now
            stage.steps += 1
            stage.seconds += took
            stage.progress = min(stage.progress + took / seconds, 1.0)
            report(stage, value)
            if (stage.progress == 1 or now - saved > _SAVE_EVERY_S) and not bad_steps:
                restore_shapes(whole, network)
                checkpoint.put(name, whole.state_dict())
                checkpoint.put(f"optimiser.{name}", optimiser.state)
                checkpoint.save()
                saved = now
    restore_shapes(whole.cpu().eval(), network)


def _has_bf16(device: torch.device) -> bool:
    """Natively: emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

"""The optimiser: orthogonalised momentum (Muon) for normalised convolutions, Adam for the rest.

A CPU affords few steps, and orthogonalised steps get further in few.
"""

import torch
from torch import Tensor, nn

from skysift.networks.depthwise import Depthwise
from skysift.networks.encoder import Encoder
from skysift.networks.layers import ConvNorm

RATE = 2e-3
"""Adam's, at full pace."""

_TURN = 0.01  # The share of its length by which a kernel moves, at full pace.
_MOMENTUM = 0.92


class Optimiser:
    """Steps a network. All its state is in `state`, as named tensors that a checkpoint can hold."""

    def __init__(self, network: nn.Module, precision: torch.dtype = torch.float32) -> None:
        """`precision` is that of the orthogonalising, which needs few digits."""
        pretrained = {
            id(weight)
            for module in network.modules()
            if isinstance(module, Encoder)
            for weight in module.parameters()
        }
        kernels = {
            id(weight)
            for module in network.modules()
            if isinstance(module, ConvNorm) and not isinstance(module.conv, Depthwise)
            for weight in module.conv.parameters()
        }
        # The stem's normalising is folded into its kernels.
        kernels |= {id(w) for n, w in network.named_parameters() if ".stem." in n and w.dim() > 1}
        learnt = {name: w for name, w in network.named_parameters() if w.requires_grad}
        self._weights = list(learnt.values())
        self._kernels = {
            name: (weight, _TURN * (0.5 if id(weight) in pretrained else 1))
            for name, weight in learnt.items()
            if id(weight) in kernels
        }
        others = {name: weight for name, weight in learnt.items() if id(weight) not in kernels}
        self._precision = precision
        self._adam = torch.optim.AdamW(others.values(), betas=(0.9, 0.99), weight_decay=0.01)
        self.state = {
            f"{name}.momentum": torch.zeros_like(w) for name, (w, _) in self._kernels.items()
        }
        for name, weight in others.items():
            moments = {
                "step": torch.zeros(()),
                "exp_avg": torch.zeros_like(weight),
                "exp_avg_sq": torch.zeros_like(weight),
            }
            self._adam.state[weight] = moments
            self.state |= {f"{name}.{key}": value for key, value in moments.items()}

    @torch.no_grad()
    def step(self, pace: float) -> bool:
        """Apply the gradients at `pace` of the full rate and clear them; False if not finite."""
        finite = bool(nn.utils.clip_grad_norm_(self._weights, 10.0, foreach=True).isfinite())
        if finite:
            self._adam.param_groups[0].update(lr=RATE * pace, foreach=True)
            self._adam.step()
            for name, (weight, turn) in self._kernels.items():
                if weight.grad is None:
                    continue
                momentum = self.state[f"{name}.momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                ahead = weight.grad.lerp(momentum, _MOMENTUM).flatten(1)
                direction = _orthogonalised(ahead.to(self._precision)).float()
                # Normalisation follows, so a kernel's length means nothing and is held fixed.
                length = weight.norm()
                size = turn * pace * length / (direction.norm() + 1e-12)
                weight.sub_(direction.reshape(weight.shape) * size)
                weight.mul_(length / weight.norm())
        for weight in self._weights:
            weight.grad = None
        return finite


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values pushed towards 1, by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x: Tensor = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x

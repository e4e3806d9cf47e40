"""The optimiser: orthogonalised momentum (Muon) for normalised convolutions, Adam for the rest.

A CPU affords few steps, and orthogonalised steps get further in few.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from skysift.networks.encoder import Encoder
from skysift.networks.layers import ConvNorm

RATE = 2e-3
"""Adam's, at full pace."""

_TURN = 0.01  # The share of its length by which a kernel moves, at full pace.
_MOMENTUM = 0.92


class Optimiser:
    """Steps a network. All its state is in `state`, as named tensors that a checkpoint can hold."""

    def __init__(
        self, network: nn.Module, precision: torch.dtype, slower: Mapping[str, float] | None = None
    ) -> None:
        """`precision` is that of the orthogonalising, which needs few digits.

        `slower` gives some of the network's parts, by name, only a share of Adam's rate.
        """
        pretrained = {
            id(weight)
            for module in network.modules()
            if isinstance(module, Encoder)
            for weight in module.parameters()
        }
        kernels = {
            id(module.conv.weight)
            for module in network.modules()
            if isinstance(module, ConvNorm) and module.conv.groups == 1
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
        shares = {name: (slower or {}).get(name.partition(".")[0], 1.0) for name in others}
        groups = [
            {"params": [others[name] for name in others if shares[name] == share], "share": share}
            for share in sorted(set(shares.values()))
        ]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.01)
        device = self._weights[0].device
        self._turn: Callable[[float], None] = (
            _Recorded(self._turn_kernels, device) if device.type == "cuda" else self._turn_kernels
        )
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
            for group in self._adam.param_groups:
                group.update(lr=RATE * pace * group["share"], foreach=True)
            self._adam.step()
            self._turn(pace)
        self._adam.zero_grad()
        for weight, _ in self._kernels.values():
            if weight.grad is not None:
                weight.grad.zero_()  # It must stay where a GPU's recording reads it.
        return finite

    def _turn_kernels(self, pace: float | Tensor) -> None:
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


class _Recorded:
    """Work on a GPU that is recorded once and played again: a thousand tiny launches become one."""

    def __init__(self, work: Callable[[Tensor], None], device: torch.device) -> None:
        self._work, self._pace = work, torch.zeros((), device=device)
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, pace: float) -> None:
        with torch.cuda.device(self._pace.device):
            self._pace.fill_(pace)
            if self._graph is not None:
                self._graph.replay()
                return
            self._work(self._pace)
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=torch.cuda.Stream()):  # type: ignore[no-untyped-call]
                self._work(self._pace)  # This only records.


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values pushed towards 1, by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x: Tensor = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x

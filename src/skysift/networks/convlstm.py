"""A convolutional LSTM that refines one still input."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d


class ConvLSTM(nn.Module):
    """Eq. 4-8 of the cascade paper, from an empty state and with the same input at every step."""

    def __init__(self, inputs: int, hidden: int, steps: int = 2) -> None:
        super().__init__()
        self.from_input = nn.Conv2d(inputs, 4 * hidden, 3, padding=1)
        self.from_state = nn.Conv2d(hidden, 4 * hidden, 3, padding=1, bias=False)
        self.hidden, self.steps = hidden, steps

    def forward(self, x: Tensor) -> Tensor:
        given = self._gates(self.from_input, x)
        gates, memory = given, None
        for step in range(self.steps):
            admit, forget, emit, news = gates
            added = admit.sigmoid() * news.tanh()
            memory = added if memory is None else forget.sigmoid() * memory + added
            state: Tensor = emit.sigmoid() * torch.tanh(memory)
            if step + 1 < self.steps:
                gates = list(
                    map(torch.add, given, self._gates(self.from_state, state), strict=True)
                )
        return state

    def _gates(self, conv: nn.Conv2d, x: Tensor) -> list[Tensor]:
        if not torch.onnx.is_in_onnx_export():
            return list(conv(x).split(self.hidden, dim=1))
        # OpenVINO is slow to split channels, so its graph has a convolution for each gate.
        parts = [slice(n * self.hidden, (n + 1) * self.hidden) for n in range(4)]
        biases = [None if conv.bias is None else conv.bias[part] for part in parts]
        return [conv2d(x, conv.weight[p], b, padding=1) for p, b in zip(parts, biases, strict=True)]

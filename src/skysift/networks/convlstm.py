"""A convolutional LSTM that refines one still input."""

import torch
from torch import Tensor, nn


class ConvLSTM(nn.Module):
    """Eq. 4-8 of the cascade paper, from an empty state and with the same input at every step."""

    def __init__(self, inputs: int, hidden: int, steps: int = 2) -> None:
        super().__init__()
        self.from_input = nn.Conv2d(inputs, 4 * hidden, 3, padding=1)
        self.from_state = nn.Conv2d(hidden, 4 * hidden, 3, padding=1, bias=False)
        self.hidden, self.steps = hidden, steps

    def forward(self, x: Tensor) -> Tensor:
        given = self.from_input(x)
        gates, memory = given, None
        for step in range(self.steps):
            admit, forget, emit, news = gates.split(self.hidden, dim=1)
            added = admit.sigmoid() * news.tanh()
            memory = added if memory is None else forget.sigmoid() * memory + added
            state: Tensor = emit.sigmoid() * torch.tanh(memory)
            if step + 1 < self.steps:
                gates = given + self.from_state(state)
        return state

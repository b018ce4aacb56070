"""Adam, alone or with Muon for the inner convolutions."""

from typing import Any

import torch
from torch import Tensor, nn

from synct_gui.sct.recipes import Recipe

_FEWEST_CHANNELS_FOR_MUON = 24
_MUON_DECAY, _MUON_MOMENTUM = 0.03, 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def _matrix(weight: Tensor) -> Tensor:
    """A view, where the channels are stored last."""
    return weight.movedim(1, -1).flatten(1)


def orthogonalised(matrix: Tensor) -> Tensor:
    """With every singular value brought near 1 (Jordan et al. 2024)."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x, (a, b, c) = matrix / matrix.norm().clamp(min=1e-7), _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, b * gram + c * gram @ gram, x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """As torch's own, but in full precision: its bfloat16 takes 30 times as long on a CPU without that type."""

    def __init__(self, matrices: list[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for matrix in self.param_groups[0]["params"]:
            momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MUON_MOMENTUM)
            update = orthogonalised(matrix.grad.lerp(momentum, _MUON_MOMENTUM))
            matrix.mul_(1 - rate * _MUON_DECAY).sub_(update, alpha=0.2 * rate * max(matrix.shape) ** 0.5)


class Optimiser:
    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        def is_inner(weight: Tensor) -> bool:
            wide = weight.dim() > 2 and min(weight.shape[:2]) >= _FEWEST_CHANNELS_FOR_MUON and weight.shape[2] > 1
            return recipe.optimiser == "muon" and wide

        self._matrices = [(weight, _matrix(weight.detach())) for weight in network.parameters() if is_inner(weight)]
        assert all(weight.data_ptr() == matrix.data_ptr() for weight, matrix in self._matrices)
        others = [weight for weight in network.parameters() if not is_inner(weight)]
        self._parts: list[torch.optim.Optimizer] = [torch.optim.Adam(others, recipe.learning_rate, recipe.betas)]
        if self._matrices:
            self._parts.append(Muon([matrix for _, matrix in self._matrices]))

    def step(self, learning_rate: float) -> None:
        for weight, matrix in self._matrices:
            assert weight.grad is not None
            matrix.grad = _matrix(weight.grad)
        for part in self._parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)

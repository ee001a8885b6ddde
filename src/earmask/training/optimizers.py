"""The paper's optimiser, and the one that the band network trains with.

Each has `schedule(epoch, progress)`, which sets its rates for the coming step. `progress` runs from
0 to 1 over the job's budget.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.adamw import adamw

from earmask._core.devices import has_bfloat16
from earmask._core.registry import PartRegistry


class ScheduledOptimizer(Optimizer):
    """The rate rises over the budget's first `warm_up`, and falls to 0 in its last `cool_down`."""

    def __init__(
        self, groups: Any, defaults: dict[str, float], warm_up: float, cool_down: float
    ) -> None:
        super().__init__(groups, defaults)
        self._warm_up, self._cool_down = warm_up, cool_down

    def schedule(self, epoch: int, progress: float) -> None:
        rising = 0.05 + progress / self._warm_up if self._warm_up else 1
        falling = (1 - progress) / self._cool_down if self._cool_down else 1
        for group in self.param_groups:
            group["lr"] = self.defaults["lr"] * max(min(rising, 1, falling), 0)

    def _update(self, group: dict[str, Any], parameters: list[Tensor], grads: list[Tensor]) -> None:
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                if parameters := [p for p in group["params"] if p.grad is not None]:
                    self._update(group, parameters, [p.grad for p in parameters])
        return loss

    def _slots(self, name: str, parameters: list[Tensor], start: float = 0.0) -> list[Tensor]:
        for parameter in parameters:
            if name not in self.state[parameter]:
                self.state[parameter][name] = torch.full_like(parameter, start)
        return [self.state[parameter][name] for parameter in parameters]


class AdagradMomentum(ScheduledOptimizer):
    """A ← A + g²;  V ← μ·V + η·g / √A;  θ ← θ − V, from A = 2⁻⁵² and V = 0.

    μ is `early_momentum` for the first `early_epochs`, and `momentum` after them.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 0.0015,
        momentum: float = 0.9,
        early_momentum: float = 0.5,
        early_epochs: int = 5,
        cool_down: float = 0,
    ) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": momentum}, 0, cool_down)
        self._early_momentum, self._early_epochs = early_momentum, early_epochs

    def schedule(self, epoch: int, progress: float) -> None:
        super().schedule(epoch, progress)
        is_early = epoch < self._early_epochs
        for group in self.param_groups:
            group["momentum"] = self._early_momentum if is_early else self.defaults["momentum"]

    def _update(self, group: dict[str, Any], parameters: list[Tensor], grads: list[Tensor]) -> None:
        squares = self._slots("squares", parameters, 2.0**-52)
        velocities = self._slots("velocity", parameters)
        torch._foreach_addcmul_(squares, grads, grads)
        torch._foreach_mul_(velocities, group["momentum"])
        torch._foreach_addcdiv_(velocities, grads, torch._foreach_sqrt(squares), group["lr"])
        torch._foreach_sub_(parameters, velocities)


class Muon(ScheduledOptimizer):
    """Orthogonalised momentum (Jordan et al. 2024) for weight matrices, and AdamW for the rest.

    torch.optim.Muon takes no convolutions or vectors, and works on one matrix at a time, which
    leaves a GPU idle; here matrices of one shape go together.
    """

    _MIN_SIDE = 32  # anything thinner is a gain, a bias or an output layer

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 0.0025,
        weight_decay: float = 0.05,
        warm_up: float = 0.005,
        cool_down: float = 0.7,
    ) -> None:
        groups = defaultdict(list)
        for p in parameters:
            groups[p.ndim > 1 and min(len(p), p[0].numel()) >= self._MIN_SIDE].append(p)
        super().__init__(
            [{"params": members, "is_matrix": key} for key, members in groups.items()],
            {"lr": lr, "weight_decay": weight_decay},
            warm_up,
            cool_down,
        )

    def _update(self, group: dict[str, Any], parameters: list[Tensor], grads: list[Tensor]) -> None:
        lr, means = group["lr"], self._slots("mean", parameters)
        if not group["is_matrix"]:
            squares = self._slots("square", parameters)
            steps = [self.state[p].setdefault("step", torch.zeros(())) for p in parameters]
            options = {"beta1": 0.9, "beta2": 0.98, "eps": 1e-8, "weight_decay": 0.0, "lr": lr}
            adamw(
                parameters,
                grads,
                means,
                squares,
                [],
                steps,
                amsgrad=False,
                maximize=False,
                **options,
            )
            return
        torch._foreach_lerp_(means, grads, 0.05)
        by_shape = defaultdict(list)
        for parameter, nesterov in zip(
            parameters, torch._foreach_lerp(grads, means, 0.95), strict=True
        ):
            by_shape[parameter.shape].append((parameter, nesterov.flatten(1)))
        torch._foreach_mul_(parameters, 1 - lr * group["weight_decay"])
        for shape, members in by_shape.items():
            targets, directions = zip(*members, strict=True)
            updates = _orthogonalised(torch.stack(directions))
            # This gives each weight a step of the size that AdamW's would have.
            size = 0.2 * max(updates.shape[1:]) ** 0.5
            torch._foreach_add_(targets, updates.reshape(-1, *shape).unbind(), alpha=-lr * size)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Bring each matrix's singular values near 1, by five Newton-Schulz steps."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if is_tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    if has_bfloat16(x.device):  # emulated, these products take twenty times as long
        x = x.bfloat16()
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return (x.mT if is_tall else x).to(matrices.dtype)


OPTIMIZERS = PartRegistry(
    "optimizer", {"adagrad_momentum": AdagradMomentum, "muon": Muon}, positional=1
)

"""AdamW with a learning rate for each step."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    """torch's fused step. Its own class imports the compiler, which outlasts a small fit.

    Each of the `groups` is some weights, and the factor on their learning rate. `state` holds
    what a checkpoint must keep, for each weight in turn.
    """

    def __init__(self, groups: Sequence[tuple[Iterable[Tensor], float]], decay: float) -> None:
        self.decay = decay
        self.groups = [([(x, _first_state(x)) for x in own], pace) for own, pace in groups]
        self.state = [state for own, _ in self.groups for _, state in own]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Update the weights that have a gradient."""
        for own, pace in self.groups:
            used = [(weight, state) for weight, state in own if weight.grad is not None]
            adamw(
                params=[weight for weight, _ in used],
                grads=[weight.grad for weight, _ in used if weight.grad is not None],
                exp_avgs=[state["exp_avg"] for _, state in used],
                exp_avg_sqs=[state["exp_avg_sq"] for _, state in used],
                max_exp_avg_sqs=[],
                state_steps=[state["step"] for _, state in used],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate * pace,
                weight_decay=self.decay,
                eps=1e-8,
                maximize=False,
            )


def _first_state(weight: Tensor) -> dict[str, Tensor]:
    step = torch.zeros((), dtype=torch.float32, device=weight.device)
    return {
        "step": step,
        "exp_avg": torch.zeros_like(weight),
        "exp_avg_sq": torch.zeros_like(weight),
    }

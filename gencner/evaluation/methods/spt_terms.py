"""Two of SPT's mechanisms against forgetting, which fit any network on a transformer encoder."""

from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import mse_loss


def pooled_attention_loss(new: Sequence[Tensor], old: Sequence[Tensor]) -> Tensor:
    """Each layer's [sentence, head, query, key] is compared after a mean over each of its last three axes."""
    errors = [
        mse_loss(now.float().mean(dim=axis), before.float().mean(dim=axis))
        for now, before in zip(new, old, strict=True)
        for axis in (1, 2, 3)
    ]
    return torch.stack(errors).sum() / len(new)


def fisher_information(weights: Mapping[str, Tensor], losses: Iterable[Tensor]) -> dict[str, Tensor]:
    """Each weight's squared gradients, summed over the batches' losses."""
    fisher = {name: torch.zeros_like(weight) for name, weight in weights.items()}
    for loss in losses:
        gradients = torch.autograd.grad(loss, list(weights.values()), materialize_grads=True)
        for total, gradient in zip(fisher.values(), gradients, strict=True):
            total += gradient**2
    return fisher


def fuse(
    weights: Mapping[str, Tensor],
    old: Mapping[str, Tensor],
    fisher: Mapping[str, Tensor],
    alpha: float,
    gamma: float,
) -> None:
    """Move the share `gamma` of the old weights, those with most Fisher information, back by `alpha`."""
    everything = torch.cat([information.flatten() for information in fisher.values()]).cpu().numpy()
    left_alone = round((1 - gamma) * len(everything))
    if left_alone == len(everything):
        return
    everything.partition(left_alone)
    for name, information in fisher.items():
        weight = weights[name].data
        pull = alpha * (information >= float(everything[left_alone])).to(weight)
        weight.lerp_(old[name].data.to(weight), pull)

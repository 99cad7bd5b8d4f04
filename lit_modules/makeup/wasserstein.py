"""The critic of WGAN-GP and its gradient penalty (Gulrajani et al. 2017)."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn


class WassersteinCritic(nn.Sequential):
    """Scores whole pictures, [B, 3, size, size] to [B].

    It has no batch norm, under which one picture's gradient would depend on the others.
    """

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        channels = [3, width, 2 * width, 4 * width, 8 * width]
        for inputs, outputs in itertools.pairwise(channels):
            self.extend([nn.Conv2d(inputs, outputs, 4, 2, 1), nn.LeakyReLU(0.2)])
        self.extend([nn.Conv2d(channels[-1], 1, size // 16), nn.Flatten(0)])


def gradient_penalty(
    critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor
) -> tuple[Tensor, Tensor]:
    """How far the critic's gradient is from length 1 between real and fake, and its mean length."""
    share = torch.rand(len(real), 1, 1, 1, device=real.device)
    between = torch.lerp(fake.float(), real.float(), share).detach().requires_grad_()
    [gradient] = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    length = gradient.flatten(1).norm(dim=1)  # over the whole picture, not its channels
    return (length - 1).square().mean(), length.mean()

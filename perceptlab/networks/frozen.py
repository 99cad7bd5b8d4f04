"""The one way to use a network that is not trained."""

from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from perceptlab.networks.weights import Pretrained

Network = TypeVar("Network", bound=nn.Module)


class Frozen(Generic[Network]):
    """Holds a network in evaluation mode, on the device of its input.

    It is no `nn.Module`, so its owner's `train()`, optimisers, DDP and checkpoints never see it.
    Gradients still flow through it to its input.

    On one device its weights never move, since a CUDA graph keeps reading the memory that it was
    recorded with. They are channels-last, which suits input in either layout.
    """

    def __init__(self, network: Network) -> None:
        self.network = network.eval().requires_grad_(False)
        nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)
        self._device: torch.device | None = None

    def __call__(self, x: Tensor) -> Any:
        if x.device != self._device and not torch.compiler.is_exporting():
            with torch.inference_mode(False):  # or the moved weights could not be trained through
                self.network.to(x.device)
            self._device = x.device
        return self.network(x)


class Stored(nn.Module, Generic[Network]):
    """A `Frozen` network that travels inside its owner's checkpoints, so that they stand alone."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._frozen = Frozen(network)

    @property
    def network(self) -> Network:
        """The module itself."""
        return self._frozen.network

    def forward(self, x: Tensor) -> Any:
        return self._frozen(x)

    def get_extra_state(self) -> dict[str, Any]:
        return self.network.state_dict()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state)


def unwrapped(network: Network | Frozen[Network]) -> Network:
    """The module itself, whether or not it is frozen."""
    return network.network if isinstance(network, Frozen) else network


class Normalise(nn.Module):
    """From RGB in [-1, 1] to what some pretrained weights expect."""

    shift: Tensor
    scale: Tensor

    def __init__(self, weights: Pretrained) -> None:
        super().__init__()
        mean, std = (torch.tensor(colour)[:, None, None] for colour in (weights.mean, weights.std))
        self.register_buffer("shift", 2 * mean - 1)
        self.register_buffer("scale", 2 * std)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.shift) / self.scale

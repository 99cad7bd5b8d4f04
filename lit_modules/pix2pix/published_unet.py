"""Reading the generators of junyanz/pytorch-CycleGAN-and-pix2pix."""

import re
from dataclasses import dataclass

from torch import Tensor

from perceptlab.errors import UserError
from perceptlab.networks.weights import find_weights, load_tensors

# That project nests each level in the one outside it. A layer's place depends on the kind of level.
OUTERMOST = {"0": "down.{}.0", "3": "up.{}.0"}
MIDDLE = {"1": "down.{}.0", "2": "down.{}.1", "5": "up.{}.0", "6": "up.{}.1"}
INNERMOST = {"1": "down.{}.0", "3": "up.{}.0", "4": "up.{}.1"}


@dataclass(frozen=True)
class PublishedUNet:
    """The shape of a published generator, and its weights under the names of our `UNet`."""

    width: int
    depth: int
    state: dict[str, Tensor]


def read_published_unet(name: str) -> PublishedUNet:
    """Read a `*_net_G.pth` file."""
    path = find_weights(name)
    theirs = load_tensors(path)
    unfit = UserError(
        f"{path} is not an RGB U-Net generator with batch norm, as that project saves for pix2pix. "
        f"To start from a perceptlab run, use --init_from."
    )
    layers = []
    for key, value in theirs.items():
        match = re.fullmatch(r"(?:module\.)?model\.((?:model\.\d\.)*)model\.(\d)\.(\w+)", str(key))
        if not match:
            raise unfit
        layers.append((match[1].count("model"), match[2], match[3], value))
    depth = 1 + max((level for level, *_ in layers), default=0)
    state = {}
    for level, place, kind, value in layers:
        places = OUTERMOST if level == 0 else INNERMOST if level == depth - 1 else MIDDLE
        if place not in places:
            raise unfit
        state[f"{places[place].format(level)}.{kind}"] = value
    if not {"down.0.0.weight", "up.1.1.running_mean"} <= state.keys():
        raise unfit
    return PublishedUNet(len(state["down.0.0.weight"]), depth, state)

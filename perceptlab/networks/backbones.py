"""Pretrained image networks behind one interface."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from perceptlab.errors import UserError
from perceptlab.networks.facenet import FaceNet
from perceptlab.networks.frozen import Normalise
from perceptlab.networks.vgg import VGG16
from perceptlab.networks.weights import WEIGHTS, describe_weights, load_into, load_tensors

VGG_ENDS = {"vgg16": "pool5", "vgg16-pool4": "pool4", "vgg16-fc7": "fc7"}
USUAL_WEIGHTS = {**dict.fromkeys(VGG_ENDS, "vgg16"), "facenet": "facenet-vggface2"}


class Backbone(nn.Module):
    """Turns square RGB pictures of any size, in [-1, 1], into flat features.

    Args:
        name: `vgg16` (to pool5), `vgg16-pool4`, `vgg16-fc7`, `facenet`, or any timm model.
        size: The side that pictures are resized to. By default, that of its usual weights.
        subtract_image_mean: Centre each picture's colours on their own mean, not the weights'.
        fixed_statistics: Keep batch norm statistics as they are, also while training.
    """

    def __init__(
        self,
        name: str,
        size: int | None = None,
        subtract_image_mean: bool = False,
        fixed_statistics: bool = True,
    ) -> None:
        super().__init__()
        usual = describe_weights(USUAL_WEIGHTS.get(name, name))
        if not usual:
            raise UserError(f"{name} is no timm model, and none of {', '.join(USUAL_WEIGHTS)}.")
        self.name, self.size = name, size or usual.size
        self.subtract_image_mean, self.fixed_statistics = subtract_image_mean, fixed_statistics
        self.normalise = Normalise(usual)
        self.network = _network(name)
        self.train()

    def load(self, path: Path) -> None:
        """Take the weights in a file, and the preprocessing that goes with them."""
        state = load_tensors(path)
        if "conv1_1.weight" in state:
            self.normalise = Normalise(WEIGHTS["vgg-face"])
        if isinstance(self.network, VGG16):
            state = self.network.own_state(state)
        ours = self.network.state_dict()  # which has no classifier
        load_into(self.network, {key: state[key] for key in state if key in ours}, path)

    def freeze_before(self, layer: str) -> None:
        """Stop training every layer before the named one."""
        names = [name for name, _ in self.network.named_parameters()]
        first = next((i for i, name in enumerate(names) if name.startswith(f"{layer}.")), None)
        if first is None:
            layers = ", ".join(dict.fromkeys(name.split(".")[0] for name in names))
            raise UserError(f"{self.name} has no layer {layer}. Its layers: {layers}.")
        for parameter in list(self.network.parameters())[:first]:
            parameter.requires_grad_(False)

    def count_features(self) -> int:
        """The length of the output."""
        training = self.training
        try:
            with torch.no_grad():
                return self.eval()(torch.zeros(1, 3, self.size, self.size)).shape[1]
        except (RuntimeError, AssertionError) as error:
            raise UserError(
                f"{self.name} cannot take pictures of {self.size} px: {error}"
            ) from error
        finally:
            self.train(training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.modules():
            if self.fixed_statistics and isinstance(layer, _BatchNorm):
                layer.eval()
        return self

    def forward(self, images: Tensor) -> Tensor:
        x = self.normalise(resized(images, self.size))
        if self.subtract_image_mean:
            x = x - x.mean((2, 3), keepdim=True)
        return self.network(x)


def resized(images: Tensor, size: int) -> Tensor:
    """Square pictures at another size."""
    if images.shape[-1] == size:
        return images
    return F.interpolate(images, size, mode="bilinear", antialias=True)


def with_mirror(network: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """The mean of a network's output for pictures and for their mirror images."""
    return (network(images) + network(images.flip(3))) / 2


def weights_name(backbone: str, weights: str) -> str:
    """The weights that `imagenet` stands for with a backbone. Any others are as they are."""
    if weights != "imagenet":
        return weights
    if backbone == "facenet":
        raise UserError(
            "FaceNet has no ImageNet weights. Take facenet-vggface2 or facenet-casia-webface."
        )
    return USUAL_WEIGHTS.get(backbone, backbone)


def face_backbone(path: Path) -> Backbone:
    """FaceNet, or VGG-Face up to fc7: whichever the file holds."""
    backbone = Backbone("vgg16-fc7" if "conv1_1.weight" in load_tensors(path) else "facenet")
    backbone.load(path)
    return backbone


def _network(name: str) -> nn.Module:
    if name == "facenet":
        return FaceNet()
    if name in VGG_ENDS:
        return VGG16(VGG_ENDS[name])
    import timm

    return timm.create_model(name, num_classes=0)

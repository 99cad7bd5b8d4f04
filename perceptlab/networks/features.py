"""Pretrained networks that describe whole pictures, uint8 [B, H, W, 3], for metrics."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torchvision.transforms.v2 import InterpolationMode, Resize

from perceptlab.media.pixels import from_pixels
from perceptlab.networks.backbones import Backbone
from perceptlab.networks.frozen import Frozen, Normalise
from perceptlab.networks.weights import WEIGHTS, find_weights, load_into, load_tensors


class Dinov2Features:
    """The 384-d class token of DINOv2-small, for the picture resized to 224 px."""

    def __init__(self) -> None:
        backbone = Backbone("dinov2-small")
        backbone.load(find_weights("dinov2-small"))
        self._resize = Resize((backbone.size, backbone.size), InterpolationMode.BICUBIC)
        self._network = Frozen(backbone)

    def __call__(self, pixels: Tensor) -> Tensor:
        return self._network(self._resize(from_pixels(pixels)).clamp(-1, 1))


class FidFeatures:
    """The 2048-d features of the 2015 Inception network, resized for as TensorFlow did."""

    def __init__(self) -> None:
        path = find_weights("inception-fid")
        load_tensors(path)  # torch-fidelity would run any code in the file; this refuses it first

        from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

        self._network = Frozen(FeatureExtractorInceptionV3("inception", ["2048"], str(path)))

    def __call__(self, pixels: Tensor) -> Tensor:
        return self._network(pixels.permute(0, 3, 1, 2))[0]


class EarlyInception:
    """The [192, 35, 35] output of InceptionV3's stem: five convolutions and two poolings."""

    def __init__(self) -> None:
        import timm

        about, path = WEIGHTS["inception-v3"], find_weights("inception-v3")
        with torch.device("meta"):
            layers = list(timm.create_model("inception_v3").named_children())[:7]
        stem = nn.Sequential(OrderedDict(layers)).to_empty(device="cpu")
        state = load_tensors(path)
        load_into(stem, {key: state[key] for key in stem.state_dict() if key in state}, path)
        self._resize = Resize((about.size, about.size))
        self._network = Frozen(nn.Sequential(Normalise(about), stem))

    def __call__(self, pixels: Tensor) -> Tensor:
        return self._network(self._resize(from_pixels(pixels)))

"""VGG16 (Simonyan and Zisserman 2015), under the layer names of VGG-Face."""

from collections.abc import Iterator

from torch import Tensor, nn

from perceptlab.networks.pooling import AveragePool

BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # channels and convolutions


class VGG16(nn.Sequential):
    """The layers up to and including `last`, such as `pool4` or `fc7`, with a flat output."""

    def __init__(self, last: str) -> None:
        super().__init__()
        for name, layer in _layers():
            self.add_module(name, layer)
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
                self.add_module(f"{name}_relu", nn.ReLU(inplace=True))
            if name == last:
                break
        self.add_module("output", nn.Flatten())

    def own_state(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        """The weights of these layers, from a file of VGG-Face's, torchvision's or timm's."""
        ours = self.state_dict()
        if "conv1_1.weight" in state:
            return {key: value for key, value in state.items() if key in ours}
        indices = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
        dense = ("pre_logits.fc1", "pre_logits.fc2")
        if "classifier.0.weight" in state:
            dense = ("classifier.0", "classifier.3")
        layers = [*(f"features.{index}" for index in indices), *dense]
        theirs = [f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias")]
        return {
            key: state[name].flatten(1)
            if ours[key].ndim == 2
            else state[name]  # timm's are convolutions
            for key, name in zip(ours, theirs, strict=False)
            if name in state
        }


def _layers() -> Iterator[tuple[str, nn.Module]]:
    inputs = 3
    for block, (channels, convolutions) in enumerate(BLOCKS, 1):
        for number in range(1, convolutions + 1):
            yield f"conv{block}_{number}", nn.Conv2d(inputs, channels, 3, padding=1)
            inputs = channels
        yield f"pool{block}", nn.MaxPool2d(2)
    yield "flatten", nn.Sequential(AveragePool(7), nn.Flatten())
    yield "fc6", nn.Linear(512 * 7 * 7, 4096)
    yield "fc7", nn.Linear(4096, 4096)

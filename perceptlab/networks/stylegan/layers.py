"""StyleGAN's and StyleGAN2's synthesis, as one stage for each row of w.

A stage draws one picture. That lets a style go into the weights instead of the much larger
activations, and no picture depends on what it is drawn with.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

EPS = 1e-8
Canvas = tuple[Tensor, Tensor | None]  # the activations [1, C, H, W], and the RGB picture so far


class Layer(nn.Module):
    """A convolution with its noise, and the dense layer that turns a row of w into its style.

    All weights are as they are used, with the equalised learning rate's factors applied.

    Args:
        weight: [out, in, k, k]. An upsampling layer uses it in a transposed convolution.
        bias: [out].
        style: The dense layer's weight and bias.
        noise: [1, 1, H, W], and its strength: one number, or one for each channel.
        blur: The taps of the filter that follows an upsampling; none in other layers.
        limit: What the output is clamped to, if anything.
    """

    weight: Tensor
    bias: Tensor
    style_weight: Tensor
    style_bias: Tensor
    noise: Tensor
    strength: Tensor
    blur: Tensor
    energy: Tensor

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor,
        style: tuple[Tensor, Tensor],
        noise: tuple[Tensor, Tensor] | None = None,
        blur: tuple[int, ...] = (),
        limit: float | None = None,
    ) -> None:
        super().__init__()
        self.upsamples, self.limit = bool(blur), limit
        pattern, strength = noise or (torch.zeros(1, 1, 1, 1), torch.zeros(1))
        buffers = {
            "weight": weight,
            "bias": bias.flatten(),
            "style_weight": style[0],
            "style_bias": style[1],
            "noise": pattern.reshape(1, 1, *pattern.shape[-2:]),
            "strength": strength.reshape(1, -1, 1, 1),
            "blur": _filters(blur, len(weight)),
            "energy": weight.square().sum((2, 3)),
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)

    def style(self, row: Tensor) -> Tensor:
        """The style for a row of w."""
        return F.linear(row, self.style_weight, self.style_bias)

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Convolve at the same size, or at twice the size and then blur."""
        weight, bias = weight.to(x.dtype), None if bias is None else bias.to(x.dtype)
        side = weight.shape[-1]
        if not self.upsamples:
            return F.conv2d(x, weight, bias, padding=side // 2)
        x = F.conv_transpose2d(x, weight.transpose(0, 1), stride=2, padding=side - 3)
        return F.conv2d(x, self.blur.to(x.dtype), bias, padding=1, groups=len(weight))

    def activate(self, x: Tensor, gain: float = 1.0) -> Tensor:
        """Add the noise and apply the leaky ReLU, in place."""
        if self.strength.numel() == 1:
            x.add_((gain * self.strength * self.noise).to(x.dtype))
        else:
            x.addcmul_((gain * self.strength).to(x.dtype), self.noise.to(x.dtype))
        return self.clamp(F.leaky_relu_(x, 0.2))

    def clamp(self, x: Tensor) -> Tensor:
        """Keep to the limit, in place."""
        return x if self.limit is None else x.clamp_(-self.limit, self.limit)


class AdaInStage(nn.Module):
    """StyleGAN: give the activations a row's statistics, then run the next layer, or toRGB."""

    def __init__(self, layer: Layer, last: bool) -> None:
        super().__init__()
        self.layer, self.last = layer, last

    def forward(self, canvas: Canvas, row: Tensor) -> Canvas:
        layer = self.layer
        scale, shift = layer.style(row).chunk(2)
        x = F.batch_norm(canvas[0], None, None, 1 + scale, shift, training=True, eps=EPS)
        x = layer.convolve(x, layer.weight, layer.bias)
        return (x, x.float()) if self.last else (layer.activate(x), None)


class ModulatedStage(nn.Module):
    """StyleGAN2: the toRGB and the convolution that take their styles from one row."""

    doubling: Tensor

    def __init__(self, to_rgb: Layer | None, layer: Layer | None) -> None:
        super().__init__()
        self.to_rgb, self.layer = to_rgb, layer
        self.register_buffer(
            "doubling", _filters((1, 3, 3, 1), len(to_rgb.weight) if to_rgb else 0)
        )

    def forward(self, canvas: Canvas, row: Tensor) -> Canvas:
        x, rgb = canvas
        if to_rgb := self.to_rgb:
            weight = to_rgb.weight * to_rgb.style(row)[:, None, None]
            added = to_rgb.clamp(to_rgb.convolve(x, weight, to_rgb.bias).float())
            if rgb is not None:
                added += F.conv_transpose2d(rgb, self.doubling, None, 2, 1, groups=rgb.shape[1])
            rgb = added
        if layer := self.layer:
            gain, style = math.sqrt(2), layer.style(row)  # the gain commutes with the leaky ReLU
            scale = gain * (layer.energy @ style.square() + EPS).rsqrt()
            style, scale, bias = style[:, None, None], scale[:, None, None], gain * layer.bias
            if x.numel() > layer.weight.numel():
                x = layer.convolve(x, layer.weight * (scale[:, None] * style), bias)
            else:
                y = layer.convolve((x * style).to(x.dtype), layer.weight, None)
                x = torch.addcmul(bias[:, None, None], y, scale).to(x.dtype)
            x = layer.activate(x, gain)
        return x, rgb


def _filters(taps: tuple[int, ...], channels: int) -> Tensor:
    """A separable filter for each channel, [channels, 1, k, k]."""
    line = torch.tensor(taps, dtype=torch.float32)
    return (line.outer(line) / 16).repeat(channels, 1, 1, 1)

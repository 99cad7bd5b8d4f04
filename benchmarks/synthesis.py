"""Time a 1024 px StyleGAN2 picture beside its convolutions alone.

python -m benchmarks.synthesis
"""

import torch
import torch.nn.functional as F

from benchmarks.timing import in_turns, timed
from perceptlab.callbacks.style_mixing.design import Design
from perceptlab.callbacks.style_mixing.mixer import StyleMixer
from perceptlab.console import say, show_table
from perceptlab.networks.stylegan.layers import Layer
from perceptlab.speed import Speed, best_device


def main() -> None:
    """Print the table."""
    design, device = Design(generator="random-1024", identity=None), best_device()
    plain, fast = (StyleMixer(design, Speed(is_fast), device) for is_fast in (False, True))
    generator = fast.generator
    w = generator.styles(generator.latents([0]), design.truncation)
    work = []
    for layer in generator.modules():
        if isinstance(layer, Layer) and layer.weight.shape[-1] == 3:
            side = layer.noise.shape[-1] // (1 + layer.upsamples)
            x = torch.randn(1, layer.weight.shape[1], side, side, device=device)
            weight = layer.weight.transpose(0, 1) if layer.upsamples else layer.weight
            x, weight = (Speed().laid_out(t.to(generator.dtype).contiguous()) for t in (x, weight))
            work.append((layer.upsamples, x, weight))

    def convolutions() -> None:
        for up, x, weight in work:
            _ = F.conv_transpose2d(x, weight, stride=2) if up else F.conv2d(x, weight, padding=1)

    convolutions()
    exact, _ = plain.generator.pixels(w), generator.pixels(w)  # and warm up
    turns = in_turns(timed(lambda: generator.pixels(w)), timed(convolutions), 5)
    header = [f"seconds, {generator.dtype}", "whole", "convolutions", "ratio", "range"]
    show_table(header, [["a picture", *turns.cells()]])
    generator.dtype = torch.bfloat16
    error = (generator.pixels(w).float() - exact).square().mean()
    say(f"bf16 against float32: {10 * torch.log10(255**2 / error):.1f} dB")


if __name__ == "__main__":
    main()

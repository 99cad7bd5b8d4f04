"""Time a 2 x 2 StyleGAN2 mixing grid at 1024 px, beside plain and beside NVIDIA's code.

    python -m benchmarks.grids [--nvidia FOLDER]

FOLDER holds NVlabs/stylegan2-ada-pytorch. Each grid has a process of its own, since the fast path
tunes the allocator of the one that it runs in.
"""

import argparse
import importlib
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import torch

from benchmarks.timing import in_turns, timed
from perceptlab.callbacks.style_mixing.design import Design
from perceptlab.callbacks.style_mixing.mixer import StyleMixer
from perceptlab.console import show_table
from perceptlab.speed import Speed, best_device

TURNS = 3


def ours(fast: bool) -> float:
    """The seconds of a grid of low mixes. Building the mixer has drawn a first picture."""
    mixer = StyleMixer(Design(generator="random-1024", identity=None), Speed(fast), best_device())
    z = mixer.generator.latents(range(2))
    return timed(lambda: mixer.grid(z, [2, 3], mixer.conditions[0]))()


@torch.no_grad()
def nvidias(folder: str) -> float:
    """Those of the batches that style_mixing.py draws: the four originals, then each mix."""
    sys.path.insert(0, folder)
    network = importlib.import_module("training.networks").SynthesisNetwork(512, 1024, 3)
    draw = partial(network.to(best_device()).eval(), noise_mode="const")
    w = torch.randn(4, network.num_ws, 512, device=best_device())
    draw(w[:1])
    return timed(lambda: [draw(batch) for batch in (w, *w.split(1))])()


def apart(measure: Callable[..., float], argument: object) -> float:
    """A measurement in a new process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measure, argument).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvidia", metavar="FOLDER")
    baselines = {"plain": partial(apart, ours, False)}
    if folder := parser.parse_args().nvidia:
        baselines["NVIDIA's"] = partial(apart, nvidias, folder)
    fast = partial(apart, ours, True)
    show_table(
        ["seconds", "baseline", "fast", "ratio", "range"],
        ([name, *in_turns(baseline, fast, TURNS).cells()] for name, baseline in baselines.items()),
    )

"""The fast path computes what the plain one does, on any hardware."""

import copy

import pytest
import torch

from perceptlab.runs.task import Task
from tests.helpers import ended, started

LAYOUTS = (torch.contiguous_format, torch.channels_last)


@pytest.mark.parametrize("saved", LAYOUTS)
@pytest.mark.parametrize("resumed", LAYOUTS)
def test_adam_goes_on_from_a_checkpoint_in_either_layout(saved, resumed):
    def descend(network, optimizer, steps):
        for _ in range(steps):
            optimizer.zero_grad()
            network(images).square().mean().backward()
            optimizer.step()

    torch.manual_seed(0)
    images, plain = torch.randn(2, 8, 6, 6), torch.nn.Conv2d(8, 4, 3)
    fast = copy.deepcopy(plain).to(memory_format=saved)
    descend(plain, torch.optim.Adam(plain.parameters(), 0.01), 6)

    descend(fast, before := Task().adam(fast.parameters(), 0.01), 3)
    after = Task().adam(fast.to(memory_format=resumed).parameters(), 0.01)
    after.load_state_dict(before.state_dict())
    descend(fast, after, 3)
    torch.testing.assert_close(fast.weight, plain.weight)


def test_a_command_imports_only_what_it_needs_and_leaves_torchmetrics_whole(finished_run, facades):
    program = f"""
import sys, torch
from perceptlab.cli import main

assert main(["predict", {str(finished_run)!r}, {str(facades / "train/0.png")!r}, "--out", "o"]) == 0
assert not sys.modules.keys() & {{"transformers", "torchvision", "scipy.signal", "wandb"}}

from torchmetrics.text import BLEUScore
from torchmetrics.classification import BinaryAccuracy
from torchmetrics import Accuracy, Metric, functional
assert isinstance(Accuracy("binary"), BinaryAccuracy) and issubclass(BLEUScore, Metric)
print(functional.accuracy(torch.tensor([1, 0]), torch.tensor([1, 1]), "binary"))
"""
    with started("-c", program) as process:
        assert "0.5000" in ended(process)

"""The fast path computes what the plain one does, on any hardware."""

import copy

import pytest
import torch

from perceptlab.runs.task import Task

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

"""The fast path computes what the plain one does, on any hardware."""

import copy
from types import SimpleNamespace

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


def test_the_modules_change_nothing_global_in_a_users_process(demo_run):
    program = f"""
import ctypes, gc, os, random, signal, sys, warnings
import lightning, numpy, timm, torch

def state():
    handlers = [signal.getsignal(number) for number in (1, 2, 15)]
    noise = random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    ours = {{k: v for k, v in os.environ.items() if k.startswith(("PL_", "WANDB", "TRANSFORMERS"))}}
    return ours, handlers, noise, gc.get_threshold(), torch.get_num_threads(), [*sys.path]

before = state()
import perceptlab, perceptlab.speed
perceptlab.speed.Speed.tune_allocator = None
model = perceptlab.load({str(demo_run("pix2pix"))!r})
model.predict(numpy.zeros((32, 32, 3), "uint8"))
assert state() == before
assert not [entry for entry in warnings.filters if "Bomb" in str(entry)]
print("unchanged")
"""
    with started("-c", program) as process:
        assert "unchanged" in ended(process)


def test_weights_are_laid_out_for_the_device_that_they_have_yet_to_reach():
    model = Task()
    model.layer = torch.nn.Conv2d(4, 4, 3)
    model.trainer = SimpleNamespace(strategy=SimpleNamespace(root_device=torch.device("cuda")))
    model.configure_model()
    assert model.layer.weight.is_contiguous(memory_format=torch.channels_last)

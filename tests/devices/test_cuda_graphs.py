"""Replayed steps against eager ones: on CUDA in `make test-gpu`, and else on a fake of it."""

import copy
from contextlib import nullcontext
from unittest import mock

import pytest
import torch
from torch import nn

from perceptlab.config.classes import import_class
from perceptlab.config.recipes import find_recipe, load_recipe
from perceptlab.networks.frozen import Frozen
from perceptlab.runs.adversarial import AdversarialTask
from perceptlab.runs.cuda_graphs import EAGER_STEPS, GraphedStep
from perceptlab.runs.task import Task
from perceptlab.speed import Speed
from tests.devices.fakes import fake_cuda_graphs
from tests.devices.sizes import ACCELERATOR, HERE
from tests.helpers import DEMOS, history, run

REAL = ACCELERATOR == "cuda"
DEVICE = "cuda" if REAL else "cpu"
MODELS = {n: import_class(load_recipe(find_recipe(n))["model"]["class_path"], Task) for n in DEMOS}
GANS = {name: model for name, model in MODELS.items() if issubclass(model, AdversarialTask)}


@pytest.fixture(autouse=True)
def replays():
    """A spy on the graphs' `replay`."""
    with nullcontext() if REAL else fake_cuda_graphs():
        graph = torch.cuda.CUDAGraph
        with mock.patch.object(graph, "replay", autospec=True, side_effect=graph.replay) as spy:
            yield spy


class Learner:
    """Trains a layer through a frozen one."""

    def __init__(self):
        torch.manual_seed(0)
        self.layer = nn.Sequential(nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4)).to(DEVICE)
        self.frozen, self.calls = Frozen(nn.Conv2d(4, 2, 3)), 0
        self.optimizer = Task().adam(self.layer.parameters(), 0.01)
        [self.group] = self.optimizer.param_groups

    def step(self, batch):
        self.calls += 1
        self.optimizer.zero_grad()
        loss = self.frozen(self.layer(batch["x"])).square().mean()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss}


def test_replays_follow_the_batches_and_learning_rates(replays):
    eager, graphed = Learner(), Learner()
    step = GraphedStep(graphed.step, [graphed.optimizer])
    sizes = [4] * (EAGER_STEPS + 3) + [1, 4, 4]
    for number, size in enumerate(sizes):
        eager.group["lr"] = graphed.group["lr"] = rate = 0.01 * (number % 3)
        batch = {"x": torch.randn(size, 3, 8, 8, device=DEVICE)}
        given = copy.deepcopy(batch)
        torch.testing.assert_close(step(given), eager.step(batch), rtol=1e-3, atol=1e-5)
        assert torch.equal(given["x"], batch["x"])
        given["x"].fill_(torch.nan)  # the loader may use its memory again
        assert (graphed.group["lr"], graphed.group["capturable"]) == (rate, False)
        for layout in (torch.contiguous_format, torch.channels_last):  # as a validation may
            with torch.inference_mode():
                graphed.frozen(torch.ones(2, 4, 5, 5, device=DEVICE).to(memory_format=layout))
    states = graphed.layer.state_dict(), eager.layer.state_dict()
    torch.testing.assert_close(*states, rtol=1e-3, atol=1e-4)
    assert graphed.calls == EAGER_STEPS + 2  # the recording, and the small batch
    assert replays.call_count == len(sizes) - EAGER_STEPS - 1


def test_only_what_has_run_on_a_gpu_is_graphed_unasked():
    assert not AdversarialTask.graphed
    assert [name for name, model in GANS.items() if model.graphed] == ["pix2pix/demo"]


@pytest.mark.parametrize("name", GANS)
def test_a_graphed_gan_trains_as_an_eager_one_does(name, replays, monkeypatch):
    steps, recipe = EAGER_STEPS + 3, load_recipe(find_recipe(name))
    needs, options = recipe.get("needs", {}), [*HERE]
    for stage in set(needs.values()):
        run("train", stage, *HERE, "--trainer.max_steps=1", "--out", stage)
    options += [f"--model.{option}={stage}" for option, stage in needs.items()]
    options += [f"--callbacks.{scorer}=null" for scorer in recipe["callbacks"]]
    options += ["--probe=null", "--monitor=null", "--trainer.precision=32"]
    options += ["--trainer.limit_val_batches=1", "--trainer.limit_test_batches=1"]
    options += ["--trainer.accelerator", DEVICE, "--model.lr=0.0005"]
    options += ["--trainer.max_steps", steps, "--trainer.log_every_n_steps=1"]
    options += ["--trainer.limit_train_batches=1", "--trainer.check_val_every_n_epoch", steps - 2]
    if not REAL:
        monkeypatch.setattr(torch, "compile", lambda function, **_: function)

    def losses(out, graphs):
        monkeypatch.setattr(Speed, "uses_graphs", lambda *_: graphs)
        run("train", name, *options, "--compile", graphs and not GANS[name].graphed, "--out", out)
        rows = [row for row in history(out) if "train/lr" in row]
        kept = [key for key in rows[0] if key.startswith("train/") and "second" not in key]
        return {(row["step"], key): row[key] for row in rows for key in kept}

    tolerance = 0.05 if REAL else 1e-3
    eager = pytest.approx(losses("eager", graphs=False), rel=tolerance, abs=tolerance)
    assert losses("graphed", graphs=True) == eager
    assert replays.call_count == steps - EAGER_STEPS

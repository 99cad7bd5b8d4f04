"""What other hardware needs, checked without it."""

import copy
import itertools
import os
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from lit_modules.captioner.concepts import Concepts
from perceptlab.errors import UserError
from perceptlab.networks.frozen import Frozen
from perceptlab.networks.pooling import AveragePool
from perceptlab.speed import best_device
from tests.conftest import pytest_configure
from tests.devices.fakes import WATCHED, Kernels, OnApple, Watched
from tests.helpers import run

LAYOUTS = (torch.contiguous_format, torch.channels_last)
CU130 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"
CU126 = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"


def test_frozen_weights_stay_put_and_results_do_not_depend_on_earlier_calls():
    torch.manual_seed(0)
    network, x = nn.Sequential(nn.Conv2d(8, 8, 3), nn.Conv2d(8, 8, 3)), torch.randn(2, 8, 9, 9)
    results = []
    for layouts in itertools.permutations(LAYOUTS):
        frozen = Frozen(copy.deepcopy(network))
        weights = [weight.data for weight in frozen.network.parameters()]
        results.append({layout: frozen(x.to(memory_format=layout)) for layout in layouts})
        assert all(map(torch.Tensor.is_set_to, weights, frozen.network.parameters()))
    torch.testing.assert_close(*results, rtol=0, atol=0)
    torch.testing.assert_close(results[0][torch.contiguous_format], network(x))


@given(st.integers(1, 16), st.integers(1, 16), st.integers(1, 8))
def test_pooling_is_pytorchs_by_kernels_that_every_gpu_has(height, width, size):
    maps = torch.randn(2, 3, height, width, generator=torch.manual_seed(0), requires_grad=True)
    with Kernels() as kernels:
        (pooled := AveragePool(size)(maps)).sum().backward()
    torch.testing.assert_close(pooled, F.adaptive_avg_pool2d(maps, size))
    assert not kernels.not_on_mps | kernels.nondeterministic


def test_concepts_are_fitted_without_float64_on_the_device():
    torch.manual_seed(0)
    features, truth = torch.randn(20, 4, 6).half(), torch.rand(20, 3)
    on_cpu, on_apple = Concepts(4, [6], 3), Concepts(4, [6], 3)
    for name, buffer in on_cpu.named_buffers():
        setattr(on_apple, name, buffer.clone().as_subclass(OnApple))
    assert torch.equal(on_apple.fit(features, truth, 1.0).cpu(), on_cpu.fit(features, truth, 1.0))
    assert torch.equal(on_apple.weight.cpu(), on_cpu.weight)


def test_a_self_critical_captioner_on_an_uneven_grid_needs_nothing_that_mps_lacks():
    options = "--model.grid=3", "--model.critical_from=0", "--model.train_from=null", "--probe=null"
    smoke_test = "--trainer.fast_dev_run=true", "--trainer.accelerator=cpu"
    run("train", "captioner/demo", *options, *smoke_test, *WATCHED)
    assert not Watched.kernels.not_on_mps | Watched.kernels.nondeterministic


@pytest.fixture
def card(monkeypatch):
    def install(built, capability, hip=None):
        gpu = torch.device("cuda")
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: gpu)
        monkeypatch.setattr(torch.version, "hip", hip)
        monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Some Card")

    return install


@pytest.mark.parametrize(
    ("built", "capability", "hip"),
    [
        (CU126, (7, 0), None),
        (CU126, (6, 1), None),
        (CU130, (8, 9), None),
        (CU130, (13, 0), None),
        ("sm_90a", (9, 0), None),
        ("sm_100f", (10, 3), None),
        ("", (7, 0), None),
        ("gfx90a gfx942", (9, 4), "7.0"),
    ],
)
def test_a_card_with_kernels_is_used(built, capability, hip, card):
    card(built, capability, hip)
    assert best_device().type == "cuda"


@pytest.mark.parametrize(
    ("built", "capability", "advice"),
    [
        (CU130, (7, 0), "cu126"),
        (CU130, (6, 1), "cu126"),
        (CU126, (12, 0), "a later CUDA"),
        ("sm_100a compute_100a", (10, 3), "a later CUDA"),
        ("compute_100f", (12, 0), "a later CUDA"),
    ],
)
def test_a_card_without_kernels_is_refused(built, capability, advice, card):
    card(built, capability)
    with pytest.raises(UserError, match=f"no kernels for the Some Card.*{advice}"):
        best_device()


def test_training_on_an_old_card_ends_with_one_message(card, refused):
    card(CU130, (7, 0))
    assert "compute capability 7.0" in refused("train", "pix2pix/demo")


def test_the_gpu_tests_do_not_pass_for_want_of_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    with (
        mock.patch.dict(os.environ, FULL_SIZE_ON="gpu"),
        pytest.raises(pytest.UsageError, match="no GPU here"),
    ):
        pytest_configure()

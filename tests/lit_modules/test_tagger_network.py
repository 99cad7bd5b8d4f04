"""The tagger's two heads."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from lit_modules.tagger.network import REGISTERS
from perceptlab.networks.pooling import pooled_along
from tests.helpers import OFFLINE, checkpoint, ended, run, started

BUILD_BOTH = """
import multiprocessing, random, sys, warnings
import numpy as np, torch
from lit_modules.tagger import Tagger
from lit_modules.tagger.network import _fastai_head

def settings():
    seeds = random.getstate(), np.random.get_state()[1].tolist(), torch.initial_seed()
    backends = torch.backends.cudnn.benchmark, torch.get_num_threads()
    return seeds, backends, multiprocessing.get_start_method(), list(warnings.filters)

multiprocessing.set_start_method("spawn")
Tagger(["a"], backbone="test_resnet", weights="random")
assert not {"fastai", "librosa.filters"} & set(sys.modules)
before, heads = settings(), []
for _ in range(2):  # the first imports fastai
    with torch.random.fork_rng():
        heads.append(_fastai_head(4, 2))
assert "fastai" in sys.modules and settings() == before
torch.testing.assert_close(heads[0].state_dict(), heads[1].state_dict(), atol=0, rtol=0)
assert all(type(layer).__module__.startswith("torch.nn") for layer in heads[0])
"""


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 6, 8, 13])
def test_register_means_are_adaptive_pooling(size):
    features = torch.randn(2, 3, size)
    torch.testing.assert_close(
        pooled_along(features, -1, REGISTERS), F.adaptive_avg_pool1d(features, REGISTERS)
    )


def test_only_fastais_head_imports_it_and_the_process_keeps_its_settings():
    with started("-c", BUILD_BOTH) as process:
        ended(process)


def test_fastais_head_trains_and_exports():
    options = ["--model.head=fastai", "--trainer.max_steps=2", *OFFLINE]
    run("train", "tagger/demo", "--out", "run", *options)
    assert checkpoint("run")["state_dict"]["network.head.6.bias"].any()
    run("export", "run", "--out", "out")
    assert Path("out/model.onnx").is_file()

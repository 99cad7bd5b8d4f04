"""`--trainer.sync_batchnorm` gives the same model, with shared statistics."""

import copy

import pytest
import torch
from lightning import Callback
from timm.layers import BatchNormAct2d

from perceptlab.networks.batch_norm import SharedStatistics
from perceptlab.networks.unet import Norm
from tests.helpers import QUIET, SHORT, metrics, run
from tests.processes import Ranks


class LikeOneLargeBatch(Callback):
    def on_train_start(self, trainer, pl_module):
        torch.manual_seed(0)
        pictures, weights = 3 + torch.randn(2, 2, 3, 4, 5, 5)  # two processes' batches
        for whole in (BatchNormAct2d(4), Norm(4, per_image=True)):
            shared = SharedStatistics().apply(copy.deepcopy(whole))
            both, own = pictures.flatten(0, 1).clone(), pictures[trainer.global_rank].clone()
            expected, found = whole(both.requires_grad_()), shared(own.requires_grad_())
            (expected * weights.flatten(0, 1)).sum().backward()
            (found * weights[trainer.global_rank]).sum().backward()
            for a, b in [(expected, found), (both.grad, own.grad)]:
                torch.testing.assert_close(a.chunk(2)[trainer.global_rank], b, atol=1e-4, rtol=0)
            torch.testing.assert_close(whole.state_dict(), shared.state_dict())
            torch.testing.assert_close(whole.eval()(own), shared.eval()(own))

    def on_train_batch_end(self, trainer, pl_module, *_):
        for layer in pl_module.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                first, second = pl_module.all_gather(layer.running_mean)
                assert first.equal(second)


def test_statistics_are_shared_and_the_layers_stay_what_they_are():
    probe = "--trainer.callbacks+", f"{__name__}.LikeOneLargeBatch"
    options = "--trainer.sync_batchnorm=true", "--trainer.max_steps=3", "--out", "run"
    with Ranks("train", *SHORT, *QUIET, *probe, *options, count=2) as ranks:
        ranks.output(0, 0)
    run("evaluate", "run", "--out", "scores", "--trainer.logger=false")
    assert metrics("run", "test/") == pytest.approx(metrics("scores"), rel=1e-4)

"""Learning rates under limits on time, under none, and under a scheduler."""

import pytest
import torch

from lit_modules.tagger import Tagger
from tests.helpers import OFFLINE, curve, run
from tests.probes import attach
from tests.processes import Ranks

TAGGER = "train", "tagger/demo", "--trainer.log_every_n_steps=1", "--out", "run", *OFFLINE


def rates():
    return [rate for _, rate in curve("run", "train/lr")]


def test_the_schedule_follows_a_time_limit_alike_on_all_processes():
    limits = "--trainer.max_epochs=-1", "--trainer.max_time=00:00:00:04"
    with Ranks(*TAGGER, *limits, *attach("Witness"), count=2) as ranks:
        ranks.output(0, 0)
    assert max(rates()) > 0.7 * 3e-3
    assert rates()[-1] < 0.3 * 3e-3
    first, second = (torch.load(f"rank{i}.pt")["state"] for i in range(2))
    assert first.pop("_extra_state") == second.pop("_extra_state")
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_without_any_limit_the_rate_is_the_full_one():
    stop = "--trainer.callbacks+=EarlyStopping", "--trainer.callbacks.monitor=val/loss"
    never_better = "--trainer.callbacks.patience=1", "--trainer.callbacks.min_delta=9"
    run(
        *TAGGER,
        "--trainer.max_epochs=-1",
        "--trainer.check_val_every_n_epoch=1",
        *stop,
        *never_better,
    )
    assert set(rates()) == {rates()[0]}
    assert rates()[0] == pytest.approx(3e-3)


def test_a_scheduler_from_configure_optimizers_rules(monkeypatch):
    def configure(self):
        optimizer = torch.optim.SGD(self.network.parameters(), 0.1)
        halving = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        return [optimizer], [{"scheduler": halving, "interval": "step"}]

    monkeypatch.setattr(Tagger, "configure_optimizers", configure)
    run(*TAGGER, "--trainer.max_steps=3")
    assert rates() == pytest.approx([0.1, 0.05, 0.025])

"""However training ends, its last step is kept."""

import functools
import os
import pty
import signal

import pytest

from tests.helpers import (
    QUIET,
    SHORT,
    assert_same_weights,
    checkpoint,
    curve,
    metrics,
    run,
    stop_at,
    train,
)
from tests.probes import attach
from tests.processes import Ranks

# It never sees an improvement, and so stops after the second validation.
EARLY = [
    *("--trainer.callbacks+", "lightning.pytorch.callbacks.EarlyStopping"),
    *("--trainer.callbacks.monitor=val/l1", "--trainer.callbacks.patience=1"),
    "--trainer.callbacks.min_delta=9",
]


@pytest.mark.parametrize(
    ("options", "steps"),
    [("", 16), ("--trainer.check_val_every_n_epoch=2", 32), ("--trainer.min_epochs=3", 24)],
)
def test_early_stopping_keeps_the_last_step_and_stays_stopped(options, steps):
    train("run", *EARLY, *options.split())
    assert checkpoint("run")["global_step"] == steps
    validated = [step for step, _ in curve("run", "val/l1")]
    assert validated == sorted({*range(8, steps + 1, 8)} & {*validated}) != []
    run("train", "--resume", "run")
    assert checkpoint("run")["global_step"] == steps


def test_a_run_that_stopped_early_goes_on_exactly_under_new_limits():
    constant = "--model.decay_from=1"
    train("run", *EARLY, constant)
    run("train", "--resume", "run", "--trainer.max_epochs=6")
    train("whole", constant, "--trainer.max_epochs=3")
    assert_same_weights("run", "whole")


def test_early_stopping_sees_the_validation_before_a_resume(monkeypatch):
    stop_at(monkeypatch, 16, *SHORT, *QUIET, *EARLY, *attach("SignalAt"), "--out", "run")
    run("train", "--resume", "run", "--trust")
    assert checkpoint("run")["global_step"] == 16


def test_a_hang_up_saves_unless_it_is_ignored(monkeypatch):
    command = *SHORT, *QUIET, *attach("SignalAt"), "--trainer.max_steps=6"
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        stop_at(monkeypatch, 3, *command, "--out", "run", number=signal.SIGHUP)
        assert checkpoint("run")["global_step"] == 3
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        (
            monkeypatch.setenv("SIGNAL_STEP", "3"),
            monkeypatch.setenv("SIGNAL", str(signal.SIGHUP.value)),
        )
        run("train", *command, "--out", "nohup")
    finally:
        signal.signal(signal.SIGHUP, before)
    assert checkpoint("nohup")["global_step"] == 6


def close_the_output(opened):
    reader, writer = opened()
    os.dup2(writer, 1), os.dup2(writer, 2), os.close(reader)


@pytest.mark.parametrize("opened", [os.pipe, pty.openpty])
def test_a_closed_output_never_stops_training(opened):
    command = "train", *SHORT, *QUIET, "--trainer.max_steps=9", "--out", "run"
    with Ranks(*command, prepare=functools.partial(close_the_output, opened)) as ranks:
        ranks.output(0)
    assert metrics("run")["test/n"] == 11

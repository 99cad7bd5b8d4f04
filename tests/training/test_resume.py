"""No lost work: a stopped run goes on to the weights of one that never stopped."""

import errno
import shutil
import signal
import time
from pathlib import Path

import pytest
import torch

from perceptlab.cli import main
from perceptlab.errors import UserError
from perceptlab.runs.checkpoints import AtomicCheckpointIO, Record
from tests.helpers import (
    QUIET,
    SHORT,
    OfflineRun,
    assert_same_weights,
    checkpoint,
    curve,
    history,
    metrics,
    run,
    stop_at,
    train,
)
from tests.probes import attach
from tests.processes import Ranks


def test_stopping_within_and_between_epochs_changes_nothing(finished_run, monkeypatch):
    stop_at(monkeypatch, 1, *SHORT, *QUIET, *attach("SignalAt"), "--out", "run")
    for step, number in [
        (8, signal.SIGINT),
        (9, signal.SIGUSR1),
        (21, signal.SIGTERM),
        (40, signal.SIGINT),
    ]:
        stop_at(monkeypatch, step, "--resume", "run", "--trust", number=number)
        assert checkpoint("run")["global_step"] == step
    Path("run").rename("moved")
    run("train", "--resume", "moved", "--trust")
    assert_same_weights("moved", finished_run)
    for key in ("train/l1", "train/lr", "val/l1", "test/l1"):
        assert curve("moved", key) == curve(finished_run, key)


@pytest.mark.parametrize(
    "options",
    [
        "--trainer.max_epochs -1 --trainer.max_steps 19 --trainer.check_val_every_n_epoch null "
        "--trainer.val_check_interval 5",
        "--trainer.limit_train_batches 5 --trainer.check_val_every_n_epoch 2 --speed plain",
    ],
)
def test_other_schedules_resume_exactly(options, monkeypatch):
    train("whole", *options.split())
    stop_at(monkeypatch, 5, *SHORT, *QUIET, *attach("SignalAt"), *options.split(), "--out", "run")
    stop_at(monkeypatch, 12, "--resume", "run", "--trust")
    run("train", "--resume", "run", "--trust")
    assert_same_weights("run", "whole")
    assert curve("run", "val/l1") == curve("whole", "val/l1")
    assert curve("run", "val/l1")[-1][0] == checkpoint("run")["global_step"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signalled_process_group_with_workers(number, finished_run):
    options = ["--out", "run", "--save_every", "0", "--data.workers", "1"]
    with Ranks("train", *SHORT, *options) as ranks:
        while not any(row["step"] >= 11 for row in history("run")):
            assert ranks.processes[0].is_alive(), ranks.log.read_text()
            time.sleep(0.005)
        ranks.signal(number)
        output = ranks.output(-9 if number == signal.SIGKILL else 130)
    assert number == signal.SIGKILL or "--resume run" in output
    assert 8 <= checkpoint("run")["global_step"] < 40
    run("train", "--resume", "run")
    assert_same_weights("run", finished_run)
    assert curve("run", "train/l1") == curve(finished_run, "train/l1")


def test_a_resumed_run_is_the_same_wandb_run(monkeypatch):
    stop_at(monkeypatch, 10, *SHORT, *attach("SignalAt"), "--out", "run")
    run("train", "--resume", "run", "--trust")
    first, second = OfflineRun.all_in("run")
    assert first.run.run_id == second.run.run_id == checkpoint("run")["perceptlab"]["id"]
    assert (first.exit_code, second.exit_code) == (143, 0)
    steps = [row["trainer/global_step"] for row in first.rows + second.rows if "train/l1" in row]
    assert steps == list(range(1, 41))


def test_a_run_killed_before_its_first_step_starts_over(finished_run):
    Path("run").mkdir()
    shutil.copy(finished_run / "config.yaml", "run")
    run("train", "--resume", "run", "--trainer.logger", "false")
    assert_same_weights("run", finished_run)


def test_resume_refuses_what_it_would_ignore(finished_run, facades, refused):
    shutil.copytree(finished_run, "run", symlinks=True)
    assert "keeps its model.lr" in refused("train", "--resume", "run", "--model.lr", "0.1")
    assert "never overwritten" in refused("train", *SHORT, "--out", "run")

    shutil.copytree(facades, "data")
    Path("data/train/0.png").unlink()
    assert "not what this run began with" in refused(
        "train", "--resume", "run", "--data.root", "data"
    )
    assert_same_weights("run", finished_run)

    Path("run/last.ckpt").unlink()
    assert "last.ckpt is missing" in refused("train", "--resume", "run")


def test_init_from_takes_the_weights_but_not_the_settings(finished_run):
    train("run", "--init_from", finished_run, "--model.lr", "0", "--trainer.max_steps", "1")
    key = "generator.down.0.0.weight"
    assert checkpoint("run")["state_dict"][key].equal(
        checkpoint(finished_run, "best")["state_dict"][key]
    )


def test_best_and_last_are_kept_apart():
    train("run", "--mode", "max")
    worst, _ = max(curve("run", "val/l1"), key=lambda point: point[1])
    assert checkpoint("run", "best")["global_step"] == worst < checkpoint("run")["global_step"]


def test_without_validation_the_last_weights_are_scored():
    train("run", "--trainer.limit_val_batches", "0", "--trainer.max_steps", "3")
    assert checkpoint("run", "best")["global_step"] == 3
    assert metrics("run")["test/n"] == 11


def test_nan_stops_the_run_and_spares_the_checkpoints(capsys):
    assert (
        main(["train", *SHORT, *QUIET, *attach("Poison"), "--save_every", "0", "--out", "run"]) == 1
    )
    assert "diverged" in capsys.readouterr().err
    for name in ("last", "best"):
        assert checkpoint("run", name)["global_step"] == 8
        assert all(
            value.isfinite().all() for value in checkpoint("run", name)["state_dict"].values()
        )


def test_a_misspelt_monitor_fails_even_a_smoke_test(refused):
    message = refused("train", *SHORT, "--monitor", "val/l2", "--trainer.fast_dev_run", "true")
    assert "val/l2" in message
    assert "val/l1" in message


def test_a_failed_save_keeps_the_checkpoint_before(monkeypatch):
    io = AtomicCheckpointIO(Record("id", {}))
    io.save_checkpoint({"step": 1}, "last.ckpt")
    with pytest.raises(UserError, match="PosixPath"):
        io.save_checkpoint({"step": Path()}, "last.ckpt")

    def full_disk(content, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(torch, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        io.save_checkpoint({"step": 2}, "last.ckpt")
    assert list(Path().iterdir()) == [Path("last.ckpt")]
    assert checkpoint(".")["step"] == 1


def test_a_folder_that_cannot_be_written_is_found_at_the_start(refused):
    Path("file").touch()
    assert "Cannot write to file/run" in refused("train", *SHORT, "--out", "file/run")

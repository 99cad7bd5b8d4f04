"""Failures of the machine and of its neighbours: one message, and nothing lost."""

import functools
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
import torch

from lit_modules.pix2pix import Pix2Pix
from tests.helpers import (
    OFFLINE,
    QUIET,
    SHORT,
    assert_same_weights,
    checkpoint,
    metrics,
    run,
    stop_at,
    train,
)
from tests.probes import attach
from tests.processes import Ranks


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_full_disk_spares_the_checkpoints(finished_run, monkeypatch):
    stop_at(monkeypatch, 10, *SHORT, *QUIET, *attach("SignalAt"), "--out", "run")
    full = functools.partial(limit_files, Path("run/last.ckpt").stat().st_size // 2)
    with Ranks("train", "--resume", "run", "--trust", prepare=full) as ranks:
        assert "Could not save run/last.ckpt" in ranks.output(2)
    assert checkpoint("run")["global_step"] == 10
    assert not [*Path("run").glob(".partial-*")]
    run("train", "--resume", "run", "--trust")
    assert_same_weights("run", finished_run)


def test_a_full_disk_leaves_no_half_made_cache(facades):
    command = "train", *SHORT, *QUIET, "--data.root", facades, "--out", "run"
    full = functools.partial(limit_files, 50_000)
    with Ranks(*command, prepare=full, PERCEPTLAB_CACHE="cache") as ranks:
        assert "cache/decoded" in ranks.output(2)
    assert not [*Path("cache").rglob("rows.bin")]
    with Ranks("train", "--resume", "run", PERCEPTLAB_CACHE="cache") as ranks:
        assert "test/l1" in ranks.output(0)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_run_is_scored_elsewhere(finished_run, refused):
    shutil.copytree(finished_run, "run", ignore=shutil.ignore_patterns("wandb", "evaluations"))
    Path("run").chmod(0o555)
    assert "--out" in refused("evaluate", "run")
    run("evaluate", "run", "--out", "scores", *OFFLINE)
    assert metrics("scores") == metrics("run", "test/")


def test_a_dead_rank_ends_the_others():
    command = "train", *SHORT, *QUIET, *attach("SignalAt"), "--save_every", "0", "--out", "run"
    death = {"SIGNAL_STEP": 11, "SIGNAL": signal.SIGKILL.value, "RANK_TO_SIGNAL": 1}
    with Ranks(*command, count=2, **death) as ranks:
        assert "has died. Continue with --resume" in ranks.output(2, -signal.SIGKILL)
    assert checkpoint("run")["global_step"] == 8
    with Ranks("train", "--resume", "run", "--trust", count=2) as ranks:
        assert "Resuming at step 8" in ranks.output(0, 0)


def test_two_runs_fill_one_cache_at_once():
    command = "train", *SHORT, *QUIET, "--trainer.max_steps", "4", "--out"
    with (
        Ranks(*command, "first", PERCEPTLAB_CACHE="cache") as first,
        Ranks(*command, "second", PERCEPTLAB_CACHE="cache") as second,
    ):
        first.output(0), second.output(0)
    assert_same_weights("first", "second")
    assert len([*Path("cache").rglob("rows.bin")]) == 3


def test_running_out_of_memory_says_what_to_lower(monkeypatch, refused):
    monkeypatch.setattr(Pix2Pix, "update", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    assert "Lower --data.batch_size" in refused("train", *SHORT, *QUIET)


def test_more_processes_than_cores_are_refused(refused):
    assert "Ask for fewer" in refused("train", *SHORT, "--trainer.devices", "10000")


def test_another_tasks_checkpoint_is_refused(finished_run, refused):
    for arguments in [
        ("verifier/demo", "--init_from", finished_run),
        ("makeup/demo", "--model.critics", finished_run, "--model.judge", finished_run),
    ]:
        assert str(finished_run) in refused("train", *arguments, *OFFLINE)


@pytest.mark.parametrize("link", ["media", "history.jsonl", "evaluations"])
def test_a_strangers_run_cannot_write_through_a_link(link, refused):
    train("run", "--trainer.max_steps", "1")
    Path("elsewhere").mkdir()
    if Path("run", link).exists():
        Path("run", link).rename("aside")
    Path("run", link).symlink_to(Path("elsewhere").absolute())
    assert "leads out of its run" in refused("train", "--resume", "run")
    assert "leads out of its run" in refused("evaluate", "run")
    assert not [*Path("elsewhere").iterdir()]


def test_a_stage_cannot_lie_outside_its_run(refused):
    Path("mine.yaml").write_text("base: makeup/demo\nneeds: {../outside: critics/demo}")
    assert "../outside" in refused("train", "mine.yaml", "--out", "run")
    assert not Path("outside").exists()

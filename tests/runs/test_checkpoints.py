"""Checkpoints stand alone, and are data."""

import os
import shutil
from pathlib import Path

import pytest
import torch
import yaml

from tests.helpers import OFFLINE, checkpoint, config, metrics, run


def test_a_lone_checkpoint_scores_as_its_run_did(finished_run, facades):
    shutil.copy(finished_run / "best.ckpt", "model.ckpt")
    run("evaluate", "model.ckpt", "--out", "own", *OFFLINE)
    assert metrics("own") == metrics(finished_run, "test/")
    run("evaluate", "model.ckpt", "--on", facades, "--out", "all", *OFFLINE)
    assert metrics("all")["test/n"] == 48
    assert len(Path("all/test_pixels.csv").read_text().splitlines()) == 49


def test_options_reach_a_saved_model_or_are_refused(finished_run, refused):
    run("evaluate", finished_run, "--model.statistics", "running", "--out", "scores", *OFFLINE)
    assert metrics("scores")["test/l1"] != metrics(finished_run)["test/l1"]
    assert "does not fit" in refused("evaluate", finished_run, "--model.width", "5", "--out", "a")
    assert "cannot be changed" in refused(
        "evaluate", finished_run, "--model.weights", "x", "--out", "a"
    )


class Payload:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_code_in_a_checkpoint_is_named_and_not_run(refused):
    torch.save({"state_dict": Payload()}, "evil.ckpt")
    assert "mkdir" in refused("evaluate", "evil.ckpt")
    assert not Path("ran").exists()


@pytest.mark.parametrize("keep", [0, 100, -100])
def test_a_damaged_checkpoint_is_named(keep, finished_run, refused):
    Path("cut.ckpt").write_bytes((finished_run / "best.ckpt").read_bytes()[:keep])
    assert "Cannot read cut.ckpt" in refused("evaluate", "cut.ckpt")


def test_a_newer_format_is_refused(finished_run, refused):
    content = checkpoint(finished_run)
    content["perceptlab"]["format"] = 99
    torch.save(content, "new.ckpt")
    assert "upgrade perceptlab" in refused("evaluate", "new.ckpt")


@pytest.mark.parametrize(
    "change",
    [
        {"model": {"class_path": "stranger.Model", "init_args": {}}},
        {"callbacks": {"x": {"class_path": "stranger.Callback", "init_args": {}}}},
        {"trainer": {"profiler": "stranger.Profiler"}},
        {"trainer": {"callbacks": ["LambdaCallback"]}},
        {"trainer.profiler": "stranger.Profiler"},
    ],
)
def test_a_stored_run_cannot_import_a_stranger(change, finished_run, refused, monkeypatch):
    Path("run").mkdir()
    Path("stranger.py").write_text("open('ran', 'w')")
    monkeypatch.syspath_prepend(Path.cwd())
    Path("run/config.yaml").write_text(yaml.safe_dump(config(finished_run) | change))
    assert "--trust" in refused("train", "--resume", "run")
    assert "--trust" in refused("train", "run/config.yaml")
    if "trainer" not in change:  # evaluation takes no trainer settings from a checkpoint
        content = checkpoint(finished_run)
        content["perceptlab"]["settings"] |= change
        torch.save(content, "evil.ckpt")
        assert "--trust" in refused("evaluate", "evil.ckpt")
    assert not Path("ran").exists()

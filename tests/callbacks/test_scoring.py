"""A model's scores and thresholds do not depend on how it was trained or on who scores it."""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

import perceptlab
from datamodules.captioner import CaptionerData
from datamodules.tagger import TaggerData
from perceptlab.data.batches import ResumableSampler
from perceptlab.networks.facenet import FaceNet
from tests.helpers import DEMOS, OFFLINE, checkpoint, curve, metrics, run, train
from tests.processes import Ranks


def brief(name):
    """A demo that is cut to three validations, the worst of which is kept."""
    worst = "min" if name.split("/")[0] in ("captioner", "critics", "tagger") else "max"
    epochs = "--trainer.max_epochs=3", "--trainer.check_val_every_n_epoch=1"
    return name, *epochs, "--mode", worst, "--probe=null", *OFFLINE


@pytest.mark.parametrize("name", DEMOS)
def test_two_processes_end_with_the_scores_that_evaluate_gives(name, demo_run):
    needs = [f"--model.{n}={demo_run('critics')}" for n in ("critics", "judge") if "makeup" in name]
    options = "--trainer.precision=bf16-mixed", "--out", "run"
    with Ranks("train", *brief(name), *needs, *options, count=2) as ranks:
        ranks.output(0, 0)
    run("evaluate", "run", "--speed=plain", "--out", "scores", *OFFLINE)
    assert metrics("run", "test/") == pytest.approx(metrics("scores"), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("task", ["tagger", "verifier", "critics", "captioner"])
def test_a_model_fits_its_thresholds_without_scorers_and_without_validation(task):
    command = "train", f"{task}/demo", "--trainer.max_steps=5", "--probe=null", *OFFLINE
    run(*command, "--out", "usual")
    names = checkpoint("usual")["perceptlab"]["settings"]["callbacks"]
    bare = [f"--callbacks.{name}=null" for name in names]
    run(*command, *bare, "--monitor=null", "--trainer.limit_val_batches=0", "--out", "bare")
    usual, found = (checkpoint(n, "best")["state_dict"]["_extra_state"] for n in ("usual", "bare"))
    assert found == usual
    assert found
    assert any(found.get("thresholds", [1]))


def test_the_later_checkpoint_wins_a_tie():
    train("run", "--model.lr", "0", "--trainer.max_epochs", "2")
    (_, first), (step, second) = curve("run", "val/l1")
    assert first == second
    assert checkpoint("run", "best")["global_step"] == step


@pytest.mark.parametrize("kind", [TaggerData, CaptionerData])
def test_each_epoch_draws_anew_at_batch_size_one(kind):
    data = kind(demo=True, **{"window": 1} if kind is TaggerData else {"size": 16})
    data.load(["train"])
    dataset, key = data.dataset("train"), "frames" if kind is TaggerData else "words"
    dataset.sentences = [[[word] for word in range(1000)]]

    def drawn(epoch):
        batches = ResumableSampler(1, 1, shuffle=True, seed=0, rank=0, processes=1)
        batches.set_epoch(epoch)
        return dataset[next(iter(batches))][key].numpy().tobytes()

    assert len({drawn(epoch) for epoch in range(6)}) > 3
    assert drawn(2) == drawn(2)


@pytest.mark.parametrize("task", ["tagger", "captioner"])
def test_a_cut_cache_is_rebuilt(task, demo_run, monkeypatch):
    folder, expected = demo_run(task), metrics(demo_run(task), "test/")
    monkeypatch.setenv("PERCEPTLAB_CACHE", "cache")
    for number, pattern in enumerate(["nothing", "rows.bin", "layout.json", "*.npy"]):
        for file in Path("cache").rglob(pattern):
            file.write_bytes(file.read_bytes()[: -66 * 8])  # eight of the tagger's frames
        run("evaluate", folder, "--out", f"scores-{number}", *OFFLINE)
        assert metrics(f"scores-{number}") == expected


def test_a_critics_identity_file_travels_in_the_checkpoint():
    save_file(FaceNet().state_dict(), "mine.safetensors")
    options = (
        "--model.identity=mine.safetensors",
        "--trainer.max_steps=1",
        "--monitor=null",
        *OFFLINE,
    )
    few = (
        "--trainer.limit_val_batches=1",
        "--trainer.limit_test_batches=1",
        "--data.eval_batch_size=2",
    )
    run("train", "critics/demo", *options, *few, "--out", "run")
    faces = torch.rand(1, 3, 32, 32)
    before = perceptlab.load("run").model(faces)["identity"]
    Path("mine.safetensors").unlink()
    assert perceptlab.load("run").model(faces)["identity"].equal(before)
    assert before.shape == (1, 512)


def test_evaluations_of_differently_trained_models_are_compared_apart(finished_run, capsys):
    shutil.copytree(finished_run, "long", ignore=shutil.ignore_patterns("wandb", "evaluations"))
    train("short", "--seed_everything=1", "--trainer.max_epochs=1", "--speed=plain")
    for name, source in {"a": "long", "b": "short", "c": "long/last.ckpt"}.items():
        run("evaluate", source, "--out", f"scores/{name}", *OFFLINE)
    run("compare", "scores")
    header, *variants = Path("comparison/compare.csv").read_text().splitlines()
    assert len(variants) == 3
    assert {"trainer.max_epochs", "speed", "checkpoint"} <= set(header.split(","))

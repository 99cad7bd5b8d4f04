"""Every task in a `Trainer` of the user's own."""

from pathlib import Path

import pytest
import torch
from lightning import Trainer
from lightning.pytorch.tuner import Tuner

import perceptlab
from datamodules.tagger import TaggerData
from lit_modules.tagger import Tagger
from perceptlab.config.classes import import_class
from perceptlab.config.parsing import parse_settings
from perceptlab.data.batches import ResumableSampler
from perceptlab.runs.loading import build, build_data
from perceptlab.runs.task import Task
from perceptlab.training.sources import recipe_config
from tests.helpers import DEMOS, OFFLINE, metrics, run

PLAIN = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


def made(name, demo_run):
    settings = parse_settings(recipe_config(name, trust=False), [])
    options = settings.model.init_args | {n: str(demo_run("critics")) for n in settings.needs}
    data = build_data(settings)
    model = import_class(settings.model.class_path, Task).for_data(data, **options)
    return model, data, [build(part, object) for part in settings.callbacks.values()]


@pytest.mark.parametrize("name", DEMOS)
def test_its_checkpoint_opens_in_the_commands_and_in_lightning(name, demo_run):
    model, data, scorers = made(name, demo_run)
    options = {"accumulate_grad_batches": 2, "gradient_clip_val": 1.0, "limit_train_batches": 4}
    data.batch_size = 4
    trainer = Trainer(max_epochs=1, callbacks=scorers, **options, **PLAIN)
    trainer.fit(model, data)
    assert trainer.global_step == 2
    [scores] = trainer.test(model, data, verbose=False)
    path = trainer.checkpoint_callback.best_model_path

    run("evaluate", path, "--out", "scores", *OFFLINE)
    found = metrics("scores")
    assert {key: found[key] for key in scores} == pytest.approx(
        scores, rel=1e-4, abs=1e-6, nan_ok=True
    )
    assert type(perceptlab.load(path).model) is type(model)

    batches = trainer.predict(model, data)
    assert torch.cat([batch["id"] for batch in batches]).tolist() == [*range(found["test/n"])]
    again = Trainer(**PLAIN).predict(type(model).load_from_checkpoint(path), data)
    for ours, theirs in zip(batches, again, strict=True):
        assert ours.pop("caption", None) == theirs.pop("caption", None)
        torch.testing.assert_close(ours, theirs)
    assert type(model).load_from_checkpoint(demo_run(name.split("/")[0]) / "best.ckpt")


def test_without_scorers_a_checkpoint_gets_its_tasks_and_predicts_and_exports():
    TaggerData().generate(Path("clips"))
    data = TaggerData(root=Path("clips"), rate=8192, bands=32, frame_rate=32, fft=256, window=1)
    model = Tagger.for_data(data, backbone="test_resnet", weights="random", stage=2, asr="none")
    trainer = Trainer(max_epochs=1, **PLAIN)
    trainer.fit(model, data)
    trainer.save_checkpoint("mine.ckpt", weights_only=True)
    run("evaluate", "mine.ckpt", "--out", "scores", *OFFLINE)
    assert metrics("scores").keys() >= {"test/lwlrap", "test/trained_on"}
    run("predict", "mine.ckpt", "clips/train_curated/c0000000.wav", "--out", "heard")
    run("export", "mine.ckpt", "--out", "shipped")
    assert Path("heard/c0000000.json").exists()
    assert Path("shipped/model.onnx").exists()


@pytest.mark.parametrize("task", ["tagger", "verifier", "critics", "captioner"])
def test_the_tuner_finds_a_rate_that_training_then_uses(task, demo_run):
    model, data, _ = made(f"{task}/demo", demo_run)
    trainer = Trainer(max_steps=1, enable_checkpointing=False, limit_val_batches=0, **PLAIN)
    finder = Tuner(trainer).lr_find(model, datamodule=data, num_training=16, max_lr=0.01)
    assert finder.results["lr"] == sorted(set(finder.results["lr"]))
    assert model.hparams["lr"] == finder.suggestion()
    trainer.fit(model, data)
    assert trainer.optimizers[0].param_groups[-1]["initial_lr"] == finder.suggestion()


def test_prepare_data_fetches_and_reads_nothing(monkeypatch):
    monkeypatch.setenv("PERCEPTLAB_CACHE", "cache")
    (data := TaggerData(demo=True)).prepare_data()
    assert [*Path("cache/demo").rglob("*.wav")]
    assert not data.splits


@pytest.mark.parametrize("samples", [9, 10, 16, 17])
def test_processes_predict_each_sample_once(samples):
    ids = []
    for rank in range(3):
        sampler = ResumableSampler(samples, 4, shuffle=False, seed=0, rank=rank, processes=3)
        sampler.repeats = False
        ids += [i for batch in sampler for i in batch]
    assert sorted(ids) == [*range(samples)]

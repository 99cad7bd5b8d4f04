"""Using a model elsewhere: exported, loaded in Python, or in a Trainer of one's own."""

import json
from pathlib import Path

import librosa
import numpy as np
import onnxruntime
import pytest
import torch
from lightning import Trainer
from PIL import Image
from safetensors.torch import load_file

import perceptlab
from perceptlab.config.classes import import_class
from perceptlab.config.parsing import parse_settings
from perceptlab.errors import UserError
from perceptlab.export import conversion
from perceptlab.runs.export_spec import Graph
from perceptlab.runs.loading import build, build_data
from perceptlab.training.sources import recipe_config
from tests.helpers import DEMOS, OFFLINE, config, metrics, run

PICTURE = Image.effect_mandelbrot((50, 40), (-2, -1, 1, 1), 20).convert("RGB")


@pytest.mark.parametrize("recipe", DEMOS)
def test_every_task_exports(recipe, demo_run, refused):
    folder = demo_run(recipe.split("/")[0])
    run("export", folder, "--out", "out")
    assert onnxruntime.InferenceSession("out/model.onnx").get_inputs()[0].shape[0] == "batch"
    assert load_file("out/model.safetensors") and json.loads(
        Path("out/preprocessing.json").read_text()
    )
    card = Path("out/README.md").read_text()
    assert config(folder)["run"]["fingerprints"]["test"] in card
    assert f"| test/n | {metrics(folder)['test/n']} |" in card
    assert not any(b"site-packages" in file.read_bytes() for file in Path("out").iterdir())
    assert "not empty" in refused("export", folder, "--out", "out")
    if recipe == "tagger/demo":
        assert_hears_a_hum_with_librosa_alone(Path("out"))


def test_frozen_public_weights_are_exported_too():
    frozen = "--model.backbone=resnet18", "--model.weights=imagenet", "--model.train_from=head"
    run("train", "verifier/demo", *frozen, "--trainer.max_steps=1", *OFFLINE, "--out", "run")
    run("export", "run", "--out", "out")
    assert "backbone.network.conv1.weight" in load_file("out/model.safetensors")
    assert "| resnet18 | Apache-2.0 |" in Path("out/README.md").read_text()


def assert_hears_a_hum_with_librosa_alone(folder):
    about, labels = (
        json.loads((folder / f"{n}.json").read_text()) for n in ("preprocessing", "labels")
    )
    rate = about["melspectrogram"]["sr"]
    hum = 0.2 * np.sin(2 * np.pi * 200 * np.arange(about["window_seconds"] * rate - 1) / rate)
    bands = 10 * np.log10(
        librosa.feature.melspectrogram(y=hum, **about["melspectrogram"]).clip(1e-10)
    )
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    [[logits]] = session.run(None, {"bands": bands.T[None].astype("f")})
    heard = [k for k, logit in zip(labels, logits, strict=True) if logit >= about["thresholds"][k]]
    assert heard == ["Hum"]


def test_a_file_that_computes_something_else_is_refused():
    def shifty(x):
        return x + torch.compiler.is_exporting()

    with pytest.raises(UserError, match="differs from the checkpoint"):
        conversion.write_onnx(Graph(shifty, {"x": torch.ones(2)}, ["y"], {}), Path("a.onnx"))


def test_pictures_from_python_equal_those_of_the_command(demo_run):
    Path("in").mkdir()
    PICTURE.save("in/a.png")
    run("predict", demo_run("pix2pix"), "in", "--out", "out")
    model, expected = perceptlab.load(demo_run("pix2pix")), np.array(Image.open("out/a.png"))
    results = [
        model.predict("in/a.png"),
        *model.predict("in"),
        *model.predict([PICTURE, np.array(PICTURE)]),
    ]
    assert [np.array_equal(result, expected) for result in results] == [True] * 4
    assert sorted(Path().iterdir()) == [Path("in"), Path("out")]
    with pytest.raises(UserError, match="Cannot predict from this Tensor"):
        model.predict(torch.zeros(3, 8, 8))


def test_each_tasks_result_from_python(demo_run):
    embeddings = perceptlab.load(demo_run("verifier")).predict([PICTURE, PICTURE.rotate(90)])
    assert np.linalg.norm(embeddings, axis=1) == pytest.approx(1) and not np.allclose(*embeddings)
    cleaned = perceptlab.load(demo_run("makeup")).predict(PICTURE)
    assert cleaned.size == PICTURE.size and "accepted" in cleaned.info["faces"][0]
    assert perceptlab.load(demo_run("captioner")).predict(PICTURE)["faces"][0]["caption"]


@pytest.mark.parametrize("recipe", DEMOS)
def test_modules_work_in_a_plain_trainer(recipe, demo_run):
    settings = parse_settings(recipe_config(recipe, trust=False), [])
    stages = {name: str(demo_run(recipe.split("/")[0]) / name) for name in settings.needs}
    data, options = build_data(settings), settings.model.init_args | stages
    model = import_class(settings.model.class_path, object).for_data(data, **options)
    scorer = build(next(iter(settings.callbacks.values())), object)
    trainer = Trainer(max_steps=3, callbacks=[scorer], logger=False, enable_progress_bar=False)
    trainer.fit(model, data)
    [scores] = trainer.test(model, data, verbose=False)
    assert trainer.global_step == 3 and scores and np.isfinite(list(scores.values())).all()

"""Using a model elsewhere: exported, loaded in Python, or in a Trainer of one's own."""

import csv
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import hypothesis
import numpy as np
import onnxruntime
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning import Trainer
from PIL import Image
from safetensors.torch import load_file

import perceptlab
from lit_modules.captioner.standalone import spell
from lit_modules.tagger.standalone import read_sound
from perceptlab.config.classes import import_class
from perceptlab.config.parsing import parse_settings
from perceptlab.data.faces import FaceCrop
from perceptlab.data.samples import Sample
from perceptlab.errors import UserError
from perceptlab.export import conversion, files
from perceptlab.media.audio import read_audio
from perceptlab.media.pixels import from_pixels, to_pixels
from perceptlab.media.sentences import Vocabulary
from perceptlab.runs.export_spec import Graph
from perceptlab.runs.loading import build, build_data
from perceptlab.speed import Speed
from perceptlab.training.sources import recipe_config
from tests.helpers import DEMOS, OFFLINE, checkpoint, config, metrics, run

PICTURE = Image.effect_mandelbrot((50, 40), (-2, -1, 1, 1), 20).convert("RGB")


@pytest.mark.parametrize("recipe", DEMOS)
def test_every_task_exports(recipe, demo_run, refused):
    folder = demo_run(task := recipe.split("/")[0])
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
    if task in SAME_RESULTS:
        SAME_RESULTS[task](folder)


def test_frozen_public_weights_are_exported_too():
    frozen = "--model.backbone=resnet18", "--model.weights=imagenet", "--model.train_from=head"
    run("train", "verifier/demo", *frozen, "--trainer.max_steps=1", *OFFLINE, "--out", "run")
    run("export", "run", "--out", "out")
    assert "backbone.network.conv1.weight" in load_file("out/model.safetensors")
    assert "| resnet18 | Apache-2.0 |" in Path("out/README.md").read_text()


def python_without(modules, code, *arguments):
    code = f"import sys; sys.modules.update(dict.fromkeys({modules})); {code}"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def from_the_readme(paths):
    """What the program in the exported README prints, where it can import nothing of ours."""
    [code] = re.findall("```python\n(.*?)```", Path("out/README.md").read_text(), re.DOTALL)
    assert code == Path("out/predict.py").read_text()
    absent = ["perceptlab", "lit_modules", "datamodules", "torch", "av", "regex", "scipy"]
    start = "import runpy; runpy.run_path('out/predict.py', run_name='__main__')"
    lines = python_without(absent, start, *paths).splitlines()
    assert len(lines) == len(paths)
    return list(map(json.loads, lines))


def photos(folder):
    """Some of a demo's pictures, enlarged: one plain, one turned by EXIF, one half transparent."""
    data = build_data(parse_settings(recipe_config(config(folder)["recipe"], trust=False), []))
    data.load(["test"])
    paths = [Path("plain.png"), Path("turned.jpg"), Path("clear.png")]
    plain, turned, clear = (
        Image.open(sample.files[0]).resize((90, 70)) for sample in data.splits["test"].samples[:3]
    )
    plain.save(paths[0])
    (exif := Image.Exif())[274] = 6
    turned.transpose(Image.Transpose.ROTATE_90).save(paths[1], exif=exif)
    clear.putalpha(200)
    clear.save(paths[2])
    return paths


def as_faces(paths):
    crops = [FaceCrop(32, None)(Sample(path.name, (path,))) for path in paths]
    return from_pixels(torch.from_numpy(np.stack(crops)))


def assert_same_picture(file, expected):
    assert np.abs(np.array(Image.open(file), int) - np.array(expected)).max() <= 1


def assert_same_tags(folder):
    rate, rng = config(folder)["data"]["init_args"]["rate"], np.random.default_rng(0)

    def hum(seconds, rate, hz=200):
        times = np.arange(int(seconds * rate)) / rate
        return 0.2 * np.sin(2 * np.pi * hz * times) + rng.normal(0, 0.01, len(times))

    sounds = {
        "short": (hum(0.3, rate), rate),
        "just over a window": (hum(1.1, rate) * np.linspace(0, 1, int(1.1 * rate)), rate),
        "pauses": (np.r_[hum(0.8, rate), hum(4, rate, 900) / 30, hum(1.5, rate, 2000)], rate),
        "stereo": (np.c_[hum(2.3, 44100), hum(2.3, 44100, 3900) / 2], 44100),
        "opposite": (np.c_[hum(1.6, 6000), -0.9 * hum(1.6, 6000)], 6000),
    }
    Path("clips/Hum").mkdir(parents=True)
    for name, sound in sounds.items():
        soundfile.write(f"clips/Hum/{name}.wav", *sound)
    run("evaluate", folder, "--on", "clips", "--out", "scored", *OFFLINE)
    rows = list(csv.DictReader(Path("scored/test_tags.csv").read_text("utf-8-sig").splitlines()))
    found = from_the_readme([Path("clips", row["sample"]) for row in rows])
    assert len(rows) == len(sounds)
    for row, result in zip(rows, found, strict=True):
        expected = {k[6:]: float(v) for k, v in row.items() if k.startswith("logit_")}
        assert result["logits"] == pytest.approx(expected, abs=2e-3), row["sample"]
        thresholds = json.loads(Path("out/preprocessing.json").read_text())["thresholds"]
        assert result["heard"] == [k for k in expected if expected[k] >= thresholds[k]]


def in_float32(folder):
    """As the exported files compute, where `predict` would take bf16 if the CPU had it."""
    predictor = perceptlab.load(folder)
    predictor.model.speed = Speed(fast=False)
    return predictor


def assert_same_embeddings(folder):
    paths = photos(folder)
    found = [each["embedding"] for each in from_the_readme(paths)]
    np.testing.assert_allclose(found, in_float32(folder).predict(paths), atol=1e-4)


@torch.no_grad()
def assert_same_criticism(folder):
    found = from_the_readme(paths := photos(folder))
    for name, expected in perceptlab.load(folder).model.eval()(as_faces(paths)).items():
        np.testing.assert_allclose([each[name] for each in found], expected, atol=1e-3)


@torch.no_grad()
def assert_same_bare_faces(folder):
    paths = photos(folder)
    found = [each["faces"][0] for each in from_the_readme(paths)]
    expected = perceptlab.load(folder).model.eval()(as_faces(paths))
    for face, pixels in zip(found, to_pixels(expected.pop("output")), strict=True):
        assert_same_picture(face["output"], pixels.numpy())
    for name, values in expected.items():
        assert [face[name] for face in found] == values.tolist()


def assert_same_translations(folder):
    found = from_the_readme(paths := photos(folder))
    for result, expected in zip(found, in_float32(folder).predict(paths), strict=True):
        assert_same_picture(result["output"], expected)


def assert_same_captions(folder):
    paths = photos(folder)
    found = [each["faces"] for each in from_the_readme(paths)]
    assert found == [each["faces"] for each in in_float32(folder).predict(paths)]
    search, model = runpy.run_path("out/predict.py")["beam_search"], perceptlab.load(folder).model
    pixels = FaceCrop(64, None)(Sample("plain", (paths[0],)))
    for options in [(1, 0, 0.0), (2, 1, 3.0), (5, 2, 2.0), (3, 3, 0.5)]:
        model.search = type(model.search)(*options)
        words = search(pixels, *options, model.hparams["length"])
        assert [model.vocabulary.decode(words)] == model.eval()(torch.from_numpy(pixels)[None])


SAME_RESULTS = {
    "tagger": assert_same_tags,
    "verifier": assert_same_embeddings,
    "critics": assert_same_criticism,
    "makeup": assert_same_bare_faces,
    "pix2pix": assert_same_translations,
    "captioner": assert_same_captions,
}


@pytest.mark.usefixtures("real_weights")
@pytest.mark.parametrize("framing", ["landmarks", "box"])
def test_the_export_finds_and_cuts_the_same_faces(framing, demo_run, shared, monkeypatch):
    monkeypatch.setattr(files, "write_onnx", lambda graph, path: 0.0)  # slow, and not needed
    aligned = checkpoint(demo_run("verifier"), "best")
    aligned["hyper_parameters"] |= {"margin": 0.2, "framing": framing}
    torch.save(aligned, "aligned.ckpt")
    run("export", "aligned.ckpt", "--out", "out")
    assert "| yunet | MIT |" in Path("out/README.md").read_text()
    program, crop = runpy.run_path("out/predict.py"), FaceCrop(32, 0.2, framing)
    group = Image.new("RGB", (320, 200))
    small = Image.open(shared / "data/lfw_fvc/Jean_Charest/Jean_Charest_0001.jpg")
    large = Image.open(shared / "data/london/smiling/044.jpg")
    group.paste(small.resize((110, 110)))
    group.paste(large.resize((200, 200)).rotate(12), (110, 0))
    group.save("group.png")
    faces = sorted(crop.finder.everyone(group), key=lambda face: face.box[0])
    found = [pixels for _, pixels in program["everyone"](group)] + [program["subject"](group)]
    expected = [crop.cut(group, face) for face in faces] + [crop(Sample("", (Path("group.png"),)))]
    assert len(faces) == 2 and np.abs(np.array(found, int) - expected).mean() < 0.5
    with pytest.raises(ValueError, match="no face found"):
        program["subject"](Image.new("RGB", (60, 60)))


@hypothesis.settings(max_examples=12)
@given(st.sampled_from([8000, 22050, 32000, 44100, 48000]), st.integers(200, 50000))
def test_the_exported_program_reads_the_same_samples(tmp_path_factory, rate, count):
    file = tmp_path_factory.getbasetemp() / "noise.wav"
    soundfile.write(file, np.random.default_rng(count).uniform(-0.5, 0.5, (count, 2)), rate)
    np.testing.assert_allclose(read_sound(file, 32000), read_audio(file, 32000, 10), atol=1e-5)


@given(st.lists(st.integers(2, 13), max_size=8))
def test_the_exported_program_spells_the_same_in_any_script(numbers):
    words = ["she", "it's", ",", ".", "女", "ผู้", "。", "、", "बाल", "।", "շեկ", "\u0589"]
    vocabulary = Vocabulary(words)
    said = [vocabulary.words[number] for number in numbers]
    assert spell(said, vocabulary.spelling()) == vocabulary.decode(numbers)


def test_a_card_needs_no_torch():
    python_without(["torch"], "import perceptlab.export.card")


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

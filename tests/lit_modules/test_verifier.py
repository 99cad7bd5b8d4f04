"""The face verifier, through the commands."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import save_file

from datamodules.verifier import VerifierData
from perceptlab.networks.backbones import Backbone, face_backbone
from perceptlab.networks.weights import find_weights
from tests.helpers import (
    OFFLINE,
    assert_same_weights,
    checkpoint,
    metrics,
    run,
    stop_at,
)
from tests.probes import attach

DEMO = ["verifier/demo", *OFFLINE]


@pytest.fixture(scope="module")
def demo_run(demo_run):
    return demo_run("verifier")


@pytest.fixture
def people():
    VerifierData().generate(Path("people"))
    return Path("people")


def test_it_learns_and_calibrates_on_validation_people(demo_run):
    found = metrics(demo_run)
    assert (found["test/genuine_pairs"], found["test/impostor_pairs"]) == (60, 45)
    assert found["test/auc"] > 0.9
    assert found["test/people_trained_on"] == 0
    assert (
        found["test/threshold"]
        == checkpoint(demo_run, "best")["state_dict"]["_extra_state"]["threshold"]
    )
    assert found["test/threshold"] != found["test/eer_threshold"]
    assert (demo_run / "media/test_errors.png").exists()


def test_scoring_trained_people_says_so_and_pairs_are_scored(demo_run, people, capsys, refused):
    lines = [f"Person_{p} 1 2\nPerson_{p} 3 Person_{p + 1} 4" for p in range(10)]
    Path("pairs.txt").write_text("\n".join(["10 1", *lines]))
    options = ["--on", people, "--data.align", "false", "--data.pairs", "pairs.txt", *OFFLINE]
    run("evaluate", demo_run, *options, "--out", "scores")
    assert "trained on 23 of these 40 people" in capsys.readouterr().out
    assert metrics("scores")["test/pairs_accuracy"] >= 0.8
    (people / "Person_3/Person_3_0002.png").unlink()
    assert "line 8" in refused("evaluate", demo_run, *options, "--out", "again")


def test_predict_judges_two_photos_and_embeds_a_folder(demo_run, people):
    first, second = sorted((people / "Person_0").iterdir())[:2]
    for other, same in [(second, True), (min((people / "Person_1").iterdir()), False)]:
        run("predict", demo_run, first, other, "--out", "two", "--overwrite")
        verdict = json.loads(Path("two/verdict.json").read_text())
        assert (verdict["same"], verdict["threshold"]) == (
            same,
            metrics(demo_run)["test/threshold"],
        )
    run("predict", demo_run, people, "--out", "all")
    saved = np.load("all/embeddings.npz")
    assert saved["embeddings"].shape == (160, 32)
    a, b = (saved["embeddings"][saved["files"] == str(file)][0] for file in (first, other))
    assert a @ b == pytest.approx(verdict["score"], abs=0.02)


def test_a_taught_run_resumes_exactly_and_stands_alone(demo_run, monkeypatch):
    shutil.copy(demo_run / "best.ckpt", "teacher.ckpt")
    options = [
        *DEMO,
        "--model.teacher",
        "teacher.ckpt",
        "--model.loss",
        "arcface",
        "--trainer.max_steps",
        "9",
    ]
    run("train", *options, "--out", "whole")
    stop_at(monkeypatch, 5, *options, *attach("SignalAt"), "--out", "run")
    run("train", "--resume", "run", "--trust")
    assert_same_weights("run", "whole")
    Path("teacher.ckpt").unlink()
    run("evaluate", "whole", "--out", "scores", *OFFLINE)
    assert metrics("scores") == metrics("whole", "test/")


def test_frozen_layers_stay_as_they_were(demo_run, refused):
    options = [*DEMO, "--init_from", demo_run, "--trainer.max_steps", "2", "--model.train_from"]
    run("train", *options, "layer3", "--out", "run")
    before, after = checkpoint(demo_run, "best")["state_dict"], checkpoint("run")["state_dict"]
    for layer, same in [("layer2", True), ("layer3", False)]:
        key = f"backbone.network.{layer}.0.conv1.weight"
        assert before[key].equal(after[key]) == same
    assert "Its layers: conv1" in refused("train", *options, "conv9")


def test_public_frozen_weights_are_kept_by_name_and_hash(monkeypatch, tmp_path, refused):
    monkeypatch.setenv("PERCEPTLAB_WEIGHTS", str(tmp_path))

    def publish():
        save_file(Backbone("test_resnet").network.state_dict(), "test_resnet.safetensors")

    publish()
    options = [
        *DEMO,
        "--model.weights",
        "imagenet",
        "--model.train_from",
        "head",
        "--model.head",
        "whitening",
    ]
    for speed in ("auto", "plain"):
        run(
            "train",
            *options,
            "--speed",
            speed,
            "--trainer.precision",
            "32",
            "--trainer.max_steps",
            "3",
            "--out",
            speed,
        )
    assert set(checkpoint("auto")["state_dict"]) == {
        "head.weight",
        "head.bias",
        "centres",
        "_extra_state",
    }
    assert metrics("auto")["test/d_prime"] == pytest.approx(
        metrics("plain")["test/d_prime"], rel=0.1
    )
    publish()
    assert "not hold the weights that this model was trained on" in refused("evaluate", "auto")


def test_vgg_face_layout_and_preprocessing():
    with torch.device("meta"):
        shapes = Backbone("vgg16-fc7").network.state_dict()
    state = {
        key: torch.randn(value.shape) * (2 / value[0].numel()) ** 0.5
        for key, value in shapes.items()
    }
    torch.save(
        state | {"fc8.weight": torch.zeros(2622, 4096)},
        "vgg_face_dag.pth",
        _use_new_zipfile_serialization=False,
    )
    pixels = torch.randint(256, (1, 3, 224, 224)).float()
    x = pixels - torch.tensor([129.186, 104.762, 93.594])[:, None, None]
    for block, convolutions in enumerate([2, 2, 3, 3, 3], 1):
        for name in (f"conv{block}_{i + 1}" for i in range(convolutions)):
            x = F.conv2d(x, state[f"{name}.weight"], state[f"{name}.bias"], padding=1).relu()
        x = F.max_pool2d(x, 2)
    for name in ("fc6", "fc7"):
        x = F.linear(x.flatten(1), state[f"{name}.weight"], state[f"{name}.bias"]).relu()
    backbone = face_backbone(Path("vgg_face_dag.pth")).requires_grad_(False)
    Path("vgg_face_dag.pth").unlink()
    torch.testing.assert_close(backbone(pixels / 127.5 - 1), x, rtol=1e-3, atol=0.05)
    backbone.subtract_image_mean = True
    torch.testing.assert_close(
        backbone(pixels / 255), backbone(pixels / 255 - 0.3), rtol=1e-3, atol=0.05
    )


def test_imagenet_weights_match_timm():
    import timm

    backbone = Backbone("resnet18", size=64).eval()
    backbone.load(find_weights("resnet18"))
    theirs = timm.create_model("resnet18", pretrained=True, num_classes=0).eval()
    mean, std = (torch.tensor(theirs.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    images = torch.rand(2, 3, 64, 64)
    torch.testing.assert_close(
        backbone(2 * images - 1), theirs((images - mean) / std), atol=1e-4, rtol=1e-4
    )


@pytest.mark.usefixtures("real_weights")
def test_facenet_without_training_and_a_photo_without_a_face(shared, refused):
    for person in sorted((shared / "data/lfw_train").iterdir())[:5]:
        Path("faces", person.name).mkdir(parents=True)
        for photo in sorted(person.iterdir())[:3]:
            shutil.copyfile(photo, Path("faces", person.name, photo.name))
    command = [
        "evaluate",
        "verifier/facenet",
        "--model.weights",
        "facenet-casia-webface",
        "--on",
        "faces",
        *OFFLINE,
    ]
    run(*command, "--out", "scores")
    assert metrics("scores")["test/auc"] > 0.97
    Image.new("RGB", (200, 200), "white").save(Path("faces", person.name, "wall.png"))
    assert "wall.png: no face found" in refused(*command)

"""Makeup removal: its losses, the acceptance loop, the stages of a run, and predictions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from datamodules.makeup import MakeupData
from lit_modules.makeup.acceptance import remove_until_accepted
from lit_modules.makeup.face_parts import FACE, region
from lit_modules.makeup.inference import retouch_photo
from lit_modules.makeup.wasserstein import gradient_penalty
from perceptlab.callbacks.removal import removal
from perceptlab.cli import main
from perceptlab.media.faces import FaceFinder
from perceptlab.training.checkpointing import RunCheckpoint
from tests.helpers import (
    OFFLINE,
    assert_same_weights,
    checkpoint,
    config,
    curve,
    metrics,
    run,
)
from tests.processes import Ranks

DEMO = ["makeup/demo", *OFFLINE]


@pytest.fixture(scope="module")
def demo_run(demo_run):
    return demo_run("makeup")


def given_critics(folder):
    return ["--model.critics", folder / "critics", "--model.judge", folder / "judge"]


def test_the_penalty_of_a_linear_critic():
    weight = torch.randn(3, 4, 4)
    real, fake = torch.randn(2, 5, 3, 4, 4)
    penalty, slope = gradient_penalty(lambda x: (x * weight).sum((1, 2, 3)), real, fake)
    torch.testing.assert_close((penalty, slope), ((weight.norm() - 1) ** 2, weight.norm()))


def test_the_loop_stops_at_acceptance_and_else_returns_its_best():
    def critics(faces):  # bare from 0 up, and valid up to 2.5
        return {
            "bare": faces[:, 0],
            "valid": 2.5 - faces[:, 0],
            "identity": torch.ones(len(faces), 2),
        }

    faces = torch.tensor([[0.0], [-1.5], [-9.0], [4.0]])
    thresholds = {"bare": 0, "valid": 0, "same": 0.5}
    result = remove_until_accepted(faces, lambda x: x + 1, critics, thresholds, most_passes=3)
    assert result["output"].flatten().tolist() == [1, 0.5, -6, 5]
    assert result["passes"].tolist() == [1, 2, 3, 3]
    assert result["accepted"].tolist() == [True, True, False, False]
    assert (result["bare"][2:].tolist(), result["valid"][2:].tolist()) == (
        [False, True],
        [True, False],
    )


def test_removal_is_the_share_of_the_gap():
    before, after = np.array([0.1, 0.3, 0.8, 1.0]), np.array([0.5, 0.6, 0.0, 0.0])
    assert removal(
        before, after, np.array([False, False, True, True]), np.ones(4)
    ) == pytest.approx(0.5)


def test_one_command_trains_critics_judge_and_generator(demo_run):
    assert metrics(demo_run / "critics")["test/accuracy"] > 0.9
    splits = [config(demo_run / stage)["run"]["fingerprints"] for stage in ("", "critics", "judge")]
    assert splits[0] == splits[1] == splits[2]
    assert metrics(demo_run)["test/removal"] > 0.05
    assert curve(demo_run, "train/generator_gradient")[-1][1] > 0


def test_the_checkpoint_stands_alone_and_copying_removes_nothing(demo_run):
    shutil.copy(demo_run / "best.ckpt", "model.ckpt")
    run("evaluate", "model.ckpt", "--out", "own", *OFFLINE)
    assert metrics("own") == metrics(demo_run, "test/")
    run("evaluate", "model.ckpt", "--model.control", "copy", "--out", "copy", *OFFLINE)
    assert [metrics("copy")[f"test/{key}"] for key in ("removal", "sharpness", "bare_change")] == [
        0,
        1,
        0,
    ]
    frozen = checkpoint(demo_run)["state_dict"]["critics._extra_state"]
    torch.testing.assert_close(
        frozen, checkpoint(demo_run / "critics", "best")["state_dict"], rtol=0, atol=0
    )


def test_a_run_resumes_at_the_stage_where_it_stopped(demo_run, monkeypatch):
    between_steps, stops = RunCheckpoint.between_steps, [("judge", 5), ("run", 5)]

    def stopping(self, finished):
        if stops and stops[0] == (self.folder.path.name, self._trainer.global_step):
            self.stop.number = 15
            stops.pop(0)
        between_steps(self, finished)

    monkeypatch.setattr(RunCheckpoint, "between_steps", stopping)
    assert main(["train", *DEMO, "--out", "run"]) == 143
    written = Path("run/critics/last.ckpt").stat().st_mtime_ns
    assert main(["train", "--resume", "run"]) == 143
    run("train", "--resume", "run")
    assert Path("run/critics/last.ckpt").stat().st_mtime_ns == written
    assert_same_weights("run/judge", demo_run / "judge")
    assert_same_weights("run", demo_run)


def test_stages_on_two_processes():
    options = ["--trainer.devices", "2", "--trainer.max_steps", "2", "--model.critic_steps", "2"]
    with Ranks("train", *DEMO, *options, "--probe=null", count=2) as ranks:
        ranks.output(0, 0)
    [folder] = Path("checkpoints").iterdir()
    assert checkpoint(folder / "critics")["global_step"] == 24
    assert metrics(folder)["test/n"] == 14


def test_given_critics_must_be_critics_and_strangers_to_the_test_people(
    demo_run, finished_run, refused
):
    assert "where Critics is needed" in refused(
        "train", *DEMO, *given_critics(demo_run), "--model.judge", finished_run
    )
    content = checkpoint(demo_run / "judge", "best")
    content["hyper_parameters"]["people"] = [f"fam-{number:03}" for number in range(48)]
    torch.save(content, "leaky.ckpt")
    assert "was trained on" in refused(
        "train", *DEMO, *given_critics(demo_run), "--model.judge", "leaky.ckpt"
    )


def test_a_verifier_as_critic_c_travels_along_and_is_no_fair_judge(demo_run, capsys):
    run("train", "verifier/demo", *OFFLINE, "--trainer.max_steps", "2", "--out", "verifier")
    run(
        "train",
        "critics/demo",
        *OFFLINE,
        "--trainer.max_steps",
        "2",
        "--model.identity",
        "verifier",
        "--out",
        "critics",
    )
    scorer = {"class_path": "perceptlab.callbacks.removal.KeptIdentity", "embedder": "verifier"}
    Path("identity.yaml").write_text(yaml.safe_dump({"callbacks": {"identity": scorer}}))
    options = [
        "--model.critics",
        "critics",
        "--config",
        "identity.yaml",
        "--trainer.max_steps",
        "1",
    ]
    run("train", *DEMO, *given_critics(demo_run), *options, "--out", "run")
    assert "no fair judge" in capsys.readouterr().out
    assert metrics("run")["test/identity_cosine"] > 0.9
    shutil.rmtree("verifier")
    shutil.rmtree("critics")
    run("evaluate", "run", "--callbacks.identity", "null", *OFFLINE)
    assert metrics("run/evaluations/test")["test/removal"] == metrics("run")["test/removal"]


def test_predict_writes_the_photo_and_its_verdicts(demo_run):
    MakeupData().generate(Path("faces"))
    Image.open("faces/with/000_m.png").resize((200, 240)).save("big.png")
    run("predict", demo_run, "big.png", "--out", "out")
    before, after = (np.asarray(Image.open(name), int) for name in ("big.png", "out/big.png"))
    assert np.array_equal(before[:30], after[:30])
    assert np.abs(before - after)[190:210, 80:120].mean() > 5
    [face] = json.loads(Path("out/big.json").read_text())["faces"]
    assert face["accepted"] == (face["bare"] and face["valid"] and face["same"])


def test_every_face_is_changed_in_its_place_and_no_other_pixel(shared):
    face = Image.open(min(shared.glob("data/lfw_train/Ab*/*")))
    scene = Image.new("RGB", (1500, 900), "grey")
    scene.paste(face.resize((800, 800)).rotate(15), (0, 0))
    scene.paste(face, (1200, 600))

    def darken(crops):
        return {"output": crops - 0.2, "accepted": torch.tensor([True])}

    finder = FaceFinder(shared / "weights/face_detection_yunet_2023mar.onnx")
    photo, reports = retouch_photo(scene, finder, darken, region(FACE, 96))
    change = np.asarray(photo, int) - np.asarray(scene, int)
    assert len(reports) == 2
    for left, top, width, height in (report["box"] for report in reports):
        assert change[top + height // 2, left + width // 2, 0] in (-25, -26)
        change[top : top + height + height // 5, left - width // 4 : left + width + width // 4] = 0
    assert not change.any()

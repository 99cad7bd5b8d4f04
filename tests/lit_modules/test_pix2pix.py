"""The pix2pix networks, data layouts and predictions."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning import Trainer
from PIL import Image

from datamodules.pix2pix import Pix2PixData
from lit_modules.pix2pix import Pix2Pix
from lit_modules.pix2pix.discriminators import PatchGAN
from perceptlab.callbacks.pixels import PixelScores
from perceptlab.errors import UserError
from perceptlab.media.pixels import from_pixels
from perceptlab.networks.unet import Doubling, Halving
from tests.helpers import checkpoint, curve, metrics, run, train


@pytest.mark.parametrize(("statistics", "key"), [("running", "eval"), ("image", "batch_stats")])
def test_a_published_generator_matches_its_own_tool(statistics, key, shared):
    weights = shared / "golden/pix2pix/latest_net_G.pth"
    expected = np.load(weights.with_name("expected.npz"))
    model = Pix2Pix(weights=str(weights), statistics=statistics).eval()
    output = model(from_pixels(torch.tensor(expected["input"][None]))).detach()
    np.testing.assert_allclose(output[..., ::3, ::3], expected[f"{key}_every3"], atol=1e-4)

    Image.fromarray(expected["input"]).save("in.png")
    options = ["--model.weights", weights, "--model.statistics", statistics, "--speed", "plain"]
    run("predict", "pix2pix/original", "in.png", "--out", "out", *options)
    assert np.abs(np.asarray(Image.open("out/in.png"), int) - expected[f"{key}_uint8"]).max() <= 1


def test_a_fine_tuned_run_no_longer_needs_the_published_file(shared):
    shutil.copy(shared / "golden/pix2pix/latest_net_G.pth", "G.pth")
    train("run", "--model.weights", "G.pth", "--data.size", "256", "--trainer.max_steps", "1")
    Path("G.pth").unlink()
    run("evaluate", "run", "--out", "scores", "--trainer.logger", "false")
    assert metrics("scores") == metrics("run", "test/")


def test_other_networks_are_not_taken_for_a_generator():
    torch.save({"model.1.weight": torch.zeros(1)}, "resnet.pth")
    with pytest.raises(UserError, match="not an RGB U-Net"):
        Pix2Pix(weights="resnet.pth")


def test_the_default_networks_are_the_papers():
    with torch.device("meta"):
        model = Pix2Pix()
    networks = model.generator, model.discriminator
    assert [sum(p.numel() for p in net.parameters()) for net in networks] == [54_413_955, 2_768_705]
    pair = torch.randn(1, 6, 256, 256, requires_grad=True)
    PatchGAN(width=4).eval()([pair])[0][0, 0, 15, 15].backward()
    assert pair.grad.abs().sum((0, 1, 2)).count_nonzero() == 70


@pytest.mark.parametrize("statistics", ["image", "running"])
def test_an_output_does_not_depend_on_its_batch(statistics):
    model = Pix2Pix(size=64, width=4, depth=6, statistics=statistics).eval()
    images = torch.randn(3, 3, 64, 64)
    torch.testing.assert_close(model(images)[:1], model(images[:1]))


def test_it_learns_and_the_rate_decays_linearly(finished_run):
    losses = curve(finished_run, "val/l1")
    assert losses[-1][1] < 0.95 * losses[0][1]
    rates = [rate for _, rate in curve(finished_run, "train/lr")]
    assert rates == pytest.approx([0.005 * min(1, 2 - step / 20) for step in range(40)])


def test_frozen_features_stay_out_of_checkpoints_and_unchanged():
    train("run", "--model.discriminator", "projected", "--trainer.max_steps", "1")
    assert all(
        key.startswith(("generator", "discriminator.heads"))
        for key in checkpoint("run")["state_dict"]
    )
    judge = Pix2Pix(size=32, width=4, depth=4, discriminator="projected").discriminator
    frozen = judge.backbone.network
    judge.train().requires_grad_(True)
    assert not frozen.training
    assert not any(parameter.requires_grad for parameter in frozen.parameters())


def test_both_halves_are_cropped_and_flipped_alike():
    ramp = torch.arange(40, dtype=torch.uint8).expand(64, 40, 40)[..., None].expand(-1, -1, -1, 6)
    batch = Pix2PixData(size=32).finish({"id": torch.arange(64), "data": ramp}, training=True)
    assert batch["input"].equal(batch["target"])
    rows = batch["input"][:, 0, 0]
    assert 10 < (rows[:, 0] > rows[:, -1]).sum() < 54
    assert len(rows.min(1).values.unique()) > 4


def loaded(root, **options):
    data = Pix2PixData(root=str(root), size=32, **options)
    data.load()
    return data.splits


@pytest.mark.parametrize("layout", ["{side}/{split}", "unzipped/{split}/{side}", "{split}{side}"])
@pytest.mark.parametrize("sides", [("A", "B"), ("Targets", "input")])
def test_two_folders_give_what_side_by_side_gives(layout, sides, facades):
    for file in facades.rglob("*.png"):
        for half, side, suffix in zip(
            np.hsplit(np.array(Image.open(file)), 2), sides, (".png", ".BMP"), strict=True
        ):
            folder = Path("data", layout.format(side=side, split=file.parent.name))
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(half).save(folder / (file.stem + suffix))
    for ours, expected in zip(loaded("data").values(), loaded(facades).values(), strict=True):
        assert ours[range(len(ours))]["data"].equal(expected[range(len(expected))]["data"])
    next(Path("data").rglob("*.BMP")).unlink()
    with pytest.raises(UserError, match=r"\.png has no input"):
        loaded("data")


def test_missing_splits_are_held_out(facades):
    assert [len(split) for split in loaded(facades / "train").values()] == [21, 5, 6]
    shutil.copytree(facades, "data", ignore=shutil.ignore_patterns("test"))
    splits = loaded("data")
    assert [len(split) for split in splits.values()] == [26, 6, 5]
    assert all(sample.name.startswith("val/") for sample in splits["test"].samples)


def test_single_pictures_are_not_cut_in_half():
    Path("data").mkdir()
    for shade in range(8):
        Image.new("L", (40, 40), shade).save(f"data/{shade}.png")
    with pytest.raises(UserError, match="not two pictures side by side"):
        loaded("data")


@pytest.mark.parametrize("full_size", ["true", "false"])
def test_predict_keeps_each_pictures_size(full_size, finished_run, refused):
    sizes = {"in/a.jpg": (301, 77), "in/a.png": (1, 1), "in/deep/b.c.png": (64, 64)}
    Path("in/deep").mkdir(parents=True)
    for name, size in sizes.items():
        Image.new("RGB", size, "blue").save(name)
    Path("in/broken.png").touch()
    assert "in/broken.png" in refused(
        "predict", finished_run, "in", "--out", "out", "--model.full_size", full_size
    )
    found = {str(path): Image.open(path).size for path in Path("out").rglob("*.*")}
    assert found == {"out/a.png": (301, 77), "out/a-2.png": (1, 1), "out/deep/b.c.png": (64, 64)}


def test_predict_replaces_nothing_unasked_and_never_an_input(finished_run, refused):
    Image.new("RGB", (64, 64), "blue").save("a.png")
    before = Path("a.png").read_bytes()
    run("predict", finished_run, "a.png", "--out", "out")
    assert "--overwrite" in refused("predict", finished_run, "a.png", "--out", "out")
    run("predict", finished_run, "a.png", "--out", "out", "--overwrite")
    refused("predict", finished_run, "a.png", "--out", ".", "--overwrite")
    assert Path("a.png").read_bytes() == before


def test_in_a_users_own_trainer():
    model, data = Pix2Pix(size=32, width=4, depth=4), Pix2PixData(demo=True, size=32, batch_size=4)
    trainer = Trainer(max_steps=10, callbacks=[PixelScores()], logger=False)
    trainer.fit(model, data)
    assert trainer.fit_loop.total_batch_idx + 1 == trainer.global_step == 10
    assert Pix2Pix.load_from_checkpoint(trainer.checkpoint_callback.best_model_path).depth == 4
    with pytest.raises(UserError, match="fp16"):
        Trainer(precision="16-true", logger=False).fit(model, data)


def test_fid_is_reported_when_its_weights_are_there(monkeypatch, tmp_path):
    from torch_fidelity.feature_extractor_inceptionv3 import (
        FeatureExtractorInceptionV3 as Inception,
    )

    with monkeypatch.context() as patch:  # made-up weights in the real file's layout
        patch.setattr(Inception, "load_state_dict", lambda *_: None)
        torch.save({}, "empty.pth")
        network = Inception("inception", ["2048"], "empty.pth")
    for weight in (p for p in network.parameters() if p.ndim == 4):
        torch.nn.init.kaiming_normal_(weight)
    torch.save(network.state_dict(), "inception-fid.pth")
    monkeypatch.setenv("PERCEPTLAB_WEIGHTS", str(tmp_path))
    options = [
        "--data.demo",
        "true",
        "--data.eval_batch_size",
        "3",
        "--trainer.limit_test_batches",
        "1",
    ]
    run(
        "evaluate",
        "pix2pix/results",
        *options,
        "--callbacks.kid",
        "null",
        "--out",
        "out",
        "--trainer.logger",
        "false",
    )
    assert metrics("out")["test/fid"] > 0
    assert metrics("out")["test/n"] == 3


@pytest.mark.parametrize("layer", [Halving(6, 5), Doubling(6, 5, bias=False)])
def test_a_layer_on_few_pixels_computes_its_convolution(layer):
    x = torch.randn(2, 6, 4, 8, generator=torch.Generator().manual_seed(0), requires_grad=True)
    results = []
    for in_bf16 in (False, True):
        with torch.autocast("cpu", enabled=in_bf16):
            y = layer(x).float()
        results.append([y, *torch.autograd.grad(y.square().mean(), [x, layer.weight])])
    for exact, quick in zip(*results, strict=True):
        assert (exact - quick).norm() < 0.02 * exact.norm()

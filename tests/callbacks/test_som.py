"""The SOM study."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from minisom import MiniSom

from datamodules.pix2pix import Pix2PixResultsData
from perceptlab.metrics.som import Maps, project, som_trial
from tests.helpers import metrics, run


def minisom_winners(data, seed):
    som = MiniSom(5, 5, data.shape[1], sigma=0.5, learning_rate=0.5, random_seed=seed)
    som.random_weights_init(data)
    som.train_random(data, len(data))
    return [5 * row + column for row, column in map(som.winner, data)]


def trial(inputs, real, fake):
    pictures = project(torch.tensor(np.concatenate([real, fake])))
    return som_trial(project(torch.tensor(inputs)), pictures, Maps(), seed=1).statistics


@given(st.integers(0, 1000), st.integers(25, 60))
def test_the_projection_gives_minisoms_winners(seed, n):
    pixels = np.random.default_rng(seed).integers(0, 256, (n, 300), np.uint8)
    points = project(torch.tensor(pixels))
    assert points.coordinates.shape == (n, n)
    assert Maps().winners(points, seed).tolist() == minisom_winners(pixels / 255, seed)


def test_the_projection_gives_minisoms_winners_on_the_published_results(shared):
    data = Pix2PixResultsData(size=64)
    data.load(["test"], on=shared / "data/pix2pix_results")
    pixels = data.splits["test"][range(43)]["data"][..., 3:6].flatten(1)
    for seed in range(3):
        expected = minisom_winners(pixels.numpy() / 255, seed)
        assert Maps().winners(project(pixels), seed).tolist() == expected


def test_perfect_fakes_agree_perfectly_and_the_levels_do_not():
    inputs, real = np.random.default_rng(0).normal(size=(2, 60, 8))
    found = trial(inputs, real, real)
    for name in ("jaccard_image_mean", "pairs_kept", "same_node_combined", "same_node_on_real"):
        assert found[name] == 1
    assert found["real_only_clusters"] == found["fake_only_clusters"] == 0
    assert found["shuffled_jaccard_image_mean"] < found["real_vs_real_jaccard_image_mean"] < 0.8


def test_distant_fakes_share_no_node():
    real = np.random.default_rng(0).normal(size=(60, 8))
    found = trial(real, real, real + 100)
    assert found["same_node_combined"] == 0
    assert found["real_only_clusters"] + found["fake_only_clusters"] == found["clusters_combined"]


@pytest.mark.parametrize("features", ["pixels", "dinov2"])
def test_a_results_folder_is_scored(features, refused):
    Pix2PixResultsData().generate(Path("images"))
    for number in range(11):
        shutil.copy(f"images/{number}_real_B.png", f"images/{number}_fake_B.png")
    options = [
        "--callbacks.som.features",
        features,
        "--callbacks.som.seeds",
        "2",
        "--callbacks.kid",
        "null",
    ]
    run(
        "evaluate",
        "pix2pix/results",
        "--on",
        "images",
        "--out",
        "out",
        "--trainer.logger",
        "false",
        *options,
    )
    found = metrics("out")
    assert (found["test/l1"], found["test/som_jaccard_image_mean"], found["test/n"]) == (0, 1, 11)
    assert "test/fid" not in found
    assert Path("out/media/test_som_maps.png").exists()
    Path("images/3_fake_B.png").unlink()
    assert "3_real_A.png has no fake_B" in refused("evaluate", "pix2pix/results", "--on", "images")

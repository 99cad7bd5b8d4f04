"""Sets of stimuli, the mixing study, and probes."""

import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from perceptlab.callbacks.style_mixing.conditions import named_rows
from perceptlab.callbacks.style_mixing.design import Design
from perceptlab.callbacks.style_mixing.display import oval
from perceptlab.callbacks.style_mixing.mixer import StyleMixer
from perceptlab.cli import main
from perceptlab.metrics.intervals import effect_size
from perceptlab.networks.stylegan.files import read_generator
from perceptlab.ranges import numbers
from perceptlab.speed import Speed
from tests.helpers import OFFLINE, OfflineRun, assert_same_weights, checkpoint, curve, metrics, run

TINY = ["stimuli", "--generator", "random", "--identity", "none", "--no_inception"]
FACES = ["--generator", "stylegan2-lfw-64", "--identity", "facenet-casia-webface"]


def table(folder, name="conditions"):
    with Path(folder, f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def files(folder):
    return {
        p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("[!.]*") if p.is_file()
    }


def picture(path):
    return np.asarray(Image.open(path), float)


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 5)), min_size=1))
def test_lists_of_numbers(spans):
    text = ", ".join(f"{a}-{a + n}" if n else str(a) for a, n in spans)
    assert sorted(numbers(text, "seeds")) == sorted({a + i for a, n in spans for i in range(n + 1)})


def test_low_rows():
    assert [list(named_rows(rows)["low"]) for rows in (8, 10, 12)] == [
        [6, 7],
        [8, 9],
        [8, 9, 10, 11],
    ]


def test_effect_size():
    found = effect_size("d", [3, 4, 5, 6], [1, 2, 3, 4])
    assert found["d"] == pytest.approx(2 / np.std([1, 2, 3, 4], ddof=1))


def test_a_set_lists_what_it_shows_and_its_recipe_makes_it_again():
    run(
        *TINY,
        "--seeds",
        "3,5",
        "--conditions",
        "low",
        "0,4-5",
        "flip",
        "--strengths",
        0.5,
        1,
        "--out",
        "a",
    )
    rows = table("a")
    assert [row["condition"] for row in rows[:6]] == [
        "original",
        "low_0.5",
        "low",
        "rows_0_4-5_0.5",
        "rows_0_4-5",
        "flip",
    ]
    assert all(name.isidentifier() for name in rows[0])
    assert (rows[4]["seed"], rows[4]["donor"], rows[4]["rows"]) == ("3", "6", "[0, 4, 5]")
    for row in rows:
        changed, original = (picture(f"a/{row[name]}") for name in ("image", "original_image"))
        assert float(row["pixel_mad"]) == pytest.approx(abs(changed - original).mean(), abs=1e-4)
    assert np.array_equal(np.load("a/latents.npy")[1], np.random.RandomState(5).randn(16))
    run("stimuli", "--config", "a/recipe.yaml", "--out", "b")
    assert files("a") == files("b")
    run(*TINY, "--latents", "a/latents.npy", "--out", "c")
    assert np.array_equal(picture("c/original/face0001.png"), picture("a/original/seed0005.png"))


def test_an_interrupted_set_goes_on(monkeypatch, refused):
    run(*TINY, "--seeds", "0-5", "--out", "whole")
    trial, drawn = StyleMixer.trial, []

    def counted(self, z, donor):
        drawn.append(donor)
        if len(drawn) == 4:
            raise KeyboardInterrupt
        return trial(self, z, donor)

    monkeypatch.setattr(StyleMixer, "trial", counted)
    assert main([*TINY, "--seeds", "0-5", "--out", "set"]) == 130
    with Path("set/.journal.jsonl").open("a") as journal:
        journal.write('[{"face": 3, "se')
    assert "another truncation" in refused(
        *TINY, "--seeds", "0-5", "--truncation", 1, "--out", "set"
    )
    run(*TINY, "--seeds", "0-5", "--out", "set")
    assert drawn == [6, 7, 8, 9, 9, 10, 11]
    assert files("set") == files("whole")


def test_grey_oval_and_matched_pictures():
    run(
        *TINY,
        "--seeds",
        "0-2",
        "--grey",
        "--oval",
        "--luminance",
        100,
        "--contrast",
        30,
        "--out",
        "set",
    )
    for row in table("set"):
        shown, inside = picture(f"set/{row['image']}"), oval(32).numpy()
        assert (shown[inside].mean(), shown[inside].std()) == pytest.approx((100, 30), abs=0.3)
        assert (shown[~inside] == 100).all()


def test_steps_follow_the_rated_attribute():
    generator = read_generator("random")
    brightness = (
        generator.pixels(generator.styles(generator.latents(range(80)), 0.7))
        .float()
        .mean((1, 2, 3))
    )
    lines = [f"{seed};{value:.2f}".replace(".", ",") for seed, value in enumerate(brightness)]
    Path("rated.csv").write_text("\r\n".join(["Évaluations", "Seed;Light", *lines, ";"]), "cp1252")
    run(
        *TINY,
        "--seeds",
        "100-109",
        "--ratings",
        "rated.csv",
        "--conditions",
        "light",
        "--steps",
        -1,
        1,
        "--out",
        "set",
    )
    means = [
        np.mean([picture(p) for p in Path("set", name).iterdir()])
        for name in ("light_-1", "original", "light_+1")
    ]
    assert means[0] + 1 < means[1] < means[2] - 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--seeds 9-3", "like 0-99"),
        ("--seeds 0-4000000000", "more than 1,000,000"),
        ("--conditions 6-9", "from 0 to 7"),
        ("--conditions smile", "needs ratings"),
        ("--latents z.npy", "numbers [N, 16]"),
        ("--distance 0.5", "generator of faces"),
        ("--out .", "not empty"),
    ],
)
def test_mistakes(options, message, refused):
    np.save("z.npy", np.zeros((2, 512)))
    assert message in refused(*TINY, "--out", "set", *options.split())


def test_matched_distances_and_things_that_are_no_faces(real_weights, capsys):
    run(
        "stimuli",
        *FACES,
        "--no_inception",
        "--seeds",
        "0-1",
        "--conditions",
        "high",
        "coarse",
        "--distance",
        0.4,
        "--out",
        "set",
    )
    distances = [float(row["identity_l2"]) for row in table("set") if row["rows"]]
    assert distances == pytest.approx([0.4] * 4, abs=0.011)
    run("stimuli", "--generator", "random", "--no_inception", "--seeds", "0", "--out", "noise")
    assert "shows no face" in capsys.readouterr().out
    assert "identity_l2" not in table("noise")[0]


def test_the_screen_finds_blobs(real_weights, monkeypatch):
    monkeypatch.setattr("perceptlab.callbacks.style_mixing.screening.REFERENCE", 24)
    design = Design(generator="stylegan2-lfw-64", identity=None, screen=0.1)
    mixer = StyleMixer(design, Speed(), torch.device("cpu"))
    clean = mixer.generator.pixels(mixer.generator.styles(mixer.generator.latents(range(8)), 0.7))
    spoilt = clean.clone()
    spoilt[:, 32:39, 20:27] = torch.tensor([90, 255, 255], dtype=torch.uint8)
    faults = [sum(bool(mixer._screen.fault(p)) for p in some) for some in (clean, spoilt)]
    assert faults[0] <= 2 and faults[1] >= 7


def test_the_study(real_weights):
    options = [word.replace("--", "--model.") for word in FACES]
    run("evaluate", "stylegan/original", *options, "--data.seeds", "0-7", "--out", "study")
    found, [logged] = metrics("study"), OfflineRun.all_in("study")
    assert found["test/identity_l2_low_hi"] < 0.5 < found["test/identity_l2_high_lo"]
    assert found["test/inception_rms_low"] < found["test/inception_rms_high"]
    assert {"test/histograms", "test/pca", "test/grid_low", "test/mixing_table"} <= logged.keys


def test_a_probe_changes_nothing_in_training(refused):
    for name in ("random", "null"):
        run(
            "train",
            "verifier/demo",
            "--probe",
            name,
            "--trainer.max_epochs",
            3,
            "--trainer.check_val_every_n_epoch",
            1,
            *OFFLINE,
            "--out",
            name,
        )
    assert_same_weights("random", "null")
    assert checkpoint("random")["callbacks"].keys() == checkpoint("null")["callbacks"].keys()
    assert len(curve("random", "val/probe_embedding_l2_low")) == 3
    run("evaluate", "null", "--probe", "random", *OFFLINE, "--out", "later")
    assert metrics("later", "test/probe") == metrics("random", "test/probe") != {}
    assert "face tasks" in refused("train", "pix2pix/demo", "--probe", "random", *OFFLINE)
    assert "--probe null" in refused("train", "verifier/demo", "--probe", "stylegan2-ffhq")
